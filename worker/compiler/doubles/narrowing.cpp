#include "worker/compiler/doubles/narrowing.hpp"

#include <clang/AST/ASTConsumer.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/ChainedDiagnosticConsumer.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <llvm/ADT/SetVector.h>

#include <set>

#include "common/kernel/obstacle.hpp"
#include "common/kernel/source.hpp"
#include "worker/compiler/frontend/syntax.hpp"

namespace clpool {

using namespace clang;

namespace {

bool has_double_lanes(QualType type) { return lane_type(type)->isSpecificBuiltinType(BuiltinType::Double); }

const Expr* without_sign(const Expr* expression) {
  expression = expression->IgnoreParens();
  const auto* sign = dyn_cast<UnaryOperator>(expression);
  const bool is_sign = sign && (sign->getOpcode() == UO_Minus || sign->getOpcode() == UO_Plus);
  return is_sign ? without_sign(sign->getSubExpr()) : expression;
}

bool converts_double_literal(const Stmt& node) {
  const auto* conversion = dyn_cast<CastExpr>(&node);
  return conversion && conversion->getCastKind() == CK_FloatingCast &&
         has_double_lanes(conversion->getSubExpr()->getType()) &&
         isa<FloatingLiteral>(without_sign(conversion->getSubExpr()));
}

/// Whether the node's operands are converted to their final type at once, so that a constant among them comes out the
/// same whether it starts as a float or as a double.
bool only_converts_operands(const Stmt& node) {
  if (const auto* assignment = dyn_cast<BinaryOperator>(&node)) return assignment->getOpcode() == BO_Assign;
  if (const auto* conversion = dyn_cast<ExplicitCastExpr>(&node))
    return lane_type(conversion->getType())->isFloatingType();
  const FunctionDecl* callee = function_called(node);
  return isa<DeclStmt, ReturnStmt, InitListExpr>(node) || (callee && !callee->hasAttr<OverloadableAttr>());
}

/// The doubles in some code, and in the tables that it reads.
class DoubleSurvey {
 public:
  bool values = false;     ///< It has a value of type double.
  bool constants = false;  ///< It computes with a constant that has become a float.

  void add(const FunctionDecl& function) {
    for (const ParmVarDecl* parameter : function.parameters()) values |= has_double_lanes(parameter->getType());
    add_nodes(function.getBody());
    for (; tables_seen_ < tables_.size(); ++tables_seen_) {
      harmless_.insert(without_sign(tables_[tables_seen_]));
      add_nodes(tables_[tables_seen_]);
    }
  }

 private:
  void add_nodes(const Stmt* root) {
    for (const Stmt* node : nodes_of(root)) {
      for (const Stmt* child : node->children()) {
        if (!isa_and_nonnull<Expr>(child)) continue;
        if (only_converts_operands(*node)) harmless_.insert(without_sign(cast<Expr>(child)));
        // The driver promotes a float for printf as its device needs.
        if (builtin_called(*node) == "printf" && isa<ImplicitCastExpr>(child) &&
            cast<CastExpr>(child)->getCastKind() == CK_FloatingCast)
          absent_.insert(child);
      }
      const auto* expression = dyn_cast<Expr>(node);
      if (!expression) continue;
      if (converts_double_literal(*node)) {
        constants |= !harmless_.contains(node);
        for (const Stmt* part : nodes_of(cast<CastExpr>(node)->getSubExpr())) absent_.insert(part);
      }
      values |= expression->isPRValue() && has_double_lanes(expression->getType()) && !absent_.contains(node);
      const VarDecl* named = variable_named(expression);
      if (named && named->isFileVarDecl() && named->getAnyInitializer()) tables_.insert(named->getAnyInitializer());
    }
  }

