#include "coordinator/cli/trace/command_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/validation/dispatch_rules.hpp"
#include "common/validation/ranges.hpp"

namespace clpool::cli {
namespace {

constexpr std::size_t max_remembered_reasons = 1024;

}  // namespace

std::string few_names(std::span<const std::string> names) {
  constexpr std::size_t max_shown = 4;
  std::vector<std::string_view> shown;
  for (const std::string& name : names) {
    if (std::ranges::contains(shown, name)) continue;
    shown.emplace_back(shown.size() < max_shown ? std::string_view(name) : "...");
    if (shown.size() > max_shown) break;
  }
  return fmt::format("{}", fmt::join(shown, ", "));
}

void CommandNames::follow(const wire::Command& command) {
  if (command.has_record()) recordings_[command.record().recording()] = command.record();
  if (command.has_forget()) {
    programs_.erase(command.forget().id());
    recordings_.erase(command.forget().id());
  }
}

const wire::Kernel* CommandNames::kernel_of(const wire::Dispatch& dispatch) const {
  const auto program = programs_.find(dispatch.program());
  if (program == programs_.end() || std::cmp_greater_equal(dispatch.kernel(), program->second.size())) return nullptr;
  return &program->second[static_cast<int>(dispatch.kernel())];
}

const wire::RecordList* CommandNames::recording_of(const wire::Command& command) const {
  const auto found = command.has_replay() ? recordings_.find(command.replay().recording()) : recordings_.end();
  return found != recordings_.end() ? &found->second : nullptr;
}

std::string CommandNames::name_of(const wire::Command& command) const {
  std::vector<std::string> kernels;
  const auto add = [&](const wire::Command& each) {
    if (const auto* kernel = each.has_dispatch() ? kernel_of(each.dispatch()) : nullptr)
      kernels.push_back(kernel->name());
  };
  add(command);
  if (const auto* recording = recording_of(command)) std::ranges::for_each(recording->commands(), add);
  // No kernel's name has brackets.
  return kernels.empty() ? fmt::format("[{}]", wire::command_name(command)) : few_names(kernels);
}

const std::string& CommandNames::reason_for_checks(const wire::Dispatch& dispatch, const wire::Kernel& kernel) {
  if (reasons_.size() >= max_remembered_reasons) reasons_.clear();
  const auto [reason, is_new] = reasons_.try_emplace(dispatch.SerializeAsString());
  if (is_new) {
    GridShape grid = grid_of(dispatch, kernel);
    if (grid.group == Size3{}) grid.group = choose_group(grid, kernel, device_);
    std::vector<BoundArgument> arguments;
    bind_arguments(dispatch, arguments);
    reason->second = why_checked(kernel, grid, piece_of(dispatch, grid), arguments);
  }
  return reason->second;
}

std::vector<CommandNames::Launch> CommandNames::launches_of(const wire::Command& command) {
  std::vector<Launch> launches;
  const auto add = [&](const wire::Dispatch& dispatch, std::uint64_t times) {
    if (const auto* kernel = kernel_of(dispatch))
      launches.push_back({kernel->name(), times, reason_for_checks(dispatch, *kernel)});
  };
  if (command.has_dispatch()) add(command.dispatch(), 1);
  if (const auto* recording = recording_of(command)) {
    const auto changed = changed_dispatches(*recording, command.replay());
    auto change = changed.begin();
    for (std::uint32_t index = 0; const auto& recorded : recording->commands()) {
      const bool is_changed = change != changed.end() && change->first == index;
      if (recorded.has_dispatch()) add(is_changed ? (change++)->second : recorded.dispatch(), command.replay().times());
      ++index;
    }
  }
  return launches;
}

}  // namespace clpool::cli
