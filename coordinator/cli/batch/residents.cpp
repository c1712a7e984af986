#include "coordinator/cli/batch/residents.hpp"

#include "coordinator/cli/jobs/interrupt.hpp"
#include "coordinator/cli/jobs/pipeline.hpp"

namespace clpool::cli {
namespace {

/// A holder that is deep in long items is not worth waiting for.
constexpr std::chrono::seconds holder_patience{5};

void send_input(const Input& input, const Session& session, const Queue& queue, const RawBuffer& memory) {
  Pipeline pipeline(session, queue);
  pipeline.upload(input, memory, Afterwards::unchanged, [](std::uint64_t) {});
  pipeline.finish();
}

}  // namespace

RawBuffer Residents::load(const BoundJob::Buffer& buffer, const std::shared_ptr<const Station>& station,
                          const Queue& queue) {
  const Session& session = station->session;
  auto memory = session.raw_buffer(buffer.form.bytes(), {.name = buffer.name});
  if (memory.size_bytes() < min_cached_bytes) {
    send_input(*buffer.input, session, queue, memory);
    return memory;
  }
  const auto content = buffer.input->content();
  const bool restored = session.restore(memory, content);

  std::unique_lock lock(mutex_);
  Supply& supply = supplies_[buffer.input];
  if (!restored) {
    const auto holder = await_holder(lock, supply);
    ++supply.under_way;
    std::exception_ptr failure;
    try {
      if (holder && fetch(lock, *holder, session, queue, memory, content)) {
        lock.lock();
        supply.free.push_back(*holder);
      } else {
        if (lock) lock.unlock();
        send_input(*buffer.input, session, queue, memory);
      }
    } catch (...) {
      failure = std::current_exception();
    }
    if (!lock) lock.lock();
    --supply.under_way;
    changed_.notify_all();
    if (failure) std::rethrow_exception(failure);
  }
  supply.free.push_front({station, memory});
  changed_.notify_all();
  // Once it has begun its items, those who wait would wait for them too.
  changed_.wait(lock, [&] { return supply.waiting == 0; });
  return memory;
}

std::optional<Residents::Holder> Residents::await_holder(std::unique_lock<std::mutex>& lock, Supply& supply) {
  ++supply.waiting;
  changed_.wait(lock, [&] {
    std::erase_if(supply.free, [](const Holder& holder) { return holder.station.expired(); });
    return !supply.free.empty() || supply.under_way == 0;
  });
  --supply.waiting;
  changed_.notify_all();
  if (supply.free.empty()) return {};
  auto holder = std::move(supply.free.front());
  supply.free.pop_front();
  return holder;
}

bool Residents::fetch(std::unique_lock<std::mutex>& lock, const Holder& holder, const Session& session,
                      const Queue& queue, const RawBuffer& memory, const Content& content) {
  const auto source = holder.station.lock();
  if (!source) return false;
  // Both go out under the lock, so every session sees its tickets in one order, and none can deadlock.
  const Ticket ticket = source->session.ticket(session, holder_patience);
  source->session.new_queue().submit(source->session.list().offer(holder.memory, ticket));
  Pipeline pipeline(session, queue);
  pipeline.submit(session.list().fetch(ticket, memory).keep(memory, content, Afterwards::unchanged),
                  [](const Report&) {});
  lock.unlock();
  try {
    pipeline.finish();
    return true;
  } catch (const Error&) {
    check_interrupt();
    queue.acknowledge();
    return false;
  }
}

}  // namespace clpool::cli
