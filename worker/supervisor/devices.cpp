#include "worker/supervisor/devices.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/base/process.hpp"
#include "common/base/text.hpp"
#include "common/state/device_choice.hpp"
#include "common/state/home.hpp"
#include "common/transport/frame.hpp"
#include "proto/owner.pb.h"

namespace clpool {
namespace {

struct DriverListing {
  wire::DeviceList list;
  wire::Examination examination;
};

DriverListing list_drivers() {
  // PoCL offers no device unless it can make its cache, and a service may have no home to write to.
  const auto cache = "XDG_CACHE_HOME=" + Home::find().cache.string();
  Process executor(helper_program("clpool-executor"), {.arguments = {"--list"}, .environment = {cache}});
  DriverListing listing;
  try {
    const auto deadline = Clock::now() + std::chrono::seconds(60);
    receive_message(executor.channel(), listing.list, deadline);
    receive_message(executor.channel(), listing.examination, deadline);
  } catch (const Error&) {
    fail(ErrorKind::device, "listing the OpenCL devices failed ({}); `clinfo` shows whether the drivers work",
         executor.end());
  }
  return listing;
}

}  // namespace

std::vector<wire::Device> find_devices() {
  const auto list = list_drivers().list;
  return {list.devices().begin(), list.devices().end()};
}

wire::Examination examine_drivers() { return list_drivers().examination; }

std::vector<wire::Device> choose_devices(std::vector<wire::Device> found, std::span<const std::string> choices) {
  std::vector<bool> picked(found.size());
  for (const auto& choice : choices) {
    bool any = choice == "all";
    std::string present;
    for (std::size_t place = 0; place < found.size(); ++place) {
      if (device_fits(found[place], place, choice)) any = picked[place] = true;
      present += fmt::format("\n  {}: {}", place, printable(found[place].name()));
    }
    if (!any)
      fail(ErrorKind::bad_input, "no device fits \"{}\"; this machine has:{}", printable(choice),
           found.empty() ? " none" : present);
  }
  std::vector<wire::Device> chosen;
  for (std::size_t place = 0; place < found.size(); ++place) {
    if (!picked[place]) continue;
    found[place].set_index(static_cast<std::uint32_t>(chosen.size()));
    chosen.push_back(std::move(found[place]));
  }
  return chosen;
}

}  // namespace clpool
