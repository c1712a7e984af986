#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace clpool {

/// What a member may do. The bits are stored in records.
struct Roles {
  static constexpr std::uint32_t user = 1;
  static constexpr std::uint32_t worker = 2;
  static constexpr std::uint32_t author = 4;
  static constexpr std::uint32_t admin = 8;

  /// Takes a comma list, such as "user,worker".
  static Roles parse(std::string_view list);
  std::vector<std::string> names() const;
  /// As `parse` takes it.
  std::string text() const;

  bool submits() const { return (bits & (user | author | admin)) != 0; }
  bool serves() const { return (bits & (worker | admin)) != 0; }
  bool publishes() const { return (bits & (author | admin)) != 0; }
  bool administers() const { return (bits & admin) != 0; }
  /// Only the rights that both give.
  Roles shared_with(Roles other) const;

  std::uint32_t bits = 0;
};

}  // namespace clpool
