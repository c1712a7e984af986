#pragma once

#include <vector>

#include "proto/kernel.pb.h"

namespace clang {
class ArraySubscriptExpr;
class ASTContext;
class BinaryOperator;
class FunctionDecl;
}  // namespace clang

namespace clpool {

/// Adds each parameter's access, and the footprint, to a kernel whose signature is filled in.
void analyse_kernel(clang::ASTContext& context, const clang::FunctionDecl& function, wire::Kernel& kernel);

/// The signed +, - and * that put an index together. In a dispatch that is proved in bounds, none overflows.
std::vector<const clang::BinaryOperator*> index_arithmetic(const clang::ArraySubscriptExpr& subscript);

}  // namespace clpool
