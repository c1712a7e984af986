#include "worker/compiler/signature.hpp"

#include <clang/AST/Attr.h>
#include <fmt/format.h>

#include <array>
#include <bit>
#include <clpool/pixel_format.hpp>

#include "worker/compiler/frontend/syntax.hpp"

namespace clpool {

using namespace clang;

namespace {

constexpr int deepest_struct = 24;
constexpr int most_fields = 16384;

wire::Scalar scalar_of(const ASTContext& context, QualType type) {
  if (type->isHalfType() || type->isFloat16Type()) return wire::F16;
  if (type->isSpecificBuiltinType(BuiltinType::Float)) return wire::F32;
  if (type->isSpecificBuiltinType(BuiltinType::Double)) return wire::F64;
  if (!type->isIntegerType() || type->isBitIntType() || context.getTypeSize(type) > 64) return wire::NOT_SCALAR;
  const int doublings = std::countr_zero(context.getTypeSize(type) / 8);
  return static_cast<wire::Scalar>(wire::I8 + 2 * doublings + (type->isSignedIntegerOrEnumerationType() ? 0 : 1));
}

class TypeDescriber {
 public:
  explicit TypeDescriber(const ParmVarDecl& parameter) : parameter_(parameter), context_(parameter.getASTContext()) {}

  void describe(QualType type, wire::Type& out, int depth = 0) {
    if (depth > deepest_struct || ++fields_ > most_fields)
      refuse(fmt::format("has more than {} fields or {} levels of structs", most_fields, deepest_struct));
    if (type->isOpenCLSpecificType()) refuse("has a type that OpenCL 1.2 lacks, such as a pipe or a read_write image");
    const bool sized = !type->isIncompleteType() && context_.getTypeSize(type) > 0;
    out.set_size(sized ? context_.getTypeSizeInChars(type).getQuantity() : 1);
    out.set_alignment(sized ? context_.getTypeAlignInChars(type).getQuantity() : 1);
    if (type->isPointerType()) type = context_.getSizeType();
    out.set_name(number_type_name(context_, type));
    if (!out.name().empty()) {
      out.set_scalar(scalar_of(context_, lane_type(type)));
      out.set_lanes(lane_count(type));
      return;
    }
    PrintingPolicy policy = context_.getPrintingPolicy();
    policy.AnonymousTagLocations = false;
    out.set_name(QualType::getAsString(type.getTypePtr(), {}, policy));
    if (sized && type->isStructureType())
      for (const FieldDecl* field : type->getAsRecordDecl()->fields()) describe_field(*field, *out.add_fields(), depth);
  }

 private:
  void describe_field(const FieldDecl& field, wire::Type::Field& out, int depth) {
    out.set_name(field.getName().empty() ? fmt::format("_{}", field.getFieldIndex()) : field.getName().str());
    out.set_offset(context_.getFieldOffset(&field) / 8);
    QualType type = field.getType();
    for (; const ArrayType* array = context_.getAsArrayType(type); type = array->getElementType()) {
      const auto* fixed = dyn_cast<ConstantArrayType>(array);
      out.add_extents(fixed ? fixed->getSize().getZExtValue() : 0);
    }
    describe(type, *out.mutable_type(), depth + 1);
  }

  [[noreturn]] void refuse(std::string_view why) const {
    refuse_at(context_, parameter_.getLocation(), fmt::format("parameter \"{}\" {}", parameter_.getName().str(), why));
  }

