#include "coordinator/client/handles.hpp"

#include "common/base/fail.hpp"

namespace clpool {
namespace client {

void Mailbox::post(wire::Command farewell) {
  if (mark_.is_inherited()) return;
  const std::lock_guard lock(mutex_);
  farewells_.push_back(std::move(farewell));
  has_mail_ = true;
  wake_if_parked();
}

std::vector<wire::Command> Mailbox::take() {
  const std::lock_guard lock(mutex_);
  has_mail_ = false;
  return std::exchange(farewells_, {});
}

void Mailbox::wake_if_parked() {
  if (parked && parked.exchange(false)) doorbell.ring();
}

Resource::~Resource() {
  if (mailbox) mailbox->post(std::move(farewell));
}

}  // namespace client

const std::string& RawBuffer::name() const {
  static const std::string none = "(no buffer)";
  return state_ ? state_->name : none;
}

RawBuffer RawBuffer::bytes(std::uint64_t offset, std::uint64_t size) const { return elements(offset, size, 1); }

RawBuffer RawBuffer::elements(std::uint64_t first, std::uint64_t count, std::uint64_t element_size) const {
  const std::uint64_t total = size_ / element_size;
  if (first > total || count > total - first) {
    fail(ErrorKind::bad_range, "{} {} from {} on lie outside the {} of \"{}\"", count,
         element_size == 1 ? "bytes" : "elements", first, total, name());
  }
  RawBuffer part = *this;
  part.element_ = {};
  part.offset_ += first * element_size;
  part.size_ = count * element_size;
  return part;
}

Sizes::Sizes(std::span<const std::uint64_t> sizes) : dimensions(static_cast<std::uint32_t>(sizes.size())) {
  if (sizes.size() > values.size()) fail(ErrorKind::bad_grid, "a grid has 1 to 3 dimensions, not {}", sizes.size());
  std::ranges::copy(sizes, values.begin());
}

}  // namespace clpool
