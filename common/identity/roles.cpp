#include "common/identity/roles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool {
namespace {

/// By bit.
const std::array<std::string, 4>& role_names() {
  static const std::array<std::string, 4> names{"user", "worker", "author", "admin"};
  return names;
}

}  // namespace

Roles Roles::parse(std::string_view list) {
  std::string spaced(list);
  std::ranges::replace(spaced, ',', ' ');
  std::istringstream words(spaced);
  Roles roles;
  for (std::string word; words >> word;) {
    const auto* found = std::ranges::find(role_names(), word);
    if (found == role_names().end()) {
      fail(ErrorKind::usage, "\"{}\" is not one of the roles user, worker, author and admin{}", printable(word),
           suggestion(word, role_names()));
    }
    roles.bits |= 1U << static_cast<unsigned>(found - role_names().begin());
  }
  if (roles.bits == 0) fail(ErrorKind::usage, "give at least one of the roles user, worker, author and admin");
  return roles;
}

std::vector<std::string> Roles::names() const {
  std::vector<std::string> names;
  for (unsigned bit = 0; bit < role_names().size(); ++bit) {
    if ((bits >> bit & 1U) != 0) names.push_back(role_names().at(bit));
  }
  return names;
}

std::string Roles::text() const { return fmt::format("{}", fmt::join(names(), ",")); }

Roles Roles::shared_with(Roles other) const {
  if (administers() || other.administers()) return administers() ? other : *this;
  return {(bits & other.bits) | (submits() && other.submits() && !(publishes() && other.publishes()) ? user : 0)};
}

}  // namespace clpool
