#include "coordinator/pool/placement.hpp"

#include <strings.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/state/device_choice.hpp"
#include "coordinator/model/from_wire.hpp"
#include "coordinator/model/source_state.hpp"

namespace clpool {
namespace {

using Offer = wire::Description::Offer;

struct Candidate {
  const MemberAnswer* worker;
  const Offer* offer;
  Device rated;

  /// The lowest is best: with room now, the soonest to finish at a guess, and with much free memory.
  auto order(std::uint64_t memory_needed) const {
    const auto& device = offer->device();
    std::uint64_t free = device.memory();
    int running = 0;
    int open = 0;
    for (const auto& job : worker->answer.welcome.description().jobs()) {
      if (job.device() != device.index()) continue;
      free -= std::min(free, job.memory());
      running += job.busy() ? 1 : 0;
      ++open;
    }
    // How much a kernel computes is not known beforehand, but people send it away because that is a lot.
    const double operations = 1e9 + 1000 * static_cast<double>(memory_needed);
    const auto to_move = static_cast<double>(memory_needed - std::min(memory_needed, rated.cached_bytes));
    const double seconds = (running + 1) * operations / rated.speed + to_move / rated.link_speed;
    // Speeds that are much the same are no reason to leave the data, or to pile jobs on one worker.
    const auto speed_class = std::lround(2 * std::log2(seconds));
    return std::tuple(free < memory_needed, speed_class, running, ~rated.cached_bytes, ~free, open, seconds);
  }
};

[[noreturn]] void fail_placement(const std::vector<Error>& reasons) {
  if (reasons.empty()) {
    fail(ErrorKind::no_device,
         "the pool has no worker; run clpoold on a node with the worker role, or use this machine with --on local");
  }
  std::set<ErrorKind> kinds;
  std::string lines;
  for (const auto& reason : reasons) {
    // A worker that is off has no opinion on the job.
    if (reason.kind() != ErrorKind::unreachable) kinds.insert(reason.kind());
    lines += fmt::format("\n  {}", reason.what());
  }
  if (kinds.empty()) fail(ErrorKind::unreachable, "no worker can be reached:{}", lines);
  if (reasons.size() == 1) throw Error(reasons.front());
  fail(kinds.size() == 1 ? *kinds.begin() : ErrorKind::no_device, "no device can run the job:{}", lines);
}

bool is_published(const Offer& offer, int kernel) {
  return std::count(offer.published().begin(), offer.published().end(), static_cast<std::uint32_t>(kernel)) > 0;
}

/// A name means what an owner has allowed, wherever else an author's kernel has it.
void drop_published_namesakes(const wire::Describe& request, std::vector<Candidate>& candidates) {
  for (int i = 0; i < request.kernels_size(); ++i) {
    const auto owned = std::ranges::find_if(candidates, [&](const auto& one) { return !is_published(*one.offer, i); });
    if (owned == candidates.end()) continue;
    const auto& digest = owned->offer->digests(i);
    std::erase_if(candidates,
                  [&](const auto& one) { return is_published(*one.offer, i) && one.offer->digests(i) != digest; });
  }
}

void require_same_kernels(const wire::Describe& request, const std::vector<Candidate>& candidates) {
  const auto& first = candidates.front();
  for (const auto& other : candidates) {
    for (int i = 0; i < request.kernels_size(); ++i) {
      if (other.offer->digests(i) == first.offer->digests(i)) continue;
      fail(ErrorKind::ambiguous,
           "\"{}\" names two different kernels:\n  {} on {}\n  {} on {}\nname the file (FILE.cl:NAME), or the worker "
           "(--on NODE)",
           printable(request.kernels(i).kernel()), printable(first.offer->digests(i)), first.worker->member.name,
           printable(other.offer->digests(i)), other.worker->member.name);
    }
  }
}

std::string device_list(const wire::Description& description) {
  std::string lines;
  for (const auto& offer : description.offers()) {
    lines +=
        fmt::format("{}{} ({})", lines.empty() ? "" : ", ", offer.device().index(), printable(offer.device().name()));
  }
  return lines;
}

}  // namespace

Placement::Placement(const Needs& needs)
    : memory_(needs.memory), strict_floats_(needs.strict_floats), divisible_(needs.divisible) {
  const auto colon = needs.on.find(':');
  node_ = needs.on.substr(0, colon);
  if (colon != std::string::npos) device_ = needs.on.substr(colon + 1);

  auto& request = *hello_.mutable_describe();
  request.set_emulate_f64(needs.f64 == F64::emulate);
  std::set<std::pair<std::string, std::string>> seen;
  for (const auto& kernel : needs.kernels) {
    if (!seen.emplace(kernel.name, kernel.source ? kernel.source->digest() : "").second) continue;
    auto& wanted = *request.add_kernels();
    wanted.set_kernel(kernel.name);
    if (!kernel.source) continue;
    wanted.set_digest(kernel.source->digest());
    wanted.set_allow_hint(kernel.source->state().allow_hint);
  }
  if (hello_.ByteSizeLong() > max_hello_bytes / 2) {
    fail(ErrorKind::limit, "the names of the job's {} kernels are over the limit of {}", request.kernels_size(),
         format_bytes(max_hello_bytes / 2));
  }
  constexpr std::size_t max_asked_contents = 256;
  for (const auto& content : needs.contents) {
    if (content.size() < min_cached_bytes || content_sizes_.size() == max_asked_contents) continue;
    request.add_fingerprints(content.fingerprint());
    content_sizes_.push_back(content.size());
  }
}

std::uint64_t Placement::cached_bytes(const wire::Description& description) const {
  std::uint64_t bytes = 0;
  for (int i = 0; i < std::min<std::int64_t>(description.cached_size(), std::ssize(content_sizes_)); ++i)
    bytes += description.cached(i) ? content_sizes_[static_cast<std::size_t>(i)] : 0;
  return bytes;
}

bool Placement::is_for(const Member& member) const {
  return node_.empty() || ::strcasecmp(node_.c_str(), member.name.c_str()) == 0;
}

bool Placement::is_chosen(const Offer& offer) const {
  return device_fits(offer.device(), offer.device().index(), device_);
}

std::optional<Error> Placement::objection(const Offer& offer) const {
  // Such a worker's refusal would only tell the user to ask for emulation.
  if (hello_.describe().emulate_f64() && !offer.device().emulates_f64())
    return Error(ErrorKind::unsupported, "its release of clpool cannot emulate doubles");
  if (offer.has_refusal()) return from_wire(offer.refusal());
  if (offer.digests_size() != hello_.describe().kernels_size()) {
    return Error(ErrorKind::protocol, "its answer leaves out a kernel");
  }
  if (memory_ > offer.memory_limit() && !divisible_) {
    return Error(ErrorKind::out_of_memory, fmt::format("the job needs {} of memory, and a member may use {} there",
                                                       format_bytes(memory_), format_bytes(offer.memory_limit())));
  }
  if (strict_floats_ && !offer.device().strict_floats())
    return Error(ErrorKind::unsupported, "it has no strict floats");
  return {};
}

bool Placement::has_fit(const wire::Description& description) const {
  return std::ranges::any_of(description.offers(), [&](const Offer& one) { return is_chosen(one) && !objection(one); });
}

std::vector<Device> Placement::rank(std::span<const MemberAnswer> answers, const Speeds& speeds) const {
  std::vector<Candidate> candidates;
  std::vector<Error> reasons;
  for (const auto& worker : answers) {
    const auto& name = worker.member.name;
    const auto& description = worker.answer.welcome.description();
    if (!is_for(worker.member)) continue;
    if (worker.answer.error) {
      reasons.push_back(worker.answer.error->within(name));
    } else if (description.offers().empty()) {
      reasons.emplace_back(ErrorKind::no_device,
                           name + ": it serves no OpenCL device; `clinfo` there shows its drivers");
    } else if (std::ranges::none_of(description.offers(), [&](const Offer& offer) { return is_chosen(offer); })) {
      reasons.emplace_back(ErrorKind::no_device, fmt::format("{}: no device fits \"{}\"; it has {}", name,
                                                             printable(device_), device_list(description)));
    }
    for (const auto& offer : description.offers()) {
      if (worker.answer.error || !is_chosen(offer)) continue;
      const auto problem = objection(offer);
      if (!problem) {
        Device& device = candidates.emplace_back(Candidate{&worker, &offer, from_wire(offer.device(), name)}).rated;
        device.memory_limit = offer.memory_limit();
        device.cached_bytes = cached_bytes(description);
        speeds.rate(device, offer.device().clock_mhz());
        continue;
      }
      reasons.push_back(
          problem->within(fmt::format("{}:{} ({})", name, offer.device().index(), printable(offer.device().name()))));
      if (problem->kind() == ErrorKind::ambiguous && !is_published(offer, offer.digests_size()))
        throw Error(reasons.back());
    }
  }
  if (candidates.empty()) fail_placement(reasons);
  drop_published_namesakes(hello_.describe(), candidates);
  require_same_kernels(hello_.describe(), candidates);

  std::ranges::stable_sort(candidates, {}, [&](const Candidate& candidate) { return candidate.order(memory_); });
  // Under strict floats, a device without doubles refuses a kernel that computes with a constant such as 0.5.
  if (strict_floats_) std::ranges::stable_partition(candidates, [](const Candidate& one) { return one.rated.fp64; });
  std::vector<Device> devices;
  devices.reserve(candidates.size());
  for (auto& candidate : candidates) devices.push_back(std::move(candidate.rated));
  return devices;
}

}  // namespace clpool
