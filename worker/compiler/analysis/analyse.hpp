#pragma once

#include <vector>

#include "proto/kernel.pb.h"
#include "worker/compiler/analysis/check_numbers.hpp"

namespace clang {
class ArraySubscriptExpr;
class ASTContext;
class BinaryOperator;
class Expr;
class FunctionDecl;
class Stmt;
}  // namespace clang

namespace clpool {

/// Adds each parameter's access, and the footprint, to a kernel whose signature is filled in.
void analyse_kernel(clang::ASTContext& context, const clang::FunctionDecl& function, CheckNumbers& checks,
                    wire::Kernel& kernel);

/// The signed +, - and * that put an index together. A proof can show that they do not overflow.
std::vector<const clang::BinaryOperator*> index_arithmetic(const clang::ArraySubscriptExpr& subscript);

/// The steps of a loop's signed counters that feed an index, such as `i += n`. A proof covers those too.
std::vector<const clang::Expr*> counter_steps(const clang::Stmt& loop);

}  // namespace clpool
