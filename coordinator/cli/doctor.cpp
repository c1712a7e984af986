// `clpool doctor`.

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "common/base/fail.hpp"
#include "common/base/release.hpp"
#include "common/base/text.hpp"
#include "common/identity/peers.hpp"
#include "common/state/config.hpp"
#include "common/state/owner_address.hpp"
#include "common/state/service_home.hpp"
#include "coordinator/cli/commands.hpp"
#include "coordinator/cli/owner_client.hpp"

namespace clpool::cli {
namespace {

constexpr std::int64_t tolerated_skew_ms = 30'000;
/// Short, as it blurs the comparison of clocks.
constexpr std::chrono::seconds time_to_describe{10};
constexpr std::string_view as_its_owner = "there, with sudo if it is the service, run";

std::string_view restart_remedy() {
  return acts_for_service() ? "run `sudo systemctl restart clpool`" : "restart clpoold";
}

/// Prints each finding as it is made.
class Findings {
 public:
  static void ok(std::string_view what) { fmt::print("ok       {}\n", printable(what)); }
  static void warning(std::string_view what, std::string_view remedy) { print("warning", what, remedy); }
  void problem(std::string_view what, std::string_view remedy) {
    ++problems_;
    print("problem", what, remedy);
  }
  /// An Error in `check` is a problem, and ends only that check. Its message has the remedy.
  void attempt(const std::function<void()>& check) {
    try {
      check();
    } catch (const Error& error) {
      // One mistake in the config may end several checks.
      if (std::exchange(last_error_, error.what()) != error.what())
        problem(error.what(), fmt::format("correct that, and run {} again", own_command("doctor")));
    }
  }
  int problems() const { return problems_; }

 private:
  static void print(std::string_view grade, std::string_view what, std::string_view remedy) {
    // Further lines are indented, so that a peer's text cannot pass for a finding.
    std::istringstream lines{std::string(what)};
    for (std::string line; std::getline(lines, line); grade = "") fmt::print("{:9}{}\n", grade, printable(line));
    fmt::print("{:9}remedy: {}\n", "", printable(remedy));
  }

