#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace clang {
class Expr;
}

namespace clpool {

/// Numbers the checks that a proof can spare one by one. The analysis adds each that it accounts for, and the rewriter
/// keeps any other unless the whole kernel is proved.
///
/// A check goes by its expression: an lvalue without its lanes, an atomic's pointer, a call of `vload` or `vstore`, or
/// the arithmetic that must not overflow.
class CheckNumbers {
 public:
  std::uint32_t add(const clang::Expr* expression) {
    return numbers_.try_emplace(expression, static_cast<std::uint32_t>(numbers_.size())).first->second;
  }
  std::optional<std::uint32_t> find(const clang::Expr* expression) const {
    const auto found = numbers_.find(expression);
    return found == numbers_.end() ? std::nullopt : std::optional(found->second);
  }
  std::size_t size() const { return numbers_.size(); }

 private:
  std::map<const clang::Expr*, std::uint32_t> numbers_;
};

}  // namespace clpool
