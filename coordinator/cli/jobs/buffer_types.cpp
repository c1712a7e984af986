#include "coordinator/cli/jobs/buffer_types.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool::cli {
namespace {

/// Vectors agree with their scalars, unless one has padding and the other has none.
bool types_agree(const Type& a, const Type& b) {
  if (a.scalar || b.scalar) return a.scalar == b.scalar && (a.lanes == 3) == (b.lanes == 3);
  return a.size == b.size && std::ranges::equal(a.fields, b.fields, [](const Field& x, const Field& y) {
           return x.offset == y.offset && x.extents == y.extents && types_agree(x.type, y.type);
         });
}

}  // namespace

std::size_t BufferTypes::add(const std::string& name) {
  const auto index = names_.size();
  names_.push_back(name);
  indices_.emplace(name, index);
  leaders_.push_back(index);
  types_.emplace_back();
  return index;
}

std::optional<std::size_t> BufferTypes::find(const std::string& name) const {
  const auto found = indices_.find(name);
  return found == indices_.end() ? std::nullopt : std::optional(found->second);
}

std::size_t BufferTypes::require(const Job::Named& name) const {
  return at_place(name.place, [&] {
    const auto index = find(name.name);
    if (!index) {
      fail(ErrorKind::bad_argument, "there is no buffer \"{}\"{}", printable(name.name), suggestion(name.name, names_));
    }
    return *index;
  });
}

void BufferTypes::use_as(std::size_t buffer, const Type& type) {
  auto& known = types_[leader(buffer)];
  if (!known) {
    known = type;
  } else if (!types_agree(*known, type)) {
    fail(ErrorKind::bad_argument, "buffer \"{}\" holds {}, but is needed as {} here", printable(names_[buffer]),
         known->name, type.name);
  }
}

void BufferTypes::join(std::size_t first, std::size_t second) {
  if (const auto* const type = type_of(first)) use_as(second, *type);
  leaders_[leader(first)] = leader(second);
}

const Type* BufferTypes::type_of(std::size_t buffer) const {
  const auto& type = types_[leader(buffer)];
  return type ? &*type : nullptr;
}

std::size_t BufferTypes::leader(std::size_t buffer) const {
  while (leaders_[buffer] != buffer) buffer = leaders_[buffer] = leaders_[leaders_[buffer]];
  return buffer;
}

}  // namespace clpool::cli
