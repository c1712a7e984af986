#pragma once

// Small questions about Clang's syntax tree.

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>

#include <string>
#include <string_view>
#include <vector>

namespace clpool {

/// The kernels that have a body, in source order.
std::vector<const clang::FunctionDecl*> kernels_of(const clang::ASTContext& context);

/// `root` and all that runs as part of it, parents first. The operand of sizeof does not run.
std::vector<const clang::Stmt*> nodes_of(const clang::Stmt* root);

/// `function`, and then every function with a body that it can come to call.
std::vector<const clang::FunctionDecl*> reachable_from(const clang::FunctionDecl& function);

/// The definition of the function that `node` calls, if the source has one.
const clang::FunctionDecl* function_called(const clang::Stmt& node);
/// The name of the function that `node` calls, if that has no body in the source, and otherwise nothing.
std::string_view builtin_called(const clang::Stmt& node);
/// Whether `node` is a call of one of Clang's functions that never runs its arguments, such as `__builtin_assume`.
bool ignores_its_arguments(const clang::ASTContext& context, const clang::Stmt& node);
/// Whether a whole group waits at this function.
bool is_barrier(std::string_view builtin);
// The analysis and the rewriter must agree on the functions that reach memory through a pointer.
bool is_vector_transfer(std::string_view builtin);
bool is_aligned_vector_transfer(std::string_view builtin);
bool has_second_result(std::string_view builtin);
bool is_group_copy(std::string_view builtin);

/// Whether it has a `goto` or a `switch`, which can jump past a declaration.
bool can_jump(const clang::FunctionDecl& function);

/// The variables that the body declares.
std::vector<const clang::VarDecl*> variables_of(const clang::FunctionDecl& function);

/// The variable that `expression` is no more than, or null.
const clang::VarDecl* variable_named(const clang::Expr* expression);

/// The struct, array or vector that `expression` is a member or element of, unless it is reached through a pointer.
const clang::Expr* enclosing_object(const clang::Expr* expression);

/// Whether it is an image or a sampler, which only the driver can look into.
inline bool is_handle(clang::QualType type) { return type->isImageType() || type->isSamplerT(); }

/// The type of a vector's lanes, or else the type itself.
clang::QualType lane_type(clang::QualType type);
/// 1 for what is not a vector.
unsigned lane_count(clang::QualType type);

clang::LangAS address_space(const clang::ASTContext& context, clang::QualType type);

/// The user's file and line: for a macro, where it is used.
clang::PresumedLoc user_location(const clang::ASTContext& context, clang::SourceLocation location);

/// Throws `build_failed` as "file:line: error: why".
[[noreturn]] void refuse_at(const clang::ASTContext& context, clang::SourceLocation location, std::string_view why);

/// `bytes` as C spells them, with the quotes.
std::string string_literal(std::string_view bytes);

}  // namespace clpool