  const ParmVarDecl& parameter_;
  const ASTContext& context_;
  int fields_ = 0;
};

void describe_parameter(const ParmVarDecl& parameter, wire::Parameter& out) {
  const ASTContext& context = parameter.getASTContext();
  QualType type = parameter.getType();
  out.set_name(parameter.getName().str());
  out.set_image(image_type_of(type));
  out.set_is_sampler(type->isSamplerT());
  if (out.is_sampler()) {
    TypeDescriber(parameter).describe(context.UnsignedIntTy, *out.mutable_type());
    return out.mutable_type()->set_name("sampler_t");
  }
  if (out.image() != wire::NOT_IMAGE) {
    out.set_space(wire::Parameter::GLOBAL);
    TypeDescriber(parameter).describe(context.VoidTy, *out.mutable_type());
    return out.mutable_type()->set_name(to_string(static_cast<ImageType>(out.image())));
  }
  if (type->isPointerType()) {
    out.set_is_restrict(type.isRestrictQualified());
    type = element_type(context, type);
    const LangAS space = type.getAddressSpace();
    out.set_space(space == LangAS::opencl_local      ? wire::Parameter::LOCAL
                  : space == LangAS::opencl_constant ? wire::Parameter::CONSTANT
                                                     : wire::Parameter::GLOBAL);
    out.set_is_const(type.isConstQualified() || space == LangAS::opencl_constant);
    out.set_is_volatile(type.isVolatileQualified());
  }
  TypeDescriber(parameter).describe(type, *out.mutable_type());
}

void describe_attributes(const FunctionDecl& function, wire::Kernel& kernel) {
  std::vector<std::string> attributes;
  if (const auto* group = function.getAttr<ReqdWorkGroupSizeAttr>()) {
    for (const unsigned size : {group->getXDim(), group->getYDim(), group->getZDim()}) kernel.add_required_group(size);
    attributes.push_back(fmt::format("reqd_work_group_size({})", fmt::join(kernel.required_group(), ",")));
    kernel.set_sees_groups(true);
  }
  if (const auto* hint = function.getAttr<WorkGroupSizeHintAttr>())
    attributes.push_back(
        fmt::format("work_group_size_hint({},{},{})", hint->getXDim(), hint->getYDim(), hint->getZDim()));
  if (const auto* hint = function.getAttr<VecTypeHintAttr>())
    attributes.push_back(
        fmt::format("vec_type_hint({})", number_type_name(function.getASTContext(), hint->getTypeHint())));
  kernel.set_attributes(fmt::to_string(fmt::join(attributes, " ")));
}

/// Half needs no extension in memory, only as a value.
void note_value_type(const ASTContext& context, QualType type, wire::Kernel& kernel) {
  if (scalar_of(context, lane_type(type)) == wire::F16) kernel.set_needs_fp16(true);
}

void note_builtin(llvm::StringRef name, wire::Kernel& kernel) {
  if (name == "printf") kernel.set_prints(true);
  if (name == "barrier" || name == "wait_group_events" || name.contains("work_group_") || name.contains("sub_group"))
    kernel.set_needs_whole_groups(true);
  if (name.startswith("get_") && (name.contains("local") || name.contains("group"))) kernel.set_sees_groups(true);
}

void note_needs(const FunctionDecl& function, wire::Kernel& kernel) {
  const ASTContext& context = function.getASTContext();
  for (const Stmt* node : nodes_of(function.getBody())) {
    if (isa<ForStmt, WhileStmt, DoStmt, GotoStmt, IndirectGotoStmt, AsmStmt>(node)) kernel.set_may_loop(true);
    const std::string_view builtin = builtin_called(*node);
    note_builtin(builtin, kernel);
    if (builtin.starts_with("async_")) kernel.set_may_loop(true);
    const auto* expression = dyn_cast<Expr>(node);
    if (expression && expression->isPRValue()) note_value_type(context, expression->getType(), kernel);
  }
  for (const VarDecl* variable : variables_of(function)) {
    if (address_space(context, variable->getType()) != LangAS::opencl_local) continue;
    kernel.set_local_memory(kernel.local_memory() + context.getTypeSizeInChars(variable->getType()).getQuantity());
    kernel.set_needs_whole_groups(true);
  }
}

}  // namespace

std::string number_type_name(const ASTContext& context, QualType type) {
  static constexpr std::array names{"",     "char", "uchar", "short", "ushort", "int",
                                    "uint", "long", "ulong", "half",  "float",  "double"};
  const wire::Scalar scalar = scalar_of(context, lane_type(type));
  if (scalar == wire::NOT_SCALAR || !type->isVectorType()) return names.at(scalar);
  return names.at(scalar) + std::to_string(lane_count(type));
}

wire::ImageType image_type_of(QualType type) {
  if (type->isOCLImage1dROType() || type->isOCLImage1dWOType()) return wire::IMAGE_1D;
  if (type->isOCLImage1dArrayROType() || type->isOCLImage1dArrayWOType()) return wire::IMAGE_1D_ARRAY;
  if (type->isOCLImage1dBufferROType() || type->isOCLImage1dBufferWOType()) return wire::IMAGE_1D_BUFFER;
  if (type->isOCLImage2dROType() || type->isOCLImage2dWOType()) return wire::IMAGE_2D;
  if (type->isOCLImage2dArrayROType() || type->isOCLImage2dArrayWOType()) return wire::IMAGE_2D_ARRAY;
  return type->isOCLImage3dROType() || type->isOCLImage3dWOType() ? wire::IMAGE_3D : wire::NOT_IMAGE;
}

bool is_written_image(QualType type) {
  return type->isOCLImage1dWOType() || type->isOCLImage1dArrayWOType() || type->isOCLImage1dBufferWOType() ||
         type->isOCLImage2dWOType() || type->isOCLImage2dArrayWOType() || type->isOCLImage3dWOType();
}

QualType element_type(const ASTContext& context, QualType pointer) {
  return context.getBaseElementType(pointer->getPointeeType());
}

wire::Kernel describe_kernel(const FunctionDecl& function) {
  wire::Kernel kernel;
  kernel.set_name(function.getName().str());
  for (const ParmVarDecl* parameter : function.parameters()) {
    wire::Parameter& described = *kernel.add_parameters();
    describe_parameter(*parameter, described);
    note_value_type(function.getASTContext(), parameter->getType(), kernel);
    if (described.space() == wire::Parameter::LOCAL) kernel.set_needs_whole_groups(true);
  }
  describe_attributes(function, kernel);
  for (const FunctionDecl* reached : reachable_from(function)) note_needs(*reached, kernel);
  if (kernel.needs_whole_groups()) kernel.set_sees_groups(true);
  return kernel;
}

}  // namespace clpool
