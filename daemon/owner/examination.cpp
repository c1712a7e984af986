#include "daemon/owner/examination.hpp"

#include <glob.h>
#include <unistd.h>

#include <span>

#include "common/base/fail.hpp"
#include "common/base/release.hpp"
#include "worker/sandbox/sandbox.hpp"
#include "worker/supervisor/devices.hpp"

namespace clpool {
namespace {

void list_gpu_files(wire::Examination& examination) {
  glob_t found{};
  ::glob("/dev/{nvidiactl,nvidia-uvm,nvidia[0-9]*,kfd,dri/renderD*}", GLOB_BRACE, nullptr, &found);
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
    *(::access(path, R_OK | W_OK) == 0 ? examination.add_open_gpu_files() : examination.add_closed_gpu_files()) = path;
  }
  ::globfree(&found);
}

}  // namespace

void handle_examination(OwnerService& service, const std::function<std::vector<wire::Device>()>& devices) {
  service.handle(wire::OwnerRequest::kExamine, [devices](const wire::OwnerRequest&) {
    wire::OwnerReply reply;
    auto& examination = *reply.mutable_examination();
    examination.set_release(own_release());
    examination.set_sandbox_gaps(sandbox_gaps());
    list_gpu_files(examination);
    try {
      examination.MergeFrom(examine_drivers());
      for (auto& device : devices()) *examination.add_devices() = std::move(device);
    } catch (const Error& error) {
      to_wire(error, *examination.mutable_why_no_devices());
    }
    return reply;
  });
}

}  // namespace clpool
