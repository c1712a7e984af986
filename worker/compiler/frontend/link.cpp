#include "worker/compiler/frontend/link.hpp"

#include <clang/AST/Attr.h>
#include <fmt/format.h>

#include <map>
#include <set>

#include "worker/compiler/frontend/syntax.hpp"

namespace clpool {

using namespace clang;

namespace {

/// C's rule for types that were declared in different units (C11, 6.2.7), and equal layout besides. It is no more
/// lenient than that, as the analysis relies on there being a cast wherever a pointer changes its type.
class TypeMatcher {
 public:
  explicit TypeMatcher(const ASTContext& context) : context_(context) {}

  /// With no lasting effect if the answer is no.
  bool compatible(QualType a, QualType b) {
    TypeMatcher trial = *this;
    if (!trial.match(a, b)) return false;
    matched_ = std::move(trial.matched_);
    behind_opaque_ = std::move(trial.behind_opaque_);
    return true;
  }

 private:
  bool match(QualType a, QualType b) {
    const ArrayType* array_a = context_.getAsArrayType(a);
    const ArrayType* array_b = context_.getAsArrayType(b);
    if (array_a && array_b) return match_arrays(*array_a, *array_b);
    return a.getQualifiers() == b.getQualifiers() && match_unqualified(a, b);
  }

  bool match_unqualified(QualType a, QualType b) {
    a = without_enum(a);
    b = without_enum(b);
    if (context_.hasSameUnqualifiedType(a, b)) return true;
    if (a->isPointerType() && b->isPointerType()) return match(a->getPointeeType(), b->getPointeeType());
    if (a->isRecordType() && b->isRecordType()) return match_records(*a->getAsRecordDecl(), *b->getAsRecordDecl());
    const auto* function_a = a->getAs<FunctionProtoType>();
    const auto* function_b = b->getAs<FunctionProtoType>();
    return function_a && function_b && match_functions(*function_a, *function_b);
  }

  static QualType without_enum(QualType type) {
    const auto* enumeration = type->getAs<EnumType>();
    return enumeration && enumeration->getDecl()->isComplete() ? enumeration->getDecl()->getIntegerType() : type;
  }

  bool match_arrays(const ArrayType& a, const ArrayType& b) {
    const auto* sized_a = dyn_cast<ConstantArrayType>(&a);
    const auto* sized_b = dyn_cast<ConstantArrayType>(&b);
    if (sized_a && sized_b && !llvm::APInt::isSameValue(sized_a->getSize(), sized_b->getSize())) return false;
    return match(a.getElementType(), b.getElementType());
  }

  bool match_functions(const FunctionProtoType& a, const FunctionProtoType& b) {
    return a.isVariadic() == b.isVariadic() && match_unqualified(a.getReturnType(), b.getReturnType()) &&
           std::ranges::equal(a.getParamTypes(), b.getParamTypes(),
                              [this](QualType x, QualType y) { return match_unqualified(x, y); });
  }

  bool match_records(const RecordDecl& declared_a, const RecordDecl& declared_b) {
    if (declared_a.getName() != declared_b.getName() || declared_a.isUnion() != declared_b.isUnion()) return false;
    const RecordDecl* a = declared_a.getDefinition();
    const RecordDecl* b = declared_b.getDefinition();
    if (!a && !b) return true;
    if (!a || !b) {
      // A unit that sees no members may pass a pointer on between two that do, so those must agree with each other.
      a = a ? a : b;
      b = behind_opaque_.try_emplace(a->getName(), a).first->second;
    }
    if (a == b || !matched_.emplace(a, b).second) return true;
    const TypeInfo layout_a = context_.getTypeInfo(a->getTypeForDecl());
    const TypeInfo layout_b = context_.getTypeInfo(b->getTypeForDecl());
    return layout_a.Width == layout_b.Width && layout_a.Align == layout_b.Align &&
           std::equal(a->field_begin(), a->field_end(), b->field_begin(), b->field_end(),
                      [this](const FieldDecl* x, const FieldDecl* y) {
                        return x->getName() == y->getName() &&
                               context_.getFieldOffset(x) == context_.getFieldOffset(y) &&
                               match(x->getType(), y->getType());
                      });
  }

