#include "worker/executor/faults.hpp"

#include <algorithm>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_loans = 128;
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

Faults::Record Faults::record_for(const Loan& wanted) {
  if (const auto found = std::ranges::find(lent_, wanted); found != lent_.end())
    return {ring_.memory(), first_lent_ + static_cast<std::uint32_t>(found - lent_.begin())};

  const std::uint64_t size = FaultRecord::spare_offset + wanted.program->compiled().spare_bytes();
  if (lent_.size() == max_loans || first_lent_ + lent_.size() == FaultRecord::per_buffer || ring_.size < size)
    collect();
  timeline_.wait_until([&] { return unjudged_ < FaultRecord::per_buffer; });
  if (ring_.size < size) {
    ring_ = buffers_.take(size);
    spoiled_ = true;
  }
  if (spoiled_) {
    // The queue keeps this behind the reads of the records that it clears.
    collect();
    spoiled_ = false;
    buffers_.zero(ring_, 0, FaultRecord::per_buffer * sizeof(FaultRecord));
  }
  ++unjudged_;
  lent_.push_back(wanted);
  return {ring_.memory(), first_lent_ + static_cast<std::uint32_t>(lent_.size()) - 1};
}

void Faults::collect() {
  if (lent_.empty()) return;
  const auto copies = std::span(area_.staging.faults).subspan(first_lent_, lent_.size());
  try {
    buffers_.read(ring_, Block{first_lent_ * sizeof(FaultRecord), copies.size_bytes()}, 0,
                  std::as_writable_bytes(copies));
  } catch (const Error& error) {
    give_up(area_, error.what());
  }
  first_lent_ = static_cast<std::uint32_t>((first_lent_ + lent_.size()) % FaultRecord::per_buffer);
  timeline_.then([this, copies, loans = std::exchange(lent_, {})] {
    for (std::size_t i = 0; i < loans.size(); ++i)
      if (copies[i].claimed != 0) judge(loans[i], copies[i]);
    unjudged_ -= static_cast<std::uint32_t>(loans.size());
  });
}

void Faults::judge(const Loan& loan, const FaultRecord& fault) {
  spoiled_ = true;
  wire::Outcome& outcome = *loan.outcome;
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
