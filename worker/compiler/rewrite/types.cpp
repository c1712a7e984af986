#include "worker/compiler/rewrite/types.hpp"

#include <clang/AST/RecordLayout.h>
#include <fmt/format.h>

#include <clpool/pixel_format.hpp>

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/signature.hpp"

namespace clpool {

using namespace clang;

namespace {

constexpr std::uint64_t checked_pointer_size = 40;
constexpr std::uint64_t largest_type = 1U << 31;

std::string padding(std::uint64_t from, std::uint64_t to) {
  return from < to ? fmt::format(" uchar pad{}[{}];", from, to - from) : "";
}

const RecordDecl* definition_of(QualType type) {
  const RecordDecl* record = type->getAsRecordDecl();
  return record ? record->getDefinition() : nullptr;
}

}  // namespace

std::string_view space_name(LangAS space) {
  if (space == LangAS::opencl_global) return "global";
  if (space == LangAS::opencl_constant) return "constant";
  return space == LangAS::opencl_local ? "local" : "private";
}

std::string TypeTable::fresh_name(std::string_view kind) { return fmt::format("{}{}{}", prefix(), kind, names_++); }

std::string TypeTable::number(QualType type) const {
  if (type->isSpecificBuiltinType(BuiltinType::LongLong)) return "long long";
  if (type->isSpecificBuiltinType(BuiltinType::ULongLong)) return "unsigned long long";
  std::string name = number_type_name(context_, type);
  if (name.empty()) throw Unsupported{type};
  // A kernel that runs on such a device only ever moves these as bytes, or computes with their bits.
  if (!device_.fp16() && name.starts_with("half")) return "ushort" + name.substr(4);
  if ((!device_.fp64() || device_.emulates_f64()) && name.starts_with("double")) return "ulong" + name.substr(6);
  return name;
}

bool TypeTable::is_emulated(QualType type) const {
  return device_.emulates_f64() && lane_type(type)->isSpecificBuiltinType(BuiltinType::Double);
}

std::string TypeTable::value(QualType type) {
  if (type->isVoidType()) return "void";
  if (type->isEventT()) return context_.getTypeSize(type) == 64 ? "long" : "int";
  if (type->isPointerType()) return pointer(address_space(context_, type->getPointeeType()));
  if (type->isConstantArrayType() || type->isRecordType()) return aggregate(type);
  return number(type);
}

std::string TypeTable::handle(QualType type) {
  if (type->isSamplerT()) return "sampler_t";
  const wire::ImageType image = image_type_of(type);
  if (image == wire::NOT_IMAGE) throw Unsupported{type};
  return fmt::format("__{}_only {}", is_written_image(type) ? "write" : "read",
                     to_string(static_cast<ImageType>(image)));
}

std::string TypeTable::stored(QualType type) {
  return lane_count(type) == 3 ? number(lane_type(type)) + "4" : value(type);
}

std::string TypeTable::declared(QualType type) {
  return stored(type) + (context_.getBaseElementType(type).isVolatileQualified() ? " volatile" : "");
}

std::string TypeTable::accessed(QualType type, std::uint64_t known_alignment, bool punned) {
  if (known_alignment == alignment(type) && !punned) return declared(type);
  const auto definition = fmt::format("{} __attribute__((aligned({}), may_alias))", declared(type), known_alignment);
  std::string& name = aliases_[definition];
  if (name.empty()) {
    name = fresh_name("alias");
    declarations_ += fmt::format("typedef {} {};\n", definition, name);
  }
  return name;
}

std::string TypeTable::pointer(LangAS space) const {
  return checked_ ? fmt::format("clp_{}", space_name(space)) : fmt::format("__{} char*", space_name(space));
}

// Mesa 22 crashes on {0} where that reaches a pointer inside an array.
std::string TypeTable::zero(QualType type) {
  const bool braced = type->isAggregateType() || holds_pointer(type);
  return fmt::format("(({}){})", value(type), braced ? "{}" : "(0)");
}

std::string TypeTable::to_stored(QualType type, const std::string& text) {
  if (lane_count(type) != 3) return text;
  return fmt::format("(({})({}, {}))", stored(type), text, zero(lane_type(type)));
}

std::string TypeTable::from_stored(QualType type, const std::string& text) {
  return lane_count(type) == 3 ? text + ".s012" : text;
}

std::string TypeTable::aggregate(QualType type) {
  const Type* key = type.getCanonicalType().getTypePtr();
  if (const auto found = aggregates_.find(key); found != aggregates_.end()) return found->second;
  if (type->isIncompleteType()) throw Unsupported{type};
  if (size(type) == 0) return "clp_nothing";
  std::string body;
  if (const ConstantArrayType* array = context_.getAsConstantArrayType(type))
    body = fmt::format("struct {{ {} e[{}]; }}", stored(array->getElementType()), array->getSize().getZExtValue());
  else
    body = record_body(*definition_of(type));
  // Linked units each declare a struct for themselves, and pass it to each other.
  std::string& name = aliases_[body];
  if (!name.empty()) return aggregates_[key] = name;
  name = fresh_name("type");
  // The checks count on this size, so a driver that disagrees must not build the program.
  declarations_ +=
      fmt::format("typedef {0} {1};\ntypedef char {1}_fits[sizeof({1}) == {2} ? 1 : -1];\n", body, name, size(type));
  return aggregates_[key] = name;
}

std::string TypeTable::record_body(const RecordDecl& record) {
  const QualType type = context_.getRecordType(&record);
  if (record.isUnion() && holds_pointer(type)) throw Unsupported{type};
  const std::uint64_t whole = size(type);
  std::string members;
  std::uint64_t end = 0;
  bool packed = false;
  for (const FieldDecl* field : record.fields()) {
    const std::uint64_t bytes = size(field->getType());
    if (bytes == 0) continue;
    const std::uint64_t natural = alignment(field->getType());
    packed = packed || offset(*field) % natural != 0 || alignment(type) < natural;
    if (record.isUnion()) {
      members += fmt::format(" struct __attribute__((packed, aligned({}))) {{ {} v;{} }} f{};", alignment(type),
                             declared(field->getType()), padding(bytes, whole), field->getFieldIndex());
    } else {
      members +=
          fmt::format("{} {} f{};", padding(end, offset(*field)), declared(field->getType()), field->getFieldIndex());
      end = offset(*field) + bytes;
    }
  }
  return fmt::format("{} __attribute__(({}aligned({}))) {{{}{} }}", record.isUnion() ? "union" : "struct",
                     packed ? "packed, " : "", alignment(type), members, record.isUnion() ? "" : padding(end, whole));
}

std::string TypeTable::member(const FieldDecl& field) {
  return fmt::format(".f{}{}", field.getFieldIndex(), field.getParent()->isUnion() ? ".v" : "");
}

std::uint64_t TypeTable::alignment(QualType type) const {
  type = context_.getBaseElementType(type).getCanonicalType();
  if (type->isIncompleteType()) return 1;
  return context_.getTypeAlignInChars(type).getQuantity();
}

std::uint64_t TypeTable::size(QualType type, LangAS space) {
  if (space == LangAS::opencl_private && holds_pointer(type)) return size(type);
  if (type->isIncompleteType()) return type->isVoidType() ? 1 : 0;
  const std::uint64_t bytes = context_.getTypeSizeInChars(type).getQuantity();
  if (bytes > largest_type) throw Unsupported{type};
  return bytes;
}

std::uint64_t TypeTable::size(QualType type) {
  const std::uint64_t in_source = size(type, LangAS::opencl_global);
  if (in_source == 0 || !holds_pointer(type)) return in_source;
  if (type->isPointerType()) return checked_pointer_size;
  if (const ConstantArrayType* array = context_.getAsConstantArrayType(type))
    return array->getSize().getZExtValue() * size(array->getElementType());
  const RecordDecl* record = definition_of(type);
  std::vector<std::uint64_t>& offsets = widened_offsets_[record];  // Of each field, and of the end.
  if (offsets.empty()) {
    std::uint64_t end = 0;
    for (const FieldDecl* field : record->fields()) {
      offsets.push_back(llvm::alignTo(end, alignment(field->getType())));
      end = offsets.back() + size(field->getType());
    }
    offsets.push_back(llvm::alignTo(end, alignment(type)));
  }
  return offsets.back();
}

std::uint64_t TypeTable::offset(const FieldDecl& field) {
  const QualType parent = context_.getRecordType(field.getParent());
  if (!holds_pointer(parent) || size(parent) == 0) return context_.getFieldOffset(&field) / 8;
  return widened_offsets_[field.getParent()].at(field.getFieldIndex());
}

bool TypeTable::holds_pointer(QualType type, std::optional<LangAS> space) {
  if (!checked_) return false;
  type = context_.getBaseElementType(type);
  if (type->isPointerType()) return !space || *space == address_space(context_, type->getPointeeType());
  const RecordDecl* record = definition_of(type);
  if (!record) return false;
  const auto [entry, is_new] = pointer_spaces_.try_emplace(record);
  if (is_new) {
    for (const FieldDecl* field : record->fields())
      for (const LangAS each :
           {LangAS::opencl_global, LangAS::opencl_constant, LangAS::opencl_local, LangAS::opencl_private})
        if (holds_pointer(field->getType(), each)) entry->second.insert(each);
  }
  return space ? entry->second.contains(*space) : !entry->second.empty();
}

bool TypeTable::may_hold_pointer(QualType type, std::optional<LangAS> space) {
  type = context_.getBaseElementType(type);
  return holds_pointer(type, space) || (checked_ && type->isRecordType() && !definition_of(type));
}

bool TypeTable::may_share_memory(QualType one, QualType other, int depth) {
  constexpr int deepest = 8;  // Structs may point to their own kinds.
  one = context_.getBaseElementType(one);
  other = context_.getBaseElementType(other);
  if ((!may_hold_pointer(one) && !may_hold_pointer(other)) || context_.hasSameUnqualifiedType(one, other)) return true;
  if (depth == deepest || one->isIncompleteType() || other->isIncompleteType() || value(one) != value(other))
    return false;
  if (one->isPointerType()) {
    return address_space(context_, one->getPointeeType()) != LangAS::opencl_private ||
           may_share_memory(one->getPointeeType(), other->getPointeeType(), depth + 1);
  }
  const RecordDecl* a = definition_of(one);
  const RecordDecl* b = definition_of(other);
  return a && b &&
         std::equal(a->field_begin(), a->field_end(), b->field_begin(), b->field_end(),
                    [&](const FieldDecl* x, const FieldDecl* y) {
                      return may_share_memory(x->getType(), y->getType(), depth + 1);
                    });
}

std::string TypeTable::canonical(QualType type, const std::string& text) {
  const std::string function = canonicaliser(type);
  return function.empty() ? text : fmt::format("{}({})", function, text);
}

std::string TypeTable::canonicaliser(QualType type) {
  const Type* key = type.getCanonicalType().getTypePtr();
  if (const auto found = canonicalisers_.find(key); found != canonicalisers_.end()) return found->second;
  std::string body;
  const auto canonicalise = [&](QualType part, const std::string& path, const std::string& prefix) {
    if (size(part) == 0 || canonicaliser(part).empty()) return;
    body += fmt::format("{}{} = {}; ", prefix, path, to_stored(part, canonical(part, from_stored(part, path))));
  };
  if (lane_type(type)->isSpecificBuiltinType(BuiltinType::Float)) {
    body = fmt::format(
        "uint{0} bits = as_uint{0}(x), size = bits & 0x7fffffffu; x = as_float{0}(size > 0x7f800000u ? "
        "(uint{0})(0x7fc00000u) : size < 0x00800000u ? bits & 0x80000000u : bits); ",
        type->isVectorType() ? std::to_string(lane_count(type)) : "");
  } else if (const ConstantArrayType* array = context_.getAsConstantArrayType(type)) {
    canonicalise(array->getElementType(), "x.e[i]",
                 fmt::format("for (uint i = 0; i < {}; ++i) ", array->getSize().getZExtValue()));
  } else if (type->isStructureType()) {
    for (const FieldDecl* field : definition_of(type)->fields())
      canonicalise(field->getType(), "x" + member(*field), "");
  }
  if (body.empty()) return canonicalisers_[key] = "";
  const std::string spelled = value(type);
  const std::string name = fresh_name("canonical");
  declarations_ +=
      fmt::format("#if CLP_STRICT\nCLP_INLINE {0} {1}({0} x) {{ {2}return x; }}\n#else\n#define {1}\n#endif\n", spelled,
                  name, body);
  return canonicalisers_[key] = name;
}

}  // namespace clpool
