#include "coordinator/icd/scheduling/contents.hpp"

#include <algorithm>
#include <utility>

namespace clpool::icd {

std::shared_ptr<std::byte> host_memory(std::size_t size) {
  constexpr std::align_val_t page{4096};
  return {static_cast<std::byte*>(::operator new(size, page)),
          [](std::byte* bytes) { ::operator delete(bytes, page); }};
}

std::shared_ptr<std::byte> host_copy(const void* bytes, std::size_t size) {
  auto copy = host_memory(size);
  std::memcpy(copy.get(), bytes, size);
  return copy;
}

Contents::Contents(std::size_t size, std::size_t devices, std::shared_ptr<std::byte> initial,
                   const void* program_memory)
    : size_(size), copies_(devices), program_memory_(program_memory), on_host_(std::move(initial)) {}

Contents::~Contents() {
  for (const Copy& copy : copies_) {
    if (copy.link) copy.link->released += size_;
  }
}

bool Contents::try_to_allocate(Stream& stream) {
  Copy& copy = copies_[stream.place];
  if (copy.buffer) return true;
  if (!stream.device.has_room(*stream.link, size_)) return false;
  try {
    copy.buffer = stream.link->session.raw_buffer(size_);
  } catch (const Error&) {
    return false;
  }
  copy.link = stream.link;
  copy.link->allocated += size_;
  return true;
}

const RawBuffer& Contents::on(Stream& stream) {
  if (!try_to_allocate(stream)) {
    // Released buffers count until their commands have run, and the program may be far ahead of the device.
    stream.drain();
    if (!try_to_allocate(stream)) stream.device.await_other_releases(*stream.link);
    require(try_to_allocate(stream), CL_MEM_OBJECT_ALLOCATION_FAILURE);
  }
  return copies_[stream.place].buffer;
}

void Contents::fetch(Stream& from) {
  on_host_ = host_memory(size_);
  fetch_ = from.open();
  fetch_->kept.push_back(on_host_);
  from.list().read(on(from), {on_host_.get(), size_});
  from.watch(*fetch_);
}

void Contents::copy_program_memory() {
  if (program_memory_ != nullptr) on_host_ = host_copy(std::exchange(program_memory_, nullptr), size_);
}

bool Contents::bring_to(Stream& stream) {
  Copy& copy = copies_[stream.place];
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
    stream.list().write(on(stream), {on_host_.get(), size_});
    stream.add_weight(size_);
  }
  on_host_.reset();
  fetch_.reset();
  copy.current_on = &stream;
  return true;
}

void Contents::written_by(Stream& stream) {
  for (Copy& copy : copies_) copy.current_on = nullptr;
  copies_[stream.place].current_on = &stream;
  program_memory_ = nullptr;
  on_host_.reset();
  fetch_.reset();
}

}  // namespace clpool::icd
