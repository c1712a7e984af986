#include "coordinator/schedule/whole/plan.hpp"

#include <algorithm>

namespace clpool::schedule {
namespace {

void need_content(Plan::Slot& slot) { slot.needs_content |= !slot.overwritten; }

}  // namespace

Plan::Plan(const Work& work, const Worksite& site, std::span<const RawBuffer> loaded) : work_(work), site_(site) {
  for (const auto& buffer : work.buffers) {
    const std::size_t index = slot_of_.emplace_back(slots_.size());
    if (index < loaded.size() && loaded[index]) {
      slots_.push_back({.memory = loaded[index], .loaded = true});
    } else {
      slots_.push_back({allocate(session(), buffer)});
    }
  }
  for (const auto& step : work.steps) {
    if (step.repeat == 0) continue;
    const auto swap = [&] {
      for (const auto& [first, second] : step.swaps) std::swap(slot_of_.at(first), slot_of_.at(second));
    };
    Loop loop{{turn(step)}, step.repeat};
    swap();
    if (!step.swaps.empty() && step.repeat > 1) loop.turns.push_back(turn(step));
    if (step.repeat % 2 == 0) swap();
    if (!step.actions.empty()) loops_.push_back(std::move(loop));
  }
}

bool Plan::uploads(std::size_t slot) const {
  return work_.buffers.at(slot).content && slots_[slot].needs_content && !slots_[slot].loaded;
}

std::vector<Plan::Operation> Plan::turn(const Work::Step& step) {
  std::vector<Operation> operations;
  for (const auto& action : step.actions) {
    in_action(action.place, [&] {
      operations.push_back(
          {std::visit([this](const auto& what) { return this->prepare(what); }, action.what), action.place});
    });
  }
  return operations;
}

Value Plan::argument_for(std::size_t buffer) {
  const auto& image = work_.buffers.at(slot_of_.at(buffer)).image;
  if (image && image->type == ImageType::image1d_buffer) return Image::on_buffer(named(buffer).memory, image->format);
  return named(buffer).memory;
}

std::function<void(List&)> Plan::prepare(const Work::Launch& launch) {
  Arguments arguments;
  for (const auto& argument : launch.arguments) {
    const auto* const buffer = std::get_if<std::size_t>(&argument);
    arguments.add(buffer != nullptr ? argument_for(*buffer) : std::get<Value>(argument));
  }
  const auto& kernel = site_.kernels.at(launch.kernel);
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
    list.dispatch(kernel, launch.grid, arguments, work_.options);
  };
}

std::function<void(List&)> Plan::prepare(const Work::Fill& fill) {
  return [&fill, to = write(fill.to)](List& list) { fill_elements(list, to, std::as_bytes(std::span(fill.element))); };
}

std::function<void(List&)> Plan::prepare(const Work::Copy& copy) {
  const auto from = read(copy.from);
  return [from, to = write(copy.to)](List& list) { list.copy(from, to); };
}

RawBuffer Plan::read(const Work::Range& range) {
  auto& slot = named(range.buffer);
  need_content(slot);
  return slot.memory.bytes(range.offset, range.size);
}

RawBuffer Plan::write(const Work::Range& range) {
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
      in_action(operation.place, [&] { operation.add(to); });
    }
  };
  for (const auto& [turns, repeat] : loops_) {
    auto left = repeat;
    if (const auto times = repeat / turns.size(); times > 1) {
      auto& recording = recordings_.emplace_back(session().recording());
      auto& body = recording.begin();
      for (const auto& operations : turns) add(operations, body);
      const auto& place = places_[list.size()] = turns.front().front().place;
      in_action(place, [&] {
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

}  // namespace clpool::schedule
