#pragma once

#include <clpool/session.hpp>
#include <deque>
#include <functional>

#include "coordinator/cli/arrays/input.hpp"

namespace clpool::cli {

/// A few lists in flight on one queue, and the host memory that they name. Large buffers pass through it block by
/// block, so that files, the network and the device work at once, in bounded memory.
class Pipeline {
 public:
  using Done = std::function<void(const Report&)>;
  using Watch = std::function<void(const Future&)>;

  Pipeline(Session session, Queue queue) : session_(std::move(session)), queue_(std::move(queue)) {}
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  /// Cancels what is left, and waits until the library has let go of the memory.
  ~Pipeline();

  /// `done` is called in order, from a later call, and before a failed list's error is thrown. `watch` is called now
  /// and then while this list is waited for.
  void submit(List& list, Done done, Watch watch = {});
  /// Each reports the bytes of every block that has arrived. A large input comes from the worker's cache if it can.
  void upload(const Input& input, const RawBuffer& to, Afterwards afterwards,
              const std::function<void(std::uint64_t)>& sent);
  void download(const RawBuffer& from, const BufferForm& form,
                const std::function<void(std::span<const std::byte>)>& received);
  void finish();

 private:
  struct Pending {
    Future future;
    Done done;
    Watch watch;
  };
  static constexpr std::size_t depth = 4;

  /// Waits for room, and gives the memory for the next list.
  Scratch& next_block();
  void finish_oldest();

  Session session_;
  Queue queue_;
  std::array<Scratch, depth> blocks_;
  std::size_t submitted_ = 0;
  std::deque<Pending> pending_;
};

}  // namespace clpool::cli
