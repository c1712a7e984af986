#pragma once

#include <chrono>
#include <clpool/arguments.hpp>
#include <clpool/buffer.hpp>
#include <clpool/content.hpp>
#include <clpool/kernel.hpp>
#include <clpool/ticket.hpp>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace clpool {
namespace client {
struct EventState;
struct RecordingState;
class ListBuilder;
}  // namespace client

/// A flag that orders the queues of one session. It starts reset.
class Event {
 public:
  explicit Event(std::shared_ptr<client::EventState> state) : state_(std::move(state)) {}

  /// From the host.
  void signal() const;
  void reset() const;

  const std::shared_ptr<client::EventState>& state() const { return state_; }

 private:
  std::shared_ptr<client::EventState> state_;
};

/// Other arguments for the dispatch at index `command` of a recording, for one replay.
struct Change {
  std::uint32_t command = 0;
  Arguments arguments;
};

class Recording;

/// Whether anything writes a range after `List::keep`. If it may, the worker copies the range on its device first.
enum class Afterwards { may_change, unchanged };

/// Commands that run in order. Each is checked as it is added, and one that is refused throws and leaves the list as it
/// was. Host memory that a `write` or `read` names must stay valid until the list has ended. One thread at a time.
class List {
 public:
  explicit List(std::unique_ptr<client::ListBuilder> builder);
  List(List&&) noexcept;
  List& operator=(List&&) noexcept;
  ~List();

  // The host memory must be as large as the range. Use `slice` or `bytes` for a part of a buffer.
  List& write(const RawBuffer& to, std::span<const std::byte> from);
  List& read(const RawBuffer& from, std::span<std::byte> to);
  /// A write of up to 64 KiB whose bytes are copied now.
  List& update(const RawBuffer& to, std::span<const std::byte> from);
  /// The pattern has 1, 2, 4, ... or 128 bytes, and the range is aligned to it.
  List& fill(const RawBuffer& to, std::span<const std::byte> pattern);

  template <class T>
  List& write(const Buffer<T>& to, std::type_identity_t<std::span<const T>> from) {
    return write(static_cast<const RawBuffer&>(to), std::as_bytes(from));
  }
  template <class T>
  List& read(const Buffer<T>& from, std::type_identity_t<std::span<T>> to) {
    return read(static_cast<const RawBuffer&>(from), std::as_writable_bytes(to));
  }
  template <class T>
  List& update(const Buffer<T>& to, std::type_identity_t<std::span<const T>> from) {
    return update(static_cast<const RawBuffer&>(to), std::as_bytes(from));
  }
  template <class T>
  List& fill(const Buffer<T>& to, const std::type_identity_t<T>& value) {
    return fill(static_cast<const RawBuffer&>(to), std::as_bytes(std::span(&value, 1)));
  }

  /// The ranges have one size, and do not overlap.
  List& copy(const RawBuffer& from, const RawBuffer& to);
  /// The range then reads as zeros.
  List& discard(const RawBuffer& range);

  List& write_rect(const RawBuffer& to, Layout to_layout, std::span<const std::byte> from, Layout from_layout,
                   Region region);
  List& read_rect(const RawBuffer& from, Layout from_layout, std::span<std::byte> to, Layout to_layout, Region region);
  List& copy_rect(const RawBuffer& from, Layout from_layout, const RawBuffer& to, Layout to_layout, Region region);

  // The layout is that of host memory. For an array of 1D images, its rows are the layers.
  List& write_image(const Image& to, const ImageRegion& region, std::span<const std::byte> from, Layout layout = {});
  List& read_image(const Image& from, const ImageRegion& region, std::span<std::byte> to, Layout layout = {});
  List& fill_image(const Image& to, const ImageRegion& region, const Color& color);
  /// The images have one format, and the regions do not overlap.
  List& copy_image(const Image& from, const ImageRegion& region, const Image& to, Pixels origin = {});
  // The range has the region's pixels, packed.
  List& copy_from_image(const Image& from, const ImageRegion& region, const RawBuffer& to);
  List& copy_to_image(const RawBuffer& from, const Image& to, const ImageRegion& region);

  /// Sets the range's bytes, as they are at this point, aside for the ticket's receiver. It waits only while 16 MiB or
  /// 128 tickets are uncollected, and never fails because of the receiver. Keep the session open until the fetch ends.
  List& offer(const RawBuffer& from, const Ticket& ticket);
  /// Waits for the ticket's offer, which has as many bytes. Fails with `lost` if its session is, with `poisoned` if its
  /// list has failed, and with `timeout` if the ticket expires. Lists that name their tickets in the order in which
  /// those were made never deadlock.
  List& fetch(const Ticket& ticket, const RawBuffer& to);
  List& offer_rect(const RawBuffer& from, Layout layout, Region region, const Ticket& ticket);
  List& fetch_rect(const Ticket& ticket, const RawBuffer& to, Layout layout, Region region);

  /// Has the worker put the range, which holds `content` at this point, in its cache for `Session::restore`. It does so
  /// later, and only if it has room.
  List& keep(const RawBuffer& range, const Content& content, Afterwards afterwards = Afterwards::may_change);

  List& dispatch(const Kernel& kernel, const Grid& grid, const Arguments& arguments,
                 const DispatchOptions& options = {});
  /// Runs an ended recording `times` times over.
  List& replay(const Recording& recording, const std::vector<Change>& changes = {}, std::uint64_t times = 1);

  /// Later commands see what earlier ones wrote. They always do; this states it, for code that comes from other APIs.
  List& barrier();
  List& signal(const Event& event);
  List& reset(const Event& event);
  /// Holds the rest of the queue until the event is signalled. Fails with `stuck_wait` if the session has had nothing
  /// else to do for `patience`.
  List& wait(const Event& event, std::chrono::milliseconds patience = std::chrono::seconds(10));

  /// Asks for each command's timing in the report.
  List& timed();
  /// The number of commands, which is the index of the next.
  std::uint32_t size() const;

 private:
  friend class Queue;
  friend class Recording;
  std::unique_ptr<client::ListBuilder> builder_;
};

/// A list that is checked once and stays on the worker: begin, add commands, end, and then replay it from other lists.
/// It holds work on the device only: no `write`, `read`, event or replay.
class Recording {
 public:
  explicit Recording(std::shared_ptr<client::RecordingState> state) : state_(std::move(state)) {}

  /// Returns `commands()`.
  List& begin();
  /// The list being recorded. Throws `usage` before `begin` and after `end`.
  List& commands();
  void end();

  const std::shared_ptr<client::RecordingState>& state() const { return state_; }

 private:
  std::shared_ptr<client::RecordingState> state_;
};

}  // namespace clpool
