#include "coordinator/client/sequencer.hpp"

#include <algorithm>

namespace clpool::client {

bool Sequencer::release(std::unique_ptr<Segment> segment) {
  bool signals = false;
  for (const auto& [event, signalled] : segment->event_changes) {
    signalled ? void(signalled_.insert(event)) : void(signalled_.erase(event));
    signals |= signalled;
  }
  ready.push_back(std::move(segment));
  return signals;
}

Sequencer::Held* Sequencer::next_to_go() {
  Held* next = nullptr;
  for (auto& [queue, held] : held_) {
    if (held.segments.empty() || !may_go(*held.segments.front())) continue;
    // A wait is a segment to itself. All that can pass do so first, before anything behind them can reset their event.
    if (held.segments.front()->waits_for != 0) return &held;
    if (next == nullptr) next = &held;
  }
  return next;
}

void Sequencer::release_held(Deadline now) {
  while (Held* held = next_to_go()) {
    release(std::move(held->segments.front()));
    held->segments.pop_front();
    held->since = now;
  }
  std::erase_if(held_, [](const auto& entry) { return entry.second.segments.empty(); });
}

void Sequencer::add(std::unique_ptr<Segment> segment, Deadline now) {
  if (!may_go(*segment) || held_.contains(segment->queue)) {
    Held& held = held_.try_emplace(segment->queue, Held{{}, now}).first->second;
    held.segments.push_back(std::move(segment));
  } else if (release(std::move(segment))) {
    release_held(now);
  }
}

void Sequencer::cancel(const Submission& submission, Deadline now) {
  const auto abandon_in = [&](Segments& segments) {
    for (auto& segment : segments) {
      if (segment->submission.get() == &submission) segment->abandon();
    }
  };
  abandon_in(ready);
  for (auto& [queue, held] : held_) abandon_in(held.segments);
  release_held(now);
}

Deadline Sequencer::Held::expiry(Deadline idle_since) const {
  constexpr std::chrono::hours endless{24 * 365 * 100};
  const auto patience = segments.front()->patience;
  return patience >= endless ? never : std::max(since, idle_since) + patience;
}

Deadline Sequencer::next_expiry(Deadline idle_since) const {
  Deadline next = never;
  for (const auto& [queue, held] : held_) next = std::min(next, held.expiry(idle_since));
  return next;
}

void Sequencer::expire(Deadline idle_since, Deadline now) {
  const auto first =
      std::ranges::min_element(held_, {}, [&](const auto& entry) { return entry.second.expiry(idle_since); });
  if (first == held_.end() || first->second.expiry(idle_since) > now) return;
  first->second.segments.front()->waits_for = 0;
  release_held(now);
}

Segments Sequencer::take_all() {
  Segments all = std::exchange(ready, {});
  for (auto& [queue, held] : std::exchange(held_, {})) std::ranges::move(held.segments, std::back_inserter(all));
  return all;
}

}  // namespace clpool::client
