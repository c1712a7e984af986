#pragma once

#include <clpool/buffer.hpp>
#include <clpool/device.hpp>
#include <clpool/future.hpp>
#include <clpool/kernel.hpp>
#include <clpool/list.hpp>
#include <clpool/source.hpp>
#include <memory>
#include <ranges>
#include <string>

namespace clpool {
namespace client {
class SessionState;
}
namespace wire {
class Create;
}

/// Lists on one queue run in the order of their submission. Any thread may call it.
class Queue {
 public:
  /// Takes the list's commands and leaves it empty, ready for more. Waits only if much work is already queued.
  Future submit(List& list) const;
  Future submit(List&& list) const { return submit(list); }
  /// After a failure, later lists on its queue fail with `poisoned`, and so do lists that use a buffer that it may have
  /// written. This ends that, for the lists submitted from now on.
  void acknowledge() const;

 private:
  friend class Session;
  Queue(std::shared_ptr<client::SessionState> state, std::uint32_t id) : state_(std::move(state)), id_(id) {}
  std::shared_ptr<client::SessionState> state_;
  std::uint32_t id_;
};

/// Bytes of buffer contents that have crossed the network.
struct Traffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

/// A connection to one device, with the buffers and kernels on it. Copies share it, and any thread may call it. It
/// closes with the last copy and the last of its queues, abandoning what has not ended.
class Session {
 public:
  explicit Session(std::shared_ptr<client::SessionState> state) : state_(std::move(state)) {}

  const Device& device() const;

  /// The one allowed kernel of that name.
  Kernel kernel(const std::string& name) const;
  /// The name may be empty if the source has one kernel.
  Kernel kernel(const Source& source, const std::string& name = {}) const;
  Program program(const Source& source) const;
  Program program_by_digest(const std::string& digest) const;

  /// Zeros. Nothing is sent until the next submit.
  RawBuffer raw_buffer(std::uint64_t bytes, const BufferOptions& options = {}) const;
  template <class T>
  Buffer<T> buffer(std::uint64_t count, const BufferOptions& options = {}) const {
    return Buffer<T>(raw_buffer(byte_size(count, sizeof(T)), options));
  }
  /// Zeros too. It counts against the member's share with its rows padded to 64 bytes, and their number to 8.
  Image image(const ImageShape& shape, const BufferOptions& options = {}) const;
  /// A buffer that holds a copy of `values`. Waits until it does.
  template <std::ranges::contiguous_range Values, class T = std::ranges::range_value_t<Values>>
  Buffer<T> upload(const Values& values, const BufferOptions& options = {}) const {
    return Buffer<T>(raw_upload(std::as_bytes(std::span<const T>(values)), options));
  }
  RawBuffer raw_upload(std::span<const std::byte> bytes, BufferOptions options = {}) const;
  /// Fills the range from what this node has had the worker `keep`, and waits. False if the worker does not have it
  /// whole; the range may then hold a part of it. The content is hashed only if the worker knows its fingerprint.
  bool restore(const RawBuffer& range, const Content& content) const;
  /// From now on, large writes that fill a new buffer use the worker's cache by themselves. It takes one round trip.
  void cache_writes() const;

  List list() const;
  Recording recording() const;
  Event event() const;

  /// The queue that `submit` uses.
  Queue queue() const { return {state_, 1}; }
  Queue new_queue() const;
  Future submit(List& list) const { return queue().submit(list); }
  Future submit(List&& list) const { return submit(list); }

  /// For one range that this session offers and `receiver` fetches. Nothing is sent. It expires when either end has
  /// waited for the other for `lifetime`, so that must cover the kernels that either runs first.
  Ticket ticket(const Session& receiver, std::chrono::milliseconds lifetime = ticket_lifetime) const;

  Traffic traffic() const;

 private:
  RawBuffer create(wire::Create&& create, const BufferOptions& options) const;
  static std::uint64_t byte_size(std::uint64_t count, std::uint64_t element_size);
  std::shared_ptr<client::SessionState> state_;
};

/// One session's copy of bytes that several need.
struct Replica {
  Session session;
  List* list = nullptr;
  RawBuffer range;
};

/// Adds offers and fetches to the lists, which pass the first range's bytes along to all the others. No worker sends
/// them more than once, and all send at the same time. Submit every list.
void spread(std::span<const Replica> replicas, std::chrono::milliseconds lifetime = ticket_lifetime);

}  // namespace clpool
