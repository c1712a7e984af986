#include "coordinator/schedule/batch/shared_inputs.hpp"

namespace clpool::schedule {
namespace {

/// A holder that is deep in long jobs is not worth waiting for.
constexpr std::chrono::seconds holder_patience{5};

}  // namespace

RawBuffer SharedInputs::load(const Work::Buffer& buffer, const std::shared_ptr<const Worksite>& site,
                             const Queue& queue, const Pipeline::Watch& watch) {
  const Session& session = site->session;
  auto memory = allocate(session, buffer);
  const auto upload = [&] {
    Pipeline pipeline(session, queue, watch);
    pipeline.upload(buffer, memory, Afterwards::unchanged);
    pipeline.finish();
  };
  const auto content = cacheable_content(buffer);
  if (!content) {
    upload();
    return memory;
  }

  std::vector<Holder> free{{site, memory}};
  const bool restored = session.restore(memory, *content);
  if (!restored) {
    const auto holder = await_holder(buffer.shared_as);
    try {
      if (holder && fetch(*holder, session, queue, memory, *content, watch)) {
        free.push_back(*holder);
      } else {
        upload();
      }
    } catch (...) {
      settle(buffer.shared_as, true, {});
      throw;
    }
  }
  settle(buffer.shared_as, !restored, free);
  return memory;
}

std::optional<SharedInputs::Holder> SharedInputs::await_holder(const std::string& input) {
  std::unique_lock lock(mutex_);
  Supply& supply = supplies_[input];
  ++supply.waiting;
  changed_.wait(lock, [&] {
    std::erase_if(supply.free, [](const Holder& holder) { return holder.site.expired(); });
    return !supply.free.empty() || supply.under_way == 0;
  });
  --supply.waiting;
  ++supply.under_way;
  changed_.notify_all();
  if (supply.free.empty()) return {};
  auto holder = std::move(supply.free.front());
  supply.free.pop_front();
  return holder;
}

bool SharedInputs::fetch(const Holder& holder, const Session& session, const Queue& queue, const RawBuffer& memory,
                         const Content& content, const Pipeline::Watch& watch) {
  const auto source = holder.site.lock();
  if (!source) return false;
  Pipeline pipeline(session, queue, watch);
  try {
    {
      // Both go out under the lock, so every session sees its tickets in one order, and none can deadlock.
      const std::lock_guard lock(mutex_);
      const Ticket ticket = source->session.ticket(session, holder_patience);
      source->session.new_queue().submit(source->session.list().offer(holder.memory, ticket));
      pipeline.submit(session.list().fetch(ticket, memory).keep(memory, content, Afterwards::unchanged));
    }
    pipeline.finish();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cancelled) throw;
    queue.acknowledge();
    return false;
  }
}

void SharedInputs::settle(const std::string& input, bool was_under_way, std::span<const Holder> free) {
  std::unique_lock lock(mutex_);
  Supply& supply = supplies_[input];
  if (was_under_way) --supply.under_way;
  supply.free.insert(supply.free.begin(), free.begin(), free.end());
  changed_.notify_all();
  // Once a holder has begun its jobs, those who wait would wait for them too.
  changed_.wait(lock, [&] { return free.empty() || supply.waiting == 0; });
}

}  // namespace clpool::schedule
