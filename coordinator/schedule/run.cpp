#include "coordinator/schedule/run.hpp"

#include <numeric>

namespace clpool::schedule {
namespace {

constexpr std::uint64_t host_block_bytes = 16U << 20U;
/// Less than this comes sooner from the host than by way of a second worker.
constexpr std::uint64_t worth_spreading = 4U << 20U;
/// An offer goes on without its fetch while few and small ones are waiting, so halos cross in both directions at once.
constexpr std::uint64_t largest_early_offer = 256U << 10U;
constexpr std::size_t most_early_offers = 32;

void for_each_host_block(ByteRange range, std::uint64_t element, auto use) {
  const std::uint64_t step = std::max<std::uint64_t>(host_block_bytes / element, 1) * element;
  for (auto at = range.begin; at < range.end; at += step) use(ByteRange{at, std::min(range.end, at + step)});
}

bool is_only_read(std::span<const Cut> cuts, const Work& work, std::size_t buffer) {
  const auto swaps_it = [&](const Work::Step& step) {
    return std::ranges::any_of(step.swaps,
                               [&](const auto& pair) { return pair.first == buffer || pair.second == buffer; });
  };
  return std::ranges::none_of(work.steps, swaps_it) && std::ranges::none_of(cuts, [&](const Cut& cut) {
           const std::size_t k = std::ranges::find(cut.buffers, buffer) - cut.buffers.begin();
           return k < cut.buffers.size() &&
                  std::ranges::any_of(cut.uses, [&](const auto& unit) { return !unit[k].writes.empty(); });
         });
}

}  // namespace

Cursor::Cursor(const Work& work) : work_(&work), slots_(work.buffers.size()) {
  std::iota(slots_.begin(), slots_.end(), 0);
  for (const auto& step : work.steps) total_ += step.actions.size() * step.repeat;
  skip_empty_steps();
}

void Cursor::advance() {
  const Work::Step& step = work_->steps[step_];
  ++done_;
  if (++action_ < step.actions.size()) return;
  action_ = 0;
  for (const auto& [first, second] : step.swaps) std::swap(slots_[first], slots_[second]);
  ++repetition_;
  skip_empty_steps();
}

void Cursor::skip_empty_steps() {
  for (; !ended() && (repetition_ == work_->steps[step_].repeat || work_->steps[step_].actions.empty()); ++step_) {
    const Work::Step& step = work_->steps[step_];
    if ((step.repeat - std::exchange(repetition_, 0)) % 2 == 1) {
      for (const auto& [first, second] : step.swaps) std::swap(slots_[first], slots_[second]);
    }
    earlier_actions_ += step.actions.size();
  }
}

void Ledger::credit(const Device& device, std::uint64_t items, std::chrono::nanoseconds time) {
  auto entry = std::ranges::find_if(workers, [&](const auto& one) { return is_same_device(one.device, device); });
  if (entry == workers.end()) entry = workers.insert(entry, {device});
  entry->items += items;
  entry->device_time += time;
}

void Ledger::warn(std::span<const Warning> more) {
  for (const Warning& warning : more) {
    if (std::ranges::count(warnings, warning.kernel, &Warning::kernel) == 0) warnings.push_back(warning);
  }
}

Run::Run(const Work& job, std::span<const Cut> its_cuts, Crew& its_crew, const WorkCalls& its_calls, Splitting how)
    : work(job),
      cuts(its_cuts),
      crew(its_crew),
      calls(its_calls),
      splitting(how),
      cursor(job),
      host(job.buffers.begin(), job.buffers.end()),
      stale(job.buffers.size()) {}

void Run::show_progress(double actions_done) const {
  const std::uint64_t scale = cursor.total() < 100 ? 100 : 1;
  if (calls.progress)
    calls.progress(static_cast<std::uint64_t>(actions_done * static_cast<double>(scale)), cursor.total() * scale);
}

void Run::print(const std::string& text) const {
  if (calls.printed && !text.empty()) calls.printed(text);
}

void Run::supply(Worker& to, std::size_t slot, const RangeSet& needs) {
  Holding& own = to.holdings[slot];
  RangeSet missing = needs - own.valid;
  if (missing.empty()) return;
  const ByteRange all{0, work.buffers[slot].size};
  const bool cacheable = contents[slot] && host[slot].is_unchanged() && stale[slot].empty() && own.pane.holds(all);
  if (cacheable && own.valid.empty() && to.site->session.restore(own.pane.at(all), *contents[slot])) {
    own.valid = all;
    return;
  }

  // Whoever has passed on the least is asked first, so an input that all need spreads as a tree.
  auto others = crew.ready();
  std::erase_if(others, [&](const Worker* other) { return other == &to || other->holdings.empty(); });
  std::ranges::stable_sort(others, {}, [&](const Worker* other) { return other->holdings[slot].offers; });
  for (Worker* other : others) {
    Holding& theirs = other->holdings[slot];
    const RangeSet there = missing & theirs.valid;
    RangeSet taken = there & stale[slot];
    for (const ByteRange range : host[slot].with_content(there - taken)) {
      if (spreads && size_of(range) >= worth_spreading) taken += range;
    }
    for (const ByteRange range : taken) {
      const bool early = size_of(range) <= largest_early_offer && fetches.size() < most_early_offers;
      if (!early) finish_supplies();
      // Without those bytes the job cannot go on, so they are waited for as long as a kernel may take.
      const auto lifetime = stale[slot].empty()
                                ? std::chrono::seconds(10)
                                : std::chrono::ceil<std::chrono::seconds>(work.options.timeout) + ticket_lifetime;
      fetches.push_back({&to, other->site->session.ticket(to.site->session, lifetime), slot, range});
      other->list().offer(theirs.pane.at(range), fetches.back().ticket);
      theirs.offers += size_of(range);
      if (!early) finish_supplies();
    }
    missing = missing - taken;
  }
  // A pane starts as zeros.
  for (const ByteRange range : host[slot].with_content(missing)) {
    for_each_host_block(range, 1, [&](ByteRange block) { to.write(own.pane.at(block), host[slot].read(block)); });
  }
  own.valid += missing;
  if (cacheable && own.valid.bytes() == all.end) {
    to.list().keep(own.pane.at(all), *contents[slot],
                   is_only_read(cuts, work, slot) ? Afterwards::unchanged : Afterwards::may_change);
  }
}

void Run::finish_supplies() {
  for (const auto& [to, ticket, slot, range] : std::exchange(fetches, {})) {
    to->fetch(ticket, to->holdings[slot].pane.at(range));
    to->holdings[slot].valid += range;
  }
}

void Run::deliver_outputs() {
  for (std::size_t index = 0; calls.output && index < work.outputs.size(); ++index) {
    const std::size_t slot = cursor.slot_of(work.outputs[index]);
    for_each_host_block({0, work.buffers[slot].size}, work.buffers[slot].element_size, [&](ByteRange block) {
      show_progress(static_cast<double>(cursor.total()));
      calls.output(index, host[slot].read(block).bytes);
    });
  }
}

}  // namespace clpool::schedule
