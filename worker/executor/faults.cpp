#include "worker/executor/faults.hpp"

#include <algorithm>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_loans_per_list = 64;
constexpr int max_warnings_per_list = 1024;

std::string describe_on_image(const FaultRecord& fault) {
  const auto kind = static_cast<ImageFault>(static_cast<std::uint64_t>(fault.index) >> 32U);
  switch (kind) {
    case ImageFault::wrong_type:
      return "the function does not suit its channel type; use the f, i or ui form that does";
    case ImageFault::wrong_sampler:
      return "OpenCL does not define that sampler for those coordinates or that channel type";
    case ImageFault::not_finite:
      return "a coordinate is not finite";
    default:
      const char axis = kind == ImageFault::outside_x ? 'x' : kind == ImageFault::outside_y ? 'y' : 'z';
      return fmt::format("{} is {}, size {}", axis, static_cast<std::int32_t>(fault.index), fault.size);
  }
}

std::string describe(const FaultRecord& fault, const wire::CompiledProgram& program, const std::string& kernel,
                     bool windows) {
  // An unchecked kernel of the same session could have written anything here.
  if (fault.site >= static_cast<std::uint32_t>(program.sites_size()) ||
      fault.object >= static_cast<std::uint32_t>(program.objects_size())) {
    return fmt::format("{} went out of bounds", kernel);
  }
  const auto& site = program.sites(static_cast<int>(fault.site));
  const auto access = fmt::format("{} {} \"{}\" out of bounds at {}:{}", kernel, fault.is_write != 0 ? "wrote" : "read",
                                  program.objects(static_cast<int>(fault.object)), site.file(), site.line());
  if (site.image()) return fmt::format("{}: {}", access, describe_on_image(fault));
  const bool inside = fault.index >= 0 && static_cast<std::uint64_t>(fault.index) < fault.size;
  return fmt::format("{}: index {}, size {}{}", access, fault.index, fault.size,
                     !inside   ? ""
                     : windows ? "; the access is outside the partition of its piece of the grid, or misaligned"
                               : "; the access is misaligned, or reaches past the end");
}

}  // namespace

std::uint64_t dispatch_tag(std::uint32_t command, std::optional<std::uint32_t> recorded) {
  return std::uint64_t{command} << 32U | (recorded ? *recorded + 1 : 0);
}

std::uint32_t Faults::take_record(std::uint64_t size) {
  if (free_.empty() && records_.size() < area_.staging.faults.size()) {
    records_.push_back({buffers_.take(size)});
    free_.push_back(static_cast<std::uint32_t>(records_.size() - 1));
  }
  timeline_.wait_until([&] { return !free_.empty(); });
  const std::uint32_t index = free_.back();
  if (records_[index].buffer.size < size) records_[index] = {buffers_.take(size)};
  if (!records_[index].clean) buffers_.zero(records_[index].buffer, 0, sizeof(FaultRecord));
  records_[index].clean = false;
  free_.pop_back();
  return index;
}

const DeviceBuffer& Faults::record_for(const Loan& wanted, wire::Outcome& outcome) {
  const auto same = [&](const Loan& loan) {
    return loan.program == wanted.program && loan.kernel == wanted.kernel && loan.fails == wanted.fails &&
           loan.windows == wanted.windows;
  };
  if (const auto found = std::ranges::find_if(lent_, same); found != lent_.end()) return records_[found->record].buffer;
  if (lent_.size() == max_loans_per_list) collect(outcome);
  const std::uint32_t record = take_record(FaultRecord::spare_offset + wanted.program->compiled().spare_bytes());
  lent_.emplace_back(wanted).record = record;
  return records_[record].buffer;
}

void Faults::collect(wire::Outcome& outcome) {
  for (Loan& loan : std::exchange(lent_, {})) {
    const auto copy = std::as_writable_bytes(std::span(&area_.staging.faults.at(loan.record), 1));
    try {
      buffers_.read(records_[loan.record].buffer, Block{0, sizeof(FaultRecord)}, 0, copy);
    } catch (const Error& error) {
      give_up(area_, error.what());
    }
    timeline_.then([this, loan = std::move(loan), &outcome] { judge(loan, outcome); });
  }
}

void Faults::judge(const Loan& loan, wire::Outcome& outcome) {
  const FaultRecord& fault = area_.staging.faults.at(loan.record);
  free_.push_back(loan.record);
  records_[loan.record].clean = fault.claimed == 0;
  if (fault.claimed == 0) return;

  const auto command = static_cast<std::uint32_t>(fault.dispatch >> 32U);
  const auto recorded = static_cast<std::uint32_t>(fault.dispatch);
  const auto& kernel = loan.program->compiled().kernels(static_cast<int>(loan.kernel)).name();
  const bool cut = (fault.claimed & FaultRecord::cut_loops) != 0;
  const auto text =
      cut ? fmt::format("{} gave wrong results, as {}; use another device or driver", kernel, cut_loops_message)
          : describe(fault, loan.program->compiled(), kernel, loan.windows);
  if (!loan.fails && !cut) {
    if (outcome.warnings_size() == max_warnings_per_list) return;
    auto& warning = *outcome.add_warnings();
    warning.set_command(command);
    warning.set_kernel(kernel);
    warning.set_message(text);
  } else if (!outcome.has_failure() || outcome.failure().command() > command) {
    const auto place = recorded > 0 ? fmt::format("(replay): recorded command {}", recorded - 1) : "(dispatch)";
    to_wire({cut ? ErrorKind::device : ErrorKind::out_of_bounds, fmt::format("command {} {}: {}", command, place, text),
             command},
            *outcome.mutable_failure());
  }
}

}  // namespace clpool
