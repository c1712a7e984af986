#include "coordinator/icd/scheduling/contents.hpp"

#include <algorithm>
#include <utility>

namespace clpool::icd {

Allocation::Allocation(std::shared_ptr<Link> link, std::uint64_t size, const std::optional<ImageShape>& shape)
    : image(shape ? link->session.image(*shape) : Image()),
      bytes(shape ? image.bytes(0, size) : link->session.raw_buffer(size)),
      link_(std::move(link)),
      counted_(counted_bytes(size, shape)) {
  link_->allocated += counted_;
}

std::uint64_t Allocation::counted_bytes(std::uint64_t size, const std::optional<ImageShape>& shape) {
  if (!shape) return size;
  const auto padded = [](std::uint64_t count, std::uint64_t unit) { return (count + unit - 1) / unit * unit; };
  return padded(shape->width * element_size(shape->format), 64) * (shape->height > 1 ? padded(shape->height, 8) : 1) *
         shape->depth;
}

void Contents::Copy::give_up() {
  if (allocation) given_up = std::exchange(allocation, nullptr);
  is_current = false;
}

Contents::Copy& Contents::copy_on(Stream& stream) {
  if (stream.place >= copies_.size()) copies_.resize(stream.place + 1);
  Copy& copy = copies_[stream.place];
  copy.stream = &stream;
  if (!copy.allocation) copy.allocation = copy.given_up.lock();
  return copy;
}

Stream* Contents::holder_on(const PoolDevice& device) const {
  for (const Copy& copy : copies_) {
    if (copy.allocation && &copy.stream->device == &device) return copy.stream;
  }
  return nullptr;
}

bool Contents::try_to_allocate(Stream& stream) {
  Copy& copy = copy_on(stream);
  if (copy.allocation) return true;
  if (shape_) {
    const cl_int status = stream.device.image_status(*shape_, CL_MEM_READ_WRITE);
    require(status == CL_SUCCESS, status);
  }
  if (!stream.device.has_room(*stream.link, Allocation::counted_bytes(size_, shape_))) return false;
  try {
    copy.allocation = std::make_shared<Allocation>(stream.link, size_, shape_);
  } catch (const Error&) {
    return false;
  }
  return true;
}

void Contents::make_room(Stream& stream) {
  // Released buffers count until their commands have run, and the program may be far ahead of the device.
  stream.drain();
  if (try_to_allocate(stream)) return;
  // There is no room for a sibling's copy beside this one, so the bytes wait on the host.
  if (Stream* holder = holder_on(stream.device)) {
    Copy& held = copy_on(*holder);
    if (held.is_current && !on_host_) fetch(held);
    held.give_up();
  }
  for (Stream* sibling : stream.siblings()) sibling->drain();
  stream.device.await_other_releases(*stream.link);
  require(try_to_allocate(stream), CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

std::shared_ptr<Allocation> Contents::on(Stream& stream) {
  if (!try_to_allocate(stream)) make_room(stream);
  return copy_on(stream).allocation;
}

void Contents::fetch(const Copy& from) {
  on_host_ = host_memory(size_);
  fetch_ = from.stream->open();
  fetch_->kept.insert(fetch_->kept.end(), {on_host_, from.allocation});
  from.stream->list().read(from.allocation->bytes, {on_host_.get(), size_});
  from.stream->watch(*fetch_);
}

void Contents::pass_to_sibling(const Copy& from, const Copy& to) {
  // Either end may wait for the other's kernels. The worker cuts this to its owner's limit.
  const Ticket ticket = from.stream->link->session.ticket(to.stream->link->session, std::chrono::days(30));
  from.stream->open()->kept.push_back(from.allocation);
  from.stream->list().offer(from.allocation->bytes, ticket);
  to.stream->open();
  to.stream->list().fetch(ticket, to.allocation->bytes);
  // At once, so that neither stream's later commands wait for an end that has not been sent.
  from.stream->submit();
  to.stream->submit();
}

void Contents::mark_current(Stream& stream) {
  copy_on(stream).is_current = true;
  for (Copy& later : std::span(copies_).subspan(stream.place + 1)) {
    if (later.allocation && &later.stream->device == &stream.device) later.give_up();
  }
}

void Contents::copy_program_memory() {
  if (!program_memory_) return;
  on_host_ = program_memory_.packed_copy();
  program_memory_ = {};
}

bool Contents::bring_to(Stream& stream) {
  Copy& copy = copy_on(stream);
  if (copy.is_current) return true;
  for (const Copy& other : copies_) {
    if (!other.is_current || &other.stream->device != &stream.device) continue;
    pass_to_sibling(other, copy);
    mark_current(stream);
    return true;
  }
  copy_program_memory();
  cl_int loss = CL_SUCCESS;
  for (const Copy& other : copies_) {
    if (on_host_ || !other.is_current) continue;
    loss = other.stream->failure();
    if (loss == CL_SUCCESS) fetch(other);
  }
  if (loss != CL_SUCCESS) {
    stream.fail(loss);
    return false;
  }
  if (fetch_ && fetch_->status != CL_COMPLETE) {
    if (fetch_->ended()) stream.fail(fetch_->status);
    return false;
  }
  if (on_host_) {
    stream.open()->kept.push_back(on_host_);
    stream.list().write(copy.allocation->bytes, {on_host_.get(), size_});
    stream.add_weight(size_);
  }
  on_host_.reset();
  fetch_.reset();
  mark_current(stream);
  return true;
}

void Contents::written_by(Stream& stream) {
  for (Copy& copy : copies_) copy.is_current = false;
  mark_current(stream);
  program_memory_ = {};
  on_host_.reset();
  fetch_.reset();
}

}  // namespace clpool::icd