  int problems_ = 0;
  std::string last_error_;
};

/// `enter_home` has made this process the daemon's user.
std::string permission_remedy(const std::string& file) {
  constexpr mode_t read_and_write = S_IRGRP | S_IWGRP;
  struct stat status{};
  const bool has_group =
      ::stat(file.c_str(), &status) == 0 && status.st_gid != 0 && (status.st_mode & read_and_write) == read_and_write;
  const group* owners = has_group ? ::getgrgid(status.st_gid) : nullptr;
  const passwd* user = ::getpwuid(::geteuid());
  auto join = fmt::format("run `sudo usermod -aG {} {}`, log in again, and restart clpoold",
                          owners != nullptr ? owners->gr_name : "render", user != nullptr ? user->pw_name : "USER");
  if (owners != nullptr) return join;
  return fmt::format("run `sudo chgrp render {0} && sudo chmod g+rw {0}`, or have a udev rule do so; then {1}",
                     shell_word(file), join);
}

/// Mesa's rusticl offers only the devices of the drivers that a variable names.
void check_rusticl(Findings& findings, const wire::Examination& seen, bool has_gpu) {
  if (!seen.rusticl_is_empty()) return;
  const auto what = fmt::format("Mesa's rusticl is installed and shows no device, as clpoold's RUSTICL_ENABLE {}",
                                seen.rusticl_enable().empty() ? "is not set" : "is \"" + seen.rusticl_enable() + '"');
  const auto remedy =
      fmt::format("set RUSTICL_ENABLE=radeonsi for an AMD GPU, iris for Intel's, or llvmpipe for the CPU, {}, and {}",
                  acts_for_service() ? "as an Environment= line under [Service] in `sudo systemctl edit clpool`"
                                     : "where clpoold and clpool are started",
                  restart_remedy());
  if (has_gpu) {
    Findings::ok(fmt::format("{}; to serve a further device, {}", what, remedy));
  } else if (seen.devices().empty() && !seen.has_why_no_devices()) {
    findings.problem(what, remedy);
  } else {
    Findings::warning(what, remedy);
  }
}

void check_drivers(Findings& findings, const wire::Examination& seen, const Config& config) {
  const bool has_gpu = std::ranges::count(seen.devices(), wire::Device::GPU, &wire::Device::kind) > 0;
  for (const auto& file : seen.closed_gpu_files()) {
    const auto what = fmt::format("clpoold has no permission to use the device {}", file);
    // NVIDIA's driver works without the files in /dev/dri.
    has_gpu ? Findings::warning(what, permission_remedy(file)) : findings.problem(what, permission_remedy(file));
  }
  check_rusticl(findings, seen, has_gpu);
  // A closed file explains better why the config's GPU is missing.
  if (seen.has_why_no_devices() && seen.closed_gpu_files().empty()) throw from_wire(seen.why_no_devices());
  const auto* remedy =
      "install the GPU's OpenCL driver (nvidia-opencl-icd, intel-opencl-icd, or for AMD ROCm or mesa-opencl-icd), or "
      "pocl-opencl-icd for the CPU; check it with `clinfo`, and restart clpoold";
  if (seen.devices().empty()) {
    if (seen.closed_gpu_files().empty()) findings.problem("no OpenCL driver offers a device", remedy);
  } else if (!has_gpu && !seen.open_gpu_files().empty() && config.devices == Config().devices) {
    Findings::warning(fmt::format("{} exists, but no OpenCL driver offers a GPU", seen.open_gpu_files(0)), remedy);
  }
}

void check_conformance(Findings& findings, const wire::Examination& seen) {
  for (const auto& device : seen.devices()) {
    const auto name = fmt::format("device {}, {} (driver {})", device.index(), device.name(), device.driver_version());
    const auto* remedy = "update the driver or try another, and restart clpoold";
    if (device.withheld()) {
      findings.problem(name + ": " + device.problem(), remedy);
    } else if (!device.problem().empty()) {
      Findings::warning(name + ": " + device.problem(), remedy);
    } else {
      Findings::ok(name + " has passed the conformance suite");
    }
  }
}

void check_machine(Findings& findings, const Config& config) {
  wire::OwnerRequest request;
  request.set_examine(true);
  const auto seen = ask_own_node(request).examination();
  if (seen.release() != own_release()) {
    findings.problem(fmt::format("clpoold is version {}, and this command version {}", seen.release(), own_release()),
                     restart_remedy());
  }
  if (!config.devices.empty()) check_drivers(findings, seen, config);
  check_conformance(findings, seen);
  if (seen.sandbox_gaps().empty()) {
    Findings::ok("the sandbox has Landlock and seccomp");
  } else {
    Findings::warning(seen.sandbox_gaps(),
                      "boot Linux 5.19 or later, with landlock in lsm= and CONFIG_SECCOMP_FILTER; a container must let "
                      "those calls through");
  }
}

bool allows_nothing(const wire::KernelListing& listing) {
  return listing.entries().empty() && !listing.accepts_authors();
}

void check_own_allowlist(Findings& findings) {
  wire::OwnerRequest request;
  request.mutable_list_kernels();
  const auto listing = ask_own_node(request).kernels();
  if (!listing.damage().empty()) {
    findings.problem(listing.damage(), "allow the kernels again");
  } else if (allows_nothing(listing)) {
    findings.problem("the allowlist is empty, so this node runs no kernel",
                     fmt::format("run {} or {}", own_command("allow --builtin"), own_command("allow FILE.cl")));
  } else {
    Findings::ok(fmt::format("kernels on the allowlist: {}{}", listing.entries_size(),
                             listing.accepts_authors() ? ", and what authors publish" : ""));
  }
}

void check_own_daemon(Findings& findings, const Home& home, const Member& self) {
  if (!connect_to_daemon(home)) {
    findings.problem("clpoold is not running, so this node's port is closed",
                     acts_for_service() ? "run `sudo systemctl start clpool`" : "start `clpoold`");
  } else if (all_loopback(Address{"::"}.reachable())) {
    Findings::warning("this machine has no network address, so no other can reach it", "connect it to the LAN");
  } else if (all_loopback(self.addresses)) {
    Findings::warning("clpoold listens on loopback alone, so its port is closed to other machines",
                      fmt::format("set listen = \"{}\" in the config, and {}", Config().listen, restart_remedy()));
  }
}

void check_clock(Findings& findings, const std::string& name, std::int64_t ahead_ms) {
  if (std::abs(ahead_ms) <= tolerated_skew_ms) return;
  findings.problem(fmt::format("the clock of {} is about {} s {} this machine's, and the skew misdates links and logs",
                               name, std::abs(ahead_ms) / 1000, ahead_ms > 0 ? "ahead of" : "behind"),
                   "run `sudo timedatectl set-ntp true` on both");
}

void check_worker(Findings& findings, const Member& worker, const Answer& answer) {
  if (!answer.error) {
    Findings::ok(fmt::format("{} answers at {}", worker.name, answer.address));
    const auto& description = answer.welcome.description();
    check_clock(findings, worker.name, std::max<std::int64_t>(description.clock_ms(), 0) - serial_after(0));
    if (description.lending() != wire::LENDING)
      Findings::warning(fmt::format("{} is paused or draining", worker.name),
                        fmt::format("{} `clpool resume`", as_its_owner));
    return;
  }
  const auto what = fmt::format("{}: {}", worker.name, answer.error->what());
  if (answer.error->kind() == ErrorKind::version_mismatch) {
    findings.problem(what, "install the same release on both, and restart clpoold");
  } else if (answer.address.empty()) {
    findings.problem(what,
                     fmt::format("check that it is on and runs clpoold, and open TCP port {0} in its firewall "
                                 "(`sudo ufw allow {0}/tcp`)",
                                 worker.addresses.empty() ? default_port : Address::parse(worker.addresses[0]).port));
  } else {
    findings.problem(what, fmt::format("{} `clpool doctor`", as_its_owner));
  }
}

void check_pool(Findings& findings, const Peers& peers, bool skip_self) {
  peers.sync_all(Kernels::ignore);
  const auto self = peers.membership().self();
  const auto roster = peers.membership().roster();
  auto calls = peers.daemons();
  std::erase_if(calls, [&](const Call& call) {
    const auto* member = roster->find(call.key);
    return member == nullptr || !member->roles.serves() || (skip_self && call.key == self.key);
  });
  for (auto& call : calls) call.hello.mutable_describe();
  std::vector<Call> listings;
  for (const auto& answer : peers.call(calls, {.to_answer = time_to_describe})) {
    check_worker(findings, *roster->find(answer.key), answer);
    if (answer.key != self.key && !answer.welcome.description().offers().empty())
      listings.emplace_back(Call{answer.key, {answer.address}}).hello.mutable_list_kernels();
  }
  for (const auto& answer : peers.call(listings, {})) {
    if (answer.error || !allows_nothing(answer.welcome.kernels())) continue;
    findings.problem(fmt::format("the allowlist of {} is empty", roster->find(answer.key)->name),
                     fmt::format("{} `clpool allow --builtin` or `clpool allow FILE.cl`", as_its_owner));
  }
}

void check_node(Findings& findings, const Home& home, const Config& config) {
  std::shared_ptr<Membership> membership;
  try {
    membership = Membership::open(home);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::no_pool) throw;
    Findings::warning("this node is in no pool, so its jobs run on this machine",
                      fmt::format("run {} or {}", own_command("init"), own_command("join")));
    return check_machine(findings, config);
  }
  const auto self = membership->self();
  Findings::ok(fmt::format("this node is {}, with the role {}", self.name, self.roles.text()));
  if (self.roles.serves()) {
    findings.attempt([&] { check_machine(findings, config); });
    if (!config.devices.empty()) findings.attempt([&] { check_own_allowlist(findings); });
    check_own_daemon(findings, home, self);
  }
  check_pool(findings, Peers(membership), !connect_to_daemon(home));
}

void run_doctor() {
  Findings findings;
  const auto home = enter_home();
  findings.attempt([&] { check_node(findings, home, Config::read(home.config)); });
  std::fflush(stdout);
  note_missing_sudo();
  if (findings.problems() > 0) fail(ErrorKind::bad_input, "problems found: {}", findings.problems());
}

}  // namespace

void add_doctor(Command& root) {
  root.add("doctor", "Find what keeps this node or its pool from running jobs, and say how to mend it")
      .action(run_doctor);
}

}  // namespace clpool::cli
