#pragma once

// Tells which atomics only accumulate: their order does not matter, and the kernel never sees what the memory held.

#include <map>
#include <span>

#include "proto/kernel.pb.h"
#include "worker/compiler/analysis/survey.hpp"

namespace clang {
class CallExpr;
}  // namespace clang

namespace clpool::analysis {

/// By default, an access that is no accumulation.
struct Accumulation {
  wire::Accumulation::Operation operation = wire::Accumulation::SUM;
  wire::Scalar scalar = wire::NOT_SCALAR;

  auto operator<=>(const Accumulation&) const = default;
};

/// What becomes of an expression's value in its own function.
enum class ValueUse { dropped, returned, used };

class AccumulationFinder {
 public:
  /// `atomic` calls a builtin. `calls` lead from `kernel` to the function that holds it.
  Accumulation of(const clang::FunctionDecl& kernel, std::span<const clang::CallExpr* const> calls,
                  const clang::CallExpr& atomic, Budget& budget);

 private:
  ValueUse use_of(const clang::FunctionDecl& function, const clang::CallExpr& call, Budget& budget);

  std::map<const clang::FunctionDecl*, std::map<const clang::Stmt*, ValueUse>> uses_;
};

}  // namespace clpool::analysis
