#pragma once

// What the analysis learns from a function's syntax alone, before it follows any values.

#include <cstddef>
#include <set>

namespace clang {
class FunctionDecl;
class Stmt;
class VarDecl;
}  // namespace clang

namespace clpool::analysis {

/// Thrown when a kernel passes a limit, or has something that the analysis does not know.
struct GaveUp {};

/// Bounds the time and memory that one kernel's analysis takes.
class Budget {
 public:
  void spend(std::size_t amount = 1) {
    if (amount > left_) throw GaveUp{};
    left_ -= amount;
  }

 private:
  std::size_t left_ = 1'000'000;
};

using Variables = std::set<const clang::VarDecl*>;

struct FunctionSurvey {
  /// Control flows only through the statements' nesting: there is no goto, nor anything like one.
  bool structured = true;
  /// The variables that change only by name and in a defined order. All others count as memory.
  Variables followed;
};

FunctionSurvey survey_function(const clang::FunctionDecl& function, Budget& budget);

/// The variables that `statement` assigns to by name, in whole or part.
Variables assigned_in(const clang::Stmt& statement, Budget& budget);

/// Whether nothing that the kernel can reach makes a pointer to const into one that can be written through.
bool const_holds_in(const clang::FunctionDecl& kernel);

}  // namespace clpool::analysis
