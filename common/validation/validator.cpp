#include "common/validation/validator.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "proto/range_rules.h"

namespace clpool {
namespace {

template <class T>
void remove_repeats(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace

/// Applies checked commands to the session, and takes them all back unless it is committed.
class Validator::Transaction {
 public:
  explicit Transaction(Validator& session)
      : session_(session),
        memory_(session.memory_),
        recorded_bytes_(session.recorded_bytes_),
        last_id_(session.last_id_) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  ~Transaction() {
    if (committed_) return;
    for (auto step = undo_.rbegin(); step != undo_.rend(); ++step) (*step)();
    session_.memory_ = memory_;
    session_.recorded_bytes_ = recorded_bytes_;
    session_.last_id_ = last_id_;
  }

  void commit() { committed_ = true; }

  void operator()(const auto& /*command_that_leaves_no_state*/) {}

  void operator()(const wire::Create& create) {
    session_.last_id_ = create.buffer();
    BufferSpec spec{printable(create.name()), create.size(), create.access(), create.usage(),
                    from_wire(create.image())};
    session_.memory_ += spec.memory();
    insert(session_.buffers_, create.buffer(), std::move(spec));
  }

  void operator()(const wire::Release& release) {
    session_.memory_ -= session_.buffers_.at(release.buffer()).memory();
    erase(session_.buffers_, release.buffer());
  }

  void operator()(const wire::RecordList& record) {
    // Even an empty recording, or an empty command, costs the worker some memory.
    const std::uint64_t overhead = 256 + 64 * static_cast<std::uint64_t>(record.commands_size());
    auto recorded = std::make_shared<Recorded>();
    recorded->bytes = record.ByteSizeLong() + overhead;
    if (recorded->bytes > max_recorded_bytes - session_.recorded_bytes_) {
      fail(ErrorKind::limit, "a session's recordings take at most {}; drop some first",
           format_bytes(max_recorded_bytes));
    }
    std::uint32_t index = 0;
    for (const auto& command : record.commands()) session_.check_recorded(command, index++, recorded->tally);
    remove_repeats(recorded->tally.touched);
    remove_repeats(recorded->tally.kernels);
    recorded->record = record;
    session_.last_id_ = record.recording();
    session_.recorded_bytes_ += recorded->bytes;
    insert(session_.recordings_, record.recording(), std::move(recorded));
  }

  void operator()(const wire::Forget& forget) {
    if (const auto found = session_.recordings_.find(forget.id()); found != session_.recordings_.end()) {
      session_.recorded_bytes_ -= found->second->bytes;
    }
    erase(session_.recordings_, forget.id());
    erase(session_.programs_, forget.id());
  }

  void operator()(const wire::Signal& signal) {
    if (session_.signalled_.size() >= max_session_events)
      fail(ErrorKind::limit, "at most {} events are signalled at once", max_session_events);
    insert(session_.signalled_, signal.event());
  }

  void operator()(const wire::Reset& reset) { erase(session_.signalled_, reset.event()); }

  void operator()(const wire::Wait& wait) {
    if (!session_.signalled_.contains(wait.event())) {
      fail(ErrorKind::stuck_wait, "nothing has signalled event {}, or the list that was to has failed", wait.event());
    }
  }

 private:
  void insert(auto& table, std::uint64_t id, auto&&... value) {
    if (table.emplace(id, std::forward<decltype(value)>(value)...).second)
      undo_.emplace_back([&table, id] { table.erase(id); });
  }

  void erase(auto& table, std::uint64_t id) {
    const auto found = table.find(id);
    if (found == table.end()) return;
    undo_.emplace_back([&table, entry = *found] { table.insert(entry); });
    table.erase(found);
  }

  Validator& session_;
  std::uint64_t memory_;
  std::uint64_t recorded_bytes_;
  std::uint64_t last_id_;
  std::vector<std::function<void()>> undo_;
  bool committed_ = false;
};

Validator::Validator(wire::Device device, std::uint64_t memory_limit)
    : device_(std::move(device)), memory_limit_(memory_limit) {}

void Validator::add_program(std::uint64_t id, std::shared_ptr<const KernelTable> kernels) {
  programs_[id] = std::move(kernels);
}

ValidatedList Validator::validate(const wire::CommandList& list, std::uint64_t payload_bytes, Tally& tally,
                                  const std::function<void(const Tally&)>& admit) {
  if (static_cast<std::uint32_t>(list.commands_size()) > max_list_commands) {
    fail(ErrorKind::limit, "a list has at most {} commands, not {}", max_list_commands, list.commands_size());
  }
  Transaction transaction(*this);
  std::uint32_t index = list.first_index();
  for (const auto& command : list.commands()) {
    check(command, index, tally);
    try {
      wire::visit_command(command, transaction);
    } catch (const Error& error) {
      throw at_command(error, command, index);
    }
    ++index;
  }
  if (tally.payload_bytes != payload_bytes || tally.result_bytes != list.result_bytes() ||
      tally.upload_chunks != list.upload_chunks() || tally.download_chunks != list.download_chunks()) {
    fail(ErrorKind::protocol, "the list's transfers do not add up to the bytes and chunks that it announces");
  }
  for (const auto& use : list.later_kernels()) {
    tally.kernels.push_back({use.program(), use.kernel()});
    kernel(tally.kernels.back());
  }
  if (admit) admit(tally);
  transaction.commit();
  return ValidatedList(list);
}

}  // namespace clpool
