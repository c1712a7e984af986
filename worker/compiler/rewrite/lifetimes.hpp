#pragma once

#include <clang/AST/Expr.h>

#include <functional>
#include <set>
#include <vector>

namespace clpool {

/// Those to which a pointer is made, other than to index one on the spot.
std::set<const clang::VarDecl*> exposed_variables(const clang::FunctionDecl& function);

/// For a function that returns at each barrier and is called again to go on: where it waits, and how each of its
/// private variables gets past those places. A variable that is neither recomputed nor saved is not in use at any
/// barrier.
class Lifetimes {
 public:
  /// `callee_waits` tells whether a function can come to a barrier.
  Lifetimes(const clang::FunctionDecl& function, const std::function<bool(const clang::FunctionDecl&)>& callee_waits);

  /// Whether running `node` can come to a barrier, or to a `goto` that goes back, where the function pauses.
  bool waits(const clang::Stmt* node) const { return waiting_.contains(node); }
  /// Whether `expression` has no effect, and the same value wherever the item evaluates it.
  bool is_invariant(const clang::Expr* expression) const;

  /// It never changes and follows from ids and parameters, so each call works it out anew. The driver can then see that
  /// neighbouring items touch neighbouring elements.
  bool is_recomputed(const clang::VarDecl* variable) const { return invariant_.contains(variable); }
  /// Those that the body declares, each after the ones that it needs.
  const std::vector<const clang::VarDecl*>& recomputed() const { return recomputed_; }
  /// Each item of the group has its own, outside the function.
  bool is_saved(const clang::VarDecl* variable) const { return live_.contains(variable) && !is_recomputed(variable); }
  bool is_exposed(const clang::VarDecl* variable) const { return exposed_.contains(variable); }

 private:
  void find_live(const clang::Stmt& scope, bool has_goto);
  bool has_invariant_address(const clang::Expr* place) const;

  const clang::ASTContext& context_;
  std::set<const clang::VarDecl*> exposed_;
  std::set<const clang::Stmt*> waiting_;
  std::set<const clang::VarDecl*> live_;
  std::set<const clang::VarDecl*> invariant_;
  std::vector<const clang::VarDecl*> recomputed_;
};

}  // namespace clpool
