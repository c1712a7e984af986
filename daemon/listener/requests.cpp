#include "daemon/listener/requests.hpp"

#include "common/base/fail.hpp"
#include "common/base/release.hpp"
#include "common/identity/record.hpp"
#include "daemon/monitoring/audit.hpp"
#include "worker/allowlist/emulated_doubles.hpp"
#include "worker/conformance/gate.hpp"

namespace clpool {
namespace {

constexpr int max_described_kernels = 1024;

void describe_device(const Worker& worker, const Peer& caller, const wire::Describe& request,
                     const wire::Device& device, wire::Description::Offer& offer) {
  *offer.mutable_device() = device;
  offer.set_memory_limit(
      static_cast<std::uint64_t>(static_cast<double>(device.memory()) * worker.sessions.limits().memory_share));
  try {
    if (auto reason = worker.sessions.refusal()) throw std::move(*reason);
    require_admitted(device);
    const auto allowed = worker.allowlist.current();
    for (const auto& kernel : request.kernels()) {
      if (kernel.digest().empty() && !allowed->owner_has(kernel.kernel()))
        offer.add_published(static_cast<std::uint32_t>(offer.digests_size()));
      offer.add_digests(worker.allowlist.resolve(kernel, device)->digest);
    }
  } catch (const Error& error) {
    // A job that this refuses never comes to open a session.
    if (!request.kernels().empty()) audit_error("refused", {caller.name, caller.key}, error);
    to_wire(error, *offer.mutable_refusal());
  }
}

void describe_worker(const Worker& worker, const Peer& caller, const wire::Describe& request,
                     wire::Description& description) {
  if (request.kernels_size() > max_described_kernels) {
    fail(ErrorKind::limit, "a job of {} kernels is over the limit of {}", request.kernels_size(),
         max_described_kernels);
  }
  for (const auto& device : worker.devices) {
    describe_device(worker, caller, request, request.emulate_f64() ? with_emulated_doubles(device) : device,
                    *description.add_offers());
  }
  description.set_clock_ms(milliseconds_now());
  description.set_lending(worker.sessions.lending());
  for (const auto& fingerprint : request.fingerprints())
    description.add_cached(worker.sessions.may_have_cached(caller.key, fingerprint));
  for (const auto& session : worker.sessions.sessions()) {
    auto& job = *description.add_jobs();
    job.set_user(session.peer_name);
    job.set_device(session.device);
    job.set_memory(session.memory);
    job.set_busy(session.busy);
  }
}

}  // namespace

void answer_request(const Worker& worker, const Peer& caller, const wire::Hello& hello, wire::Welcome& welcome) {
  switch (hello.purpose_case()) {
    case wire::Hello::kDescribe:
      return describe_worker(worker, caller, hello.describe(), *welcome.mutable_description());
    case wire::Hello::kListKernels:
      *welcome.mutable_kernels() = worker.allowlist.list(worker.devices);
      return;
    default:
      fail(ErrorKind::protocol, "clpool {} does not know that request", own_release());
  }
}

}  // namespace clpool
