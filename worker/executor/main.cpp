// clpool-executor: the only process that loads an OpenCL driver. clpoold starts it.
//   --list         describes the devices on its channel
//   --serve ID     runs the lists in the shared area on that device

#include <sys/eventfd.h>
#include <sys/mman.h>

#include <algorithm>
#include <iostream>
#include <thread>

#include "common/base/process.hpp"
#include "common/transport/frame.hpp"
#include "proto/owner.pb.h"
#include "worker/executor/cpu_drivers.hpp"
#include "worker/executor/pinning.hpp"
#include "worker/executor/printed.hpp"
#include "worker/executor/runner.hpp"
#include "worker/sandbox/driver_cache.hpp"
#include "worker/sandbox/sandbox.hpp"

namespace clpool {
namespace {

void list_devices() {
  wire::DeviceList list;
  for (const auto& device : discover_devices())
    describe_images(device.handle, *list.add_devices() = device.description);
  send_message(Process::channel_fd, list, never);
  send_message(Process::channel_fd, examine_platforms(), never);
}

/// Lets the daemon's threads fill the staging area.
void announce_ready(SharedArea& area) {
  area.offers.open = area.fetches.open = true;
  ::eventfd_write(fetches_bell_fd, 1);
  area.ready = 1;
  area.ready.wake_all();
}

void load_programs(Programs& programs, SharedArea& area) {
  try {
    for (wire::LoadProgram request;;) {
      receive_message(Process::channel_fd, request, never);
      auto reply = programs.load(request);
      const bool stuck = reply.has_failure() && driver_cache_is_full();
      if (stuck) to_wire({ErrorKind::lost, full_disk_message}, *reply.mutable_failure());
      send_message(Process::channel_fd, reply, never);
      if (stuck) give_up(area, full_disk_message);
    }
  } catch (const Error&) {
    ::_exit(0);
  }
}

void serve(const std::string& id, SharedArea& area) {
  capture_printed();
  prepare_for_cpu_drivers();
  const auto devices = discover_devices();
  const auto device = std::ranges::find(devices, id, [](const FoundDevice& found) { return found.description.id(); });
  if (device == devices.end())
    fail(ErrorKind::device, "the device is no longer there; its owner should restart clpoold");
  cl_int status = CL_SUCCESS;
  const cl::Context context(device->handle, nullptr, nullptr, nullptr, &status);
  check(status, "making a context");
  if (device->description.kind() == wire::Device::GPU) pin_staging(context, device->handle, area.staging);
  Programs programs(context, device->handle, device->description);
  Runner runner(*device, context, area, programs);
  announce_ready(area);
  std::thread(load_programs, std::ref(programs), std::ref(area)).detach();
  try {
    runner.run();
  } catch (const std::exception& error) {
    // Here, since other threads use these objects until the process has ended.
    give_up(area, error.what());
  }
}

}  // namespace
}  // namespace clpool

int main(int argc, char** argv) {
  using namespace clpool;
  require_parents_release();
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments == std::vector<std::string>{"--list"}) {
    // No sandbox: nothing of a peer's comes here, and NVIDIA's driver may need its setuid helper to make device files.
    exit_with_parent();
    list_devices();
    ::_exit(0);
  }
  void* mapped = ::mmap(nullptr, sizeof(SharedArea), PROT_READ | PROT_WRITE, MAP_SHARED, shared_area_fd, 0);
  if (arguments.size() != 2 || arguments[0] != "--serve" || mapped == MAP_FAILED) {
    std::cerr << "clpool-executor is a part of clpoold, which starts it.\n";
    return 2;
  }
  auto& area = *static_cast<SharedArea*>(mapped);
  try {
    enter_sandbox(SandboxUse::driver);
    exit_with_parent();
    serve(arguments[1], area);
  } catch (const std::exception& error) {
    give_up(area, error.what());
  }
}
