#pragma once

// Macros as a client sees them. It does not know the device, so a macro may have several possible definitions.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/kernel/source_scan.hpp"

namespace clpool::preprocessor {

using Tokens = std::vector<PreprocessorToken>;

class Macros {
 public:
  /// Takes the text of a `#define`, which must outlive this. Unless `surely`, earlier definitions stay possible.
  void define(std::string_view text, bool surely);
  /// The same for an `#undef`.
  void undefine(std::string_view text, bool surely);
  /// Grows whenever the possible definitions change.
  std::uint64_t version() const { return version_; }

  /// Calls `take` with each expansion that the text may have, until it returns false. In a condition, `defined X`
  /// becomes 0 or 1.
  void for_each_expansion(std::string_view text, bool is_condition, const std::function<bool(const Tokens&)>& take);

 private:
  class Expansion;
  /// Each is the text of a `#define` after the name, or `undefined`.
  using Definitions = std::vector<std::string_view>;

  const Definitions& definitions_of(const std::string& name) const;
  void set(const std::string& name, std::string_view definition, bool surely);
  Tokens tokens_of(std::string_view text);
  /// Throws past the limit, as a few lines of macros can expand without end.
  void count_work(std::size_t steps);

  std::map<std::string, Definitions> defined_;
  std::uint64_t version_ = 0;
  std::size_t work_ = 0;
};

}  // namespace clpool::preprocessor
