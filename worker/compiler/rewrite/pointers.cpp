// Making, moving and comparing pointers. None of this touches memory.

#include <bit>

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

LangAS FunctionWriter::pointee_space(QualType pointer) const {
  return address_space(context_, pointer->getPointeeType());
}

std::string FunctionWriter::expose(const Expr* expression) {
  const Expr* root = expression->IgnoreParens();
  while (const Expr* whole = enclosing_object(root)) root = whole;
  const VarDecl* named = variable_named(root);
  if (handed_out_ && named && !handed_out_->contains(named) &&
      address_space(context_, root->getType()) == LangAS::opencl_private)
    refuse(*expression, "this address could outlive its variable, as the function hands out private pointers");
  return address(expression);
}

std::string FunctionWriter::address(const Expr* expression) {
  expression = expression->IgnoreParens();
  const QualType type = expression->getType();
  if (const auto* member = dyn_cast<MemberExpr>(expression)) return member_address(*member);
  if (const auto* element = dyn_cast<ArraySubscriptExpr>(expression)) return element_address(*element);
  if (const auto* unary = dyn_cast<UnaryOperator>(expression); unary && unary->getOpcode() == UO_Deref)
    return value(unary->getSubExpr());
  if (const VarDecl* named = variable_named(expression))
    return pointer_to(*expression, variable(*named), named->getName().str());
  if (const auto* name = dyn_cast<PredefinedExpr>(expression)) return address(name->getFunctionName());
  if (const auto* text = dyn_cast<StringLiteral>(expression))
    return pointer_to(*text, unit_.constant(text, type, [&] { return string_initializer(*text); }), "a string");
  if (expression->isGLValue() && !isa<CompoundLiteralExpr>(expression))
    refuse(*expression, "the address of this cannot be taken");
  if (address_space(context_, type) != LangAS::opencl_private)
    refuse(*expression, "a temporary can only be in private memory");
  const std::string name = lifetimes_ || handed_out_ ? declare_saved(type, true, true) : declare(type, true);
  std::string start = types_.to_stored(type, value(expression));
  return fmt::format("({} = {}, {})", name, start, pointer_to(*expression, name, "a temporary"));
}

std::string FunctionWriter::pointer_to(const Expr& expression, const std::string& lvalue, const std::string& name) {
  const VarDecl* named = variable_named(&expression);
  if (named && named->getDefinition()) named = named->getDefinition();
  const QualType type = named ? named->getType() : expression.getType();
  const LangAS space = address_space(context_, type);
  std::string start = fmt::format("((__{} char*)&{})", space_name(space), lvalue);
  if (!unit_.checked) return start;
  const Object object = unit_.object(expression.getExprLoc(), name, types_.size(type, space),
                                     types_.size(context_.getBaseElementType(type), space));
  written_.objects.insert(object);
  return fmt::format("{}_to({}, {}, {}, 0)", types_.pointer(space), start, object.size, object.id);
}

std::string FunctionWriter::member_address(const MemberExpr& expression) {
  const Expr* base = expression.getBase();
  const QualType whole = expression.isArrow() ? base->getType()->getPointeeType() : base->getType();
  const LangAS space = address_space(context_, whole);
  const auto& field = *clang::cast<FieldDecl>(expression.getMemberDecl());
  const std::string start = expression.isArrow() ? value(base) : address(base);
  if (space != LangAS::opencl_private || !types_.holds_pointer(whole))
    return moved(start, space, std::to_string(context_.getFieldOffset(&field) / 8), false, 1);
  // Beside a pointer, a member is an object of its own, or indexing past it could forge that pointer's bounds.
  types_.value(whole);
  return fmt::format("clp_private_field({}, {}, {}, {})", start, std::max<std::uint64_t>(types_.size(whole), 1),
                     types_.offset(field), types_.size(field.getType()));
}

std::string FunctionWriter::element_address(const ArraySubscriptExpr& expression) {
  const Expr* base = expression.getBase();
  const Expr* whole = enclosing_object(&expression);
  const std::string start = whole ? address(whole) : value(base);
  const LangAS space = whole ? address_space(context_, whole->getType()) : pointee_space(base->getType());
  return moved(start, space, index(expression), context_.getTypeSize(expression.getIdx()->getType()) > 32,
               types_.size(expression.getType(), space));
}

std::string FunctionWriter::moved(const std::string& pointer, LangAS space, const std::string& index, bool wide,
                                  std::uint64_t scale) {
  if (!unit_.checked) return fmt::format("({} + (long){} * {})", pointer, index, scale);
  if (!wide) return fmt::format("{}_step({}, {}, {})", types_.pointer(space), pointer, index, scale);
  const std::uint64_t reach = (std::uint64_t{1} << 56) / std::bit_ceil(scale);
  return fmt::format("{}_leap({}, {}, {}, {})", types_.pointer(space), pointer, index, scale, reach);
}

std::string FunctionWriter::moved(const std::string& pointer, QualType type, const std::string& index,
                                  QualType index_type, bool backwards) {
  const LangAS space = pointee_space(type);
  return moved(pointer, space, backwards ? fmt::format("(-(ulong){})", index) : index,
               context_.getTypeSize(index_type) > 32, types_.size(type->getPointeeType(), space));
}

std::string FunctionWriter::pointer_operation(const BinaryOperator& expression) {
  const Expr* left = expression.getLHS();
  const Expr* right = expression.getRHS();
  if (expression.getType()->isPointerType()) {
    if (!left->getType()->isPointerType()) std::swap(left, right);
    const std::string pointer = value(left);
    return moved(pointer, left->getType(), value(right), right->getType(), expression.getOpcode() == BO_Sub);
  }
  const std::string first = numeric_address(left);
  const std::string distance = fmt::format("(long)({} - {})", first, numeric_address(right));
  if (expression.isComparisonOp())
    return fmt::format("({} {} {})", comparable(distance, context_.LongTy), expression.getOpcodeStr().str(),
                       comparable("0L", context_.LongTy));
  const std::uint64_t scale = types_.size(left->getType()->getPointeeType(), pointee_space(left->getType()));
  return fmt::format("(({})({} / {}))", types_.value(expression.getType()), distance,
                     std::max<std::uint64_t>(scale, 1));
}

std::string FunctionWriter::numeric_address(const Expr* pointer) {
  if (!unit_.checked) return fmt::format("((ulong)(size_t){})", value(pointer));
  return fmt::format("{}_address({})", types_.value(pointer->getType()), value(pointer));
}

std::string FunctionWriter::raw(const std::string& pointer) const {
  return unit_.checked ? fmt::format("({0}.base + {0}.at)", pointer) : pointer;
}

std::string FunctionWriter::inside(const std::string& pointer, const std::string& spared, std::uint64_t width,
                                   std::uint64_t alignment, const std::string& site) {
  return unit_.checked ? fmt::format("CLP_INSIDE({}, {}, {}, {}, {})", spared, pointer, width, alignment, site) : "1";
}

std::string FunctionWriter::site(const Expr& expression, bool write) {
  if (!unit_.checked) return no_site;
  item();
  return fmt::format("{}u", unit_.site(expression.getExprLoc(), write));
}

}  // namespace clpool
