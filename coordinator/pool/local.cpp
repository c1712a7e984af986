#include <clpool/pool.hpp>

#include "common/base/fail.hpp"
#include "common/base/fork.hpp"
#include "common/base/process.hpp"
#include "common/transport/descriptors.hpp"
#include "common/transport/frame.hpp"
#include "coordinator/model/source_state.hpp"
#include "coordinator/pool/pool_state.hpp"

namespace clpool {
namespace {

constexpr std::chrono::seconds time_to_start_daemon{90};

/// A pool of one node, whose key both processes hold and nobody stores.
std::shared_ptr<Membership> private_membership() {
  auto membership = Membership::in_memory(found_pool(NodeKey::generate(), "local"));
  // Nothing is ever dialled, but a daemon is a member that has an address.
  membership->set_addresses({"127.0.0.1:0"});
  return membership;
}

std::shared_ptr<Pool::State> start_private_pool(const std::vector<Source>& sources, wire::PrivateStart start,
                                                std::vector<std::string> environment) {
  // A forked child may use its parent's daemon, but must not kill it.
  const auto end_unless_inherited = [mark = ProcessMark()](Process* process) {
    if (!mark.is_inherited()) delete process;
  };
  const std::shared_ptr<Process> daemon(
      new Process(helper_program("clpoold"), {.arguments = {"--private"}, .environment = std::move(environment)}),
      end_unless_inherited);
  const auto membership = private_membership();
  *start.mutable_identity() = membership->identity();
  for (const auto& source : sources) *start.add_sources() = source.state().bundle;

  wire::Welcome welcome;
  try {
    const auto deadline = Clock::now() + time_to_start_daemon;
    send_message(daemon->channel(), start, deadline);
    receive_message(daemon->channel(), welcome, deadline);
  } catch (const Error&) {
    fail(ErrorKind::io, "the private clpoold did not start ({})", daemon->end());
  }
  if (welcome.has_refusal()) throw from_wire(welcome.refusal());
  // The daemon lives for as long as anything can still connect to it.
  const auto connect = [daemon](const Address&) { return connect_through(daemon->channel()); };
  return std::make_shared<Pool::State>(Pool::State{Peers(membership, connect)});
}

std::string oclgrind_driver() {
  for (const char* folder : {"/usr/lib/oclgrind", "/usr/local/lib", "/usr/lib64", "/usr/lib"}) {
    auto driver = fmt::format("{}/liboclgrind-rt-icd.so", folder);
    if (::access(driver.c_str(), R_OK) == 0) return driver;
  }
  fail(ErrorKind::no_device,
       "the reference interpreter, Oclgrind, is not installed; `sudo apt install oclgrind` adds it");
}

}  // namespace

Pool Pool::local(const std::vector<Source>& sources) { return Pool(start_private_pool(sources, {}, {})); }

Pool Pool::reference(const std::vector<Source>& sources) {
  const auto driver = oclgrind_driver();
  wire::PrivateStart start;
  start.add_devices("Oclgrind");
  // ocl-icd reads the first variable, and Khronos's loader the second. Oclgrind's own limits are far below a GPU's.
  return Pool(start_private_pool(
      sources, std::move(start),
      {"OCL_ICD_VENDORS=" + driver, "OCL_ICD_FILENAMES=" + driver, "OCLGRIND_GLOBAL_MEM_SIZE=4000000000",
       "OCLGRIND_LOCAL_MEM_SIZE=65536", "OCLGRIND_BUILD_OPTIONS=-w"}));
}

}  // namespace clpool
