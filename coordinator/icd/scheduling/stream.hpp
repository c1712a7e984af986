#pragma once

#include <deque>

#include "coordinator/icd/objects/platform.hpp"
#include "coordinator/icd/scheduling/host_memory.hpp"
#include "coordinator/icd/scheduling/reporter.hpp"

namespace clpool::icd {

/// Nanoseconds on the clock that profiling reports.
cl_ulong host_time();

class Stream;

/// The commands that go to a worker as one list, and end together.
struct Batch {
  struct Launch {
    std::uint32_t first_command;
    Kernel kernel;
  };

  bool ended() const { return status <= CL_COMPLETE; }

  Stream* stream = nullptr;
  cl_int status = CL_QUEUED;  ///< As an event's.
  std::optional<Future> future;
  std::vector<std::shared_ptr<const void>> kept;  ///< The buffers and host memory that its commands use.
  std::vector<Launch> launches;                   ///< One for each change of kernel.
  std::vector<HostSpan> transfers;                ///< The program's memory that they read or write.
  std::uint64_t released = 0;                     ///< The link's count when it was submitted.
  bool watched = false;
  bool may_be_awaited = false;  ///< It has more than writes that have returned early.
  bool timed = false;
  cl_ulong submitted = 0;
  std::vector<Timing> timings;  ///< On the host's clock.
};

/// A context's commands for one session, in the order in which the device runs them. A context has a stream on each
/// device, and gives it siblings for queues that share nothing. The first failure among them sticks for all, so that
/// nothing can read what a failed command should have written.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  Stream(PoolDevice& pool_device, std::shared_ptr<Link> own_link, std::size_t place_in_context,
         std::shared_ptr<Reporter> reporter, const Stream* sibling = nullptr);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  /// The batch that commands added to `list()` join.
  const std::shared_ptr<Batch>& open();
  List& list() { return list_; }
  /// Counts bytes moved or items run, and submits once the batch is worth starting on.
  void add_weight(std::uint64_t weight);
  void submit();

  bool is_busy() const { return open_ || !submitted_.empty(); }
  /// Whether the program may count on a blocking call to wait for any of its batches.
  bool may_be_awaited() const;
  /// Waits until at most so many batches have not ended.
  void drain(std::size_t leaving = 0);
  /// False if it still has work after that time.
  bool drain_within(std::chrono::milliseconds time);
  /// The newest batch that has not ended and has a transfer to or from that memory, or null.
  std::shared_ptr<Batch> last_transfer(const HostSpan& memory) const;

  /// These submit the batch if it is still open.
  void wait(const std::shared_ptr<Batch>& batch);
  void poll(const Batch& batch);
  /// Has the driver's thread look as soon as the batch ends.
  void watch(Batch& batch);

  /// For the driver's thread: submits and ends what the program has left alone. False once there is long nothing to do.
  bool tend();

  cl_int failure() const { return shared_->failure; }
  void fail(cl_int status);
  /// The context's streams on this device, this one included, oldest first.
  std::vector<Stream*> siblings() const { return shared_->streams; }

  PoolDevice& device;
  const std::size_t place;  ///< Among the context's streams, by age.
  const std::shared_ptr<Link> link;

 private:
  struct Shared {
    std::vector<Stream*> streams;
    cl_int failure = CL_SUCCESS;
  };

  void end_ready();
  void end_oldest();
  void report_warnings(const Batch& batch, const Report& report);
  void set_timings(Batch& batch, const Report& report);

  std::shared_ptr<Reporter> reporter_;
  std::shared_ptr<Shared> shared_;
  Queue queue_;
  List list_;
  std::shared_ptr<Batch> open_;
  std::uint64_t weight_ = 0;
  std::deque<std::shared_ptr<Batch>> submitted_;

  int waiters_ = 0;
  int watched_ = 0;
  bool tended_ = false;
  int quiet_looks_ = 0;  ///< Since a batch was last opened.

  std::optional<std::chrono::nanoseconds> clock_offset_;  ///< From the device's clock to the host's.
  std::chrono::nanoseconds last_end_{};
};

}  // namespace clpool::icd