  const ASTContext& context_;
  /// Pairs that match or are being compared, which ends the recursion of a struct that points to its own kind.
  std::set<std::pair<const RecordDecl*, const RecordDecl*>> matched_;
  std::map<StringRef, const RecordDecl*> behind_opaque_;
};

/// Whether other units can use it. One that is `static`, or only `inline`, serves its own unit alone.
bool is_external_definition(const ValueDecl& declaration) {
  if (!declaration.isExternallyVisible()) return false;
  if (const auto* function = dyn_cast<FunctionDecl>(&declaration)) {
    return function->doesThisDeclarationHaveABody() &&
           (!function->isInlined() || function->hasAttr<OpenCLKernelAttr>() ||
            function->isInlineDefinitionExternallyVisible());
  }
  const auto* variable = dyn_cast<VarDecl>(&declaration);
  return variable && variable->getDefinition() == variable;
}

bool needs_other_unit(const ValueDecl& declaration) {
  if (declaration.isImplicit() || !declaration.isExternallyVisible()) return false;
  if (const auto* function = dyn_cast<FunctionDecl>(&declaration)) return !function->hasBody();
  const auto* variable = dyn_cast<VarDecl>(&declaration);
  return variable && variable->hasDefinition() == VarDecl::DeclarationOnly;
}

class UnitLinker {
 public:
  explicit UnitLinker(const ASTContext& context) : context_(context), types_(context) {}

  void define(ValueDecl& definition) {
    if (const ValueDecl* earlier = definition_for(definition))
      refuse(definition, "is already defined", *earlier, "; make one of them static");
    definitions_.emplace(definition.getName(), &definition);
  }

  void resolve_uses_in(Stmt* root) {
    for (std::vector pending{root}; !pending.empty();) {
      Stmt* node = pending.back();
      pending.pop_back();
      if (!node) continue;
      if (auto* use = dyn_cast<DeclRefExpr>(node); use && needs_other_unit(*use->getDecl())) resolve(*use);
      pending.insert(pending.end(), node->child_begin(), node->child_end());
    }
  }

 private:
  /// Overloadable functions are told apart by their types, and all else by name alone.
  ValueDecl* definition_for(const ValueDecl& declaration) {
    const auto [first, last] = definitions_.equal_range(declaration.getName());
    const auto found = std::find_if(first, last, [&](const auto& entry) {
      const bool overloadable = declaration.hasAttr<OverloadableAttr>();
      return overloadable == entry.second->template hasAttr<OverloadableAttr>() &&
             (!overloadable || types_.compatible(declaration.getType(), entry.second->getType()));
    });
    return found != last ? found->second : nullptr;
  }

  void resolve(DeclRefExpr& use) {
    const ValueDecl& declaration = *use.getDecl();
    const auto [entry, is_new] = resolved_.try_emplace(&declaration);
    if (is_new) entry->second = definition_for(declaration);
    ValueDecl* definition = entry->second;
    // One that no unit defines is refused later, and only if a kernel can reach it.
    if (!definition) return;
    if (is_new && !types_.compatible(declaration.getType(), definition->getType()))
      refuse(declaration, "has another type than its definition", *definition, "; declare it in one shared header");
    use.setDecl(definition);
  }

  [[noreturn]] void refuse(const ValueDecl& subject, std::string_view problem, const ValueDecl& other,
                           std::string_view remedy) const {
    const PresumedLoc where = user_location(context_, other.getLocation());
    refuse_at(context_, subject.getLocation(),
              fmt::format("\"{}\" {} at {}:{}{}", subject.getName().str(), problem,
                          where.isValid() ? where.getFilename() : "", where.isValid() ? where.getLine() : 0, remedy));
  }

  const ASTContext& context_;
  TypeMatcher types_;
  std::multimap<StringRef, ValueDecl*> definitions_;
  std::map<const ValueDecl*, ValueDecl*> resolved_;
};

}  // namespace

void link_units(ASTContext& context) {
  UnitLinker linker(context);
  const auto declarations = context.getTranslationUnitDecl()->decls();
  for (Decl* declaration : declarations) {
    if (auto* value = dyn_cast<ValueDecl>(declaration); value && is_external_definition(*value)) linker.define(*value);
  }
  for (Decl* declaration : declarations) {
    if (auto* function = dyn_cast<FunctionDecl>(declaration); function && function->doesThisDeclarationHaveABody())
      linker.resolve_uses_in(function->getBody());
    if (auto* variable = dyn_cast<VarDecl>(declaration)) linker.resolve_uses_in(variable->getInit());
  }
}

}  // namespace clpool
