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

Contents::Copy& Contents::copy_on(const Stream& stream) {
  if (stream.place >= copies_.size()) copies_.resize(stream.place + 1);
  return copies_[stream.place];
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

std::shared_ptr<Allocation> Contents::on(Stream& stream) {
  if (!try_to_allocate(stream)) {
    // Released buffers count until their commands have run, and the program may be far ahead of the device.
    stream.drain();
    if (!try_to_allocate(stream)) stream.device.await_other_releases(*stream.link);
    require(try_to_allocate(stream), CL_MEM_OBJECT_ALLOCATION_FAILURE);
  }
  return copy_on(stream).allocation;
}

void Contents::fetch(Stream& from) {
  on_host_ = host_memory(size_);
  fetch_ = from.open();
  fetch_->kept.push_back(on_host_);
  from.list().read(copy_on(from).allocation->bytes, {on_host_.get(), size_});
  from.watch(*fetch_);
}

void Contents::copy_program_memory() {
  if (!program_memory_) return;
  on_host_ = program_memory_.packed_copy();
  program_memory_ = {};
}

bool Contents::bring_to(Stream& stream) {
  Copy& copy = copy_on(stream);
  if (copy.current_on != nullptr) return true;
  copy_program_memory();
  cl_int loss = CL_SUCCESS;
  for (const Copy& other : copies_) {
    if (on_host_ || other.current_on == nullptr) continue;
    loss = other.current_on->failure();
    if (loss == CL_SUCCESS) fetch(*other.current_on);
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
  copy.current_on = &stream;
  return true;
}

void Contents::written_by(Stream& stream) {
  for (Copy& copy : copies_) copy.current_on = nullptr;
  copy_on(stream).current_on = &stream;
  program_memory_ = {};
  on_host_.reset();
  fetch_.reset();
}

}  // namespace clpool::icd
