#pragma once

#include <deque>
#include <unordered_map>

#include "common/transport/scratch.hpp"
#include "worker/executor/discovery.hpp"
#include "worker/executor/kept.hpp"
#include "worker/executor/launcher.hpp"
#include "worker/executor/parcels.hpp"
#include "worker/executor/transfers.hpp"

namespace clpool {

/// Runs the lists in the shared area, in order. The daemon has validated them.
class Runner {
 public:
  Runner(const FoundDevice& device, const cl::Context& context, SharedArea& area, Programs& programs);

  [[noreturn]] void run();

 private:
  using Commands = google::protobuf::RepeatedPtrField<wire::Command>;

  /// A list that the device has not finished.
  struct Unfinished {
    wire::Outcome outcome;
    std::uint32_t queue = 0;
    std::vector<std::vector<cl::Event>> events;  ///< By command, if it is timed.
  };

  void take_list(ListSlot& slot);
  void run_list(const wire::CommandList& list, const ListSlot& slot);
  const wire::CommandList& parse_list(const ListSlot& slot, MessageScratch& scratch);
  /// Starts the builds that the waiting dispatches need, in the list in hand and in those behind it.
  void look_ahead();
  void foresee(const Commands& commands);
  void stop_if_cancelled() const;
  void let_go(const wire::CommandList& list);
  void complete_oldest();
  void reset_session();
  void run_command(const wire::Command& command);
  Deadline deadline_of_replay(const wire::RecordList& record);

  void execute(const wire::Create& create);
  void execute(const wire::Release& release);
  void execute(const wire::Write& write);
  void execute(const wire::Read& read);
  void execute(const wire::WriteRect& write);
  void execute(const wire::ReadRect& read);
  void execute(const wire::Update& update);
  void execute(const wire::Fill& fill);
  void execute(const wire::Discard& discard);
  void execute(const wire::Copy& copy);
  void execute(const wire::CopyRect& copy);
  void execute(const wire::WriteImage& write);
  void execute(const wire::ReadImage& read);
  void execute(const wire::FillImage& fill);
  void execute(const wire::CopyImage& copy) { buffers_.copy_pixels(copy); }
  void execute(const wire::CopyImageToBuffer& copy);
  void execute(const wire::CopyBufferToImage& copy);
  void execute(const wire::Dispatch& dispatch);
  void execute(const wire::RecordList& record);
  void execute(const wire::Replay& replay);
  void execute(const wire::Forget& forget);
  void execute(const wire::Offer& offer);
  void execute(const wire::Fetch& fetch);
  void execute(const wire::Restore& restore);
  void execute(const wire::Keep& keep) { kept_.keep(keep); }
  // With one in-order queue, these leave the device nothing to do.
  void execute(const wire::Barrier&) {}
  void execute(const wire::Signal&) {}
  void execute(const wire::Reset&) {}
  void execute(const wire::Wait&) {}
  /// As `for_each_use`, but a box has its block.
  void for_each_placed(const auto& command, auto use);
  void transfer(const auto& command);
  void copy_between(const auto& command);
  void take_in(const auto& command);
  /// Tells, when it is called, whether the list in hand is known by then to have failed or to be poisoned.
  std::function<bool()> spoiled();

  SharedArea& area_;
  Programs& programs_;
  Doorbell doorbell_;
  Timeline timeline_;
  Buffers buffers_;
  Faults faults_;
  Transfers transfers_;
  Parcels parcels_;
  Kept kept_;
  Launcher launcher_;
  MessageScratch scratch_;
  MessageScratch scratch_ahead_;
  std::uint64_t lists_foreseen_ = 0;
  std::unordered_map<std::uint64_t, wire::RecordList> recordings_;
  std::deque<Unfinished> unfinished_;
  std::uint64_t last_acknowledgement_ = 0;  ///< A list.
  std::uint64_t last_failure_ = 0;          ///< Another.
  std::uint32_t failed_queue_ = 0;          ///< Its queue, or 0.

  // Of the list in hand.
  DispatchPlace place_;
  std::uint64_t dispatches_ = 0;
};

}  // namespace clpool