  std::set<const Stmt*> harmless_;
  std::set<const Stmt*> absent_;  ///< Doubles that the rewritten source does not have.
  llvm::SetVector<const Expr*> tables_;
  std::size_t tables_seen_ = 0;
};

/// It is safe on a body with errors.
bool handles_doubles(const FunctionDecl& function) {
  const auto leads_to_double = [&](QualType type) {
    if (type->isPointerType()) type = type->getPointeeType();
    return has_double_lanes(function.getASTContext().getBaseElementType(type));
  };
  const auto is_double = [&](const auto* typed) { return leads_to_double(typed->getType()); };
  return leads_to_double(function.getReturnType()) || llvm::any_of(function.parameters(), is_double) ||
         llvm::any_of(variables_of(function), is_double) ||
         llvm::any_of(nodes_of(function.getBody()), [&](const Stmt* node) {
           return isa<Expr>(node) && !isa<FloatingLiteral, ImplicitCastExpr>(node) && is_double(cast<Expr>(node));
         });
}

struct NotedErrors : DiagnosticConsumer {
  void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic& diagnostic) override {
    if (level < DiagnosticsEngine::Error || diagnostic.getID() == diag::fatal_too_many_errors) return;
    // An error of syntax, or one from the preprocessor, is no matter of types.
    places.push_back(diagnostic.getID() >= diag::DIAG_START_SEMA ? diagnostic.getLocation() : SourceLocation());
    SmallString<128> message;
    diagnostic.FormatDiagnostic(message);
    name_conversion |= message.str().contains("'convert_double");
  }

  std::vector<SourceLocation> places;
  bool name_conversion = false;
};

class DoubleExcuser : public ASTConsumer {
 public:
  DoubleExcuser(CompilerInstance& compiler, std::string& log) : diagnostics_(compiler.getDiagnostics()), log_(log) {
    auto errors = std::make_unique<NotedErrors>();
    errors_ = errors.get();
    diagnostics_.setClient(new ChainedDiagnosticConsumer(diagnostics_.takeClient(), std::move(errors)));
  }

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    auto* function = group.isSingleDecl() ? dyn_cast<FunctionDecl>(group.getSingleDecl()) : nullptr;
    if (function && has_all_errors(*function) && (errors_->name_conversion || handles_doubles(*function))) {
      const ASTContext& context = function->getASTContext();
      const SourceLocation at = function->getLocation();
      Stmt* value = FloatingLiteral::Create(context, llvm::APFloat(0.0), true, context.DoubleTy, at);
      function->setBody(CompoundStmt::Create(context, value, {}, at, at));
      diagnostics_.Reset(/*soft=*/true);
      errors_->places.clear();
      errors_->name_conversion = false;
      log_.resize(earlier_log_);
    }
    earlier_log_ = log_.size();
    return true;
  }

 private:
  bool has_all_errors(const FunctionDecl& function) const {
    if (errors_->places.empty() || function.isInvalidDecl() || !function.doesThisDeclarationHaveABody()) return false;
    const SourceRange body = function.getBody()->getSourceRange();
    return body.isValid() && llvm::all_of(errors_->places, [&](SourceLocation place) {
             const SourceManager& sources = diagnostics_.getSourceManager();
             const CharSourceRange written = sources.getExpansionRange(body);
             return place.isValid() &&
                    sources.isPointWithin(sources.getExpansionLoc(place), written.getBegin(), written.getEnd());
           });
  }

  DiagnosticsEngine& diagnostics_;
  NotedErrors* errors_;
  std::string& log_;
  std::size_t earlier_log_ = 0;
};

}  // namespace

bool is_narrowed_literal(const Stmt& node) {
  return converts_double_literal(node) && !has_double_lanes(cast<Expr>(node).getType());
}

void note_doubles(const FunctionDecl& function, const wire::Source& source, const wire::Device& device,
                  wire::Kernel& kernel) {
  DoubleSurvey survey;
  for (const FunctionDecl* reached : reachable_from(function)) survey.add(*reached);
  const bool floats_everywhere = llvm::all_of(units_of(source), [](const wire::Source* unit) {
    return llvm::is_contained(unit->options(), single_precision_constants);
  });
  kernel.set_needs_fp64(survey.values || (survey.constants && !device.fp64() && !floats_everywhere));
  if (survey.values && !device.fp64()) kernel.set_obstacle(lack_of_doubles(kernel, device)->what());
}

std::unique_ptr<ASTConsumer> excuse_double_functions(std::unique_ptr<ASTConsumer> consumer, CompilerInstance& compiler,
                                                     std::string& log) {
  std::vector<std::unique_ptr<ASTConsumer>> both;
  both.push_back(std::make_unique<DoubleExcuser>(compiler, log));
  both.push_back(std::move(consumer));
  return std::make_unique<MultiplexConsumer>(std::move(both));
}

}  // namespace clpool
