#include "coordinator/cli/jobs/plan.hpp"

#include <algorithm>

namespace clpool::cli {
namespace {

void need_content(Plan::Slot& slot) { slot.needs_content |= !slot.overwritten; }

template <class Work>
void in_step(const std::string& place, Work work) {
  try {
    work();
  } catch (const Error& error) {
    throw at_action(place, error);
  }
}

}  // namespace

Plan::Plan(const BoundJob& job, const Station& station, const DispatchOptions& options, const Resident& resident)
    : job_(job), station_(station), options_(options) {
  for (const auto& buffer : job.buffers) {
    auto memory = resident ? resident(buffer) : RawBuffer();
    resident_.push_back(static_cast<bool>(memory));
    if (!memory) {
      memory = at_place(buffer.place, [&] { return session().raw_buffer(buffer.form.bytes(), {.name = buffer.name}); });
    }
    slot_of_.push_back(slots_.size());
    slots_.push_back({memory});
  }
  for (const auto& step : job.steps) {
    const auto swap = [&] {
      for (const auto& [first, second] : step.swaps) std::swap(slot_of_[first], slot_of_[second]);
    };
    auto& loop = loops_.emplace_back(Loop{{turn(step)}, step.repeat});
    swap();
    if (!step.swaps.empty() && step.repeat > 1) loop.turns.push_back(turn(step));
    if (step.repeat % 2 == 0) swap();
  }
}

bool Plan::uploads(std::size_t slot) const {
  return job_.buffers[slot].input && slots_[slot].needs_content && !resident_[slot];
}

std::vector<Plan::Operation> Plan::turn(const BoundJob::Step& step) {
  std::vector<Operation> operations;
  for (const auto& action : step.actions) {
    at_place(action.place, [&] {
      operations.push_back(
          {std::visit([this](const auto& what) { return this->prepare(what); }, action.what), action.place});
    });
  }
  return operations;
}

std::function<void(List&)> Plan::prepare(const BoundJob::Launch& launch) {
  Arguments arguments;
  for (const auto& argument : launch.arguments) {
    const auto* const buffer = std::get_if<std::size_t>(&argument);
    arguments.add(buffer != nullptr ? Value(named(*buffer).memory) : std::get<Value>(argument));
  }
  const auto& kernel = station_.kernels[launch.kernel];
  const auto effects = kernel.effects(launch.grid, arguments);
  const auto each_buffer = [&](auto use) {
    for (std::size_t i = 0; i < effects.size(); ++i) {
      const auto* const buffer = std::get_if<std::size_t>(&launch.arguments[i]);
      if (buffer != nullptr && (effects[i].may_write || kernel.signature().parameters[i].may_read)) {
        use(named(*buffer), effects[i]);
      }
    }
  };
  // Two parameters may share a buffer, so what any of them needs counts before what any of them overwrites.
  each_buffer([](Slot& slot, const Effect& effect) {
    if (effect.needs_old_bytes) need_content(slot);
  });
  each_buffer([](Slot& slot, const Effect& effect) {
    slot.written |= effect.may_write;
    slot.overwritten |= effect.may_write && !effect.needs_old_bytes;
  });
  return [this, &kernel, &launch, arguments = std::move(arguments)](List& list) {
    list.dispatch(kernel, launch.grid, arguments, options_);
  };
}

std::function<void(List&)> Plan::prepare(const BoundJob::Fill& fill) {
  return [&fill, to = write(fill.to)](List& list) { fill_elements(list, to, std::as_bytes(std::span(fill.element))); };
}

std::function<void(List&)> Plan::prepare(const BoundJob::Copy& copy) {
  const auto from = read(copy.from);
  return [from, to = write(copy.to)](List& list) { list.copy(from, to); };
}

RawBuffer Plan::read(const BoundJob::Range& range) {
  auto& slot = named(range.buffer);
  need_content(slot);
  return slot.memory.bytes(range.offset, range.size);
}

RawBuffer Plan::write(const BoundJob::Range& range) {
  auto& slot = named(range.buffer);
  slot.written = true;
  slot.overwritten |= range.size == slot.memory.size_bytes();
  need_content(slot);
  return slot.memory.bytes(range.offset, range.size);
}

void Plan::add_steps(List& list) {
  const auto add = [&](const std::vector<Operation>& operations, List& to) {
    for (const auto& operation : operations) {
      if (&to == &list) places_[list.size()] = operation.place;
      in_step(operation.place, [&] { operation.add(to); });
    }
  };
  for (const auto& [turns, repeat] : loops_) {
    auto left = repeat;
    if (const auto times = repeat / turns.size(); times > 1) {
      auto& recording = recordings_.emplace_back(session().recording());
      auto& body = recording.begin();
      for (const auto& operations : turns) add(operations, body);
      const auto& place = places_[list.size()] = turns.front().front().place;
      in_step(place, [&] {
        recording.end();
        list.replay(recording, {}, times);
      });
      left = repeat % turns.size();
    }
    for (std::uint64_t i = 0; i < left; ++i) add(turns[i % turns.size()], list);
  }
  places_[list.size()] = "";
}

Error Plan::placed(const Error& error) const {
  const auto after = error.command() ? places_.upper_bound(*error.command()) : places_.begin();
  return at_action(after == places_.begin() ? "" : std::prev(after)->second, error);
}

}  // namespace clpool::cli
