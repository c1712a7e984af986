#include "coordinator/icd/objects/platform.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "coordinator/icd/scheduling/reporter.hpp"

namespace clpool::icd {
namespace {

/// Each costs the worker a process and a context on the device.
constexpr std::size_t most_links_to_a_device = 8;

struct Links : std::map<const PoolDevice*, std::vector<std::shared_ptr<Link>>> {};
struct AskingTurn : std::mutex {};

Session open_session_on(const Device& device) {
  const Unlocked unlocked;
  Session session = Platform::the().pool().connect(device);
  session.cache_writes();
  return session;
}

bool still_answers(const Session& session) {
  const Unlocked unlocked;
  return !session.submit(session.list()).wait().error;
}

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

F64 f64_setting() {
  const std::string word = setting("CLPOOL_F64");
  if (word == "emulate") return F64::emulate;
  if (word.empty() || word == "native") return F64::native;
  throw Error(ErrorKind::bad_input, "CLPOOL_F64 must be native or emulate, not \"" + word + '"');
}

template <class Api>
void list_handles(const auto& all, cl_uint room, Api** handles, cl_uint* count, cl_int if_none) {
  require(handles != nullptr ? room > 0 : count != nullptr, CL_INVALID_VALUE);
  if (handles != nullptr) std::copy_n(all.begin(), std::min<std::size_t>(room, all.size()), handles);
  if (count != nullptr) *count = static_cast<cl_uint>(all.size());
  require(!all.empty(), if_none);
}

void get_platforms(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  list_handles(std::array{&Platform::the()}, room, platforms, count, CL_PLATFORM_NOT_FOUND_KHR);
}

void get_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* devices, cl_uint* count) {
  list_handles(Platform::from(platform).devices(type), room, devices, count, CL_DEVICE_NOT_FOUND);
}

Info platform_info(cl_platform_id platform, cl_platform_info query) {
  Platform::from(platform);
  switch (query) {
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_VENDOR:
      return info_text("clpool");
    case CL_PLATFORM_PROFILE:
      return info_text("FULL_PROFILE");
    case CL_PLATFORM_VERSION:
      return info_text(opencl_version);
    case CL_PLATFORM_NUMERIC_VERSION:
      return info<cl_version>(CL_MAKE_VERSION(3, 0, 0));
    case CL_PLATFORM_EXTENSIONS:
      return info_text("cl_khr_icd");
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
      return info<cl_name_version>(name_version("cl_khr_icd"));
    case CL_PLATFORM_HOST_TIMER_RESOLUTION:
      return info<cl_ulong>(0);
    case CL_PLATFORM_ICD_SUFFIX_KHR:
      return info_text("CLPOOL");
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

}  // namespace

cl_name_version name_version(std::string_view name, cl_version version) {
  cl_name_version named{version, {}};
  name.copy(named.name, sizeof named.name - 1);
  return named;
}

PoolDevice& PoolDevice::from(cl_device_id handle) {
  Platform::Found* found = Platform::the().found_;
  require(found != nullptr, CL_INVALID_DEVICE);
  for (PoolDevice& device : found->devices) {
    if (&device == handle) return device;
  }
  throw Status{CL_INVALID_DEVICE};
}

std::shared_ptr<Link> PoolDevice::connect() {
  auto& links = per_process<Links>()[this];
  for (bool may_open = true;;) {
    const auto least_used = std::ranges::min_element(links, {}, [](const auto& link) { return link->streams; });
    if (links.empty() || (may_open && (*least_used)->streams > 0 && links.size() < most_links_to_a_device)) {
      try {
        auto opened = std::make_shared<Link>(Link{.session = open_session_on(description), .streams = 1});
        // Other threads may have opened some meanwhile.
        if (links.size() < most_links_to_a_device) return links.emplace_back(std::move(opened));
      } catch (const Error&) {
        // Where the worker gives no more sessions, streams share.
        if (links.empty()) throw;
        may_open = false;
      }
      continue;
    }
    auto link = *least_used;
    // The worker may have restarted while no context used it.
    const bool trusted = link->streams++ > 0 && !link->suspect;
    if (trusted || still_answers(link->session)) {
      link->suspect = false;
      return link;
    }
    std::erase(links, link);
  }
}

bool PoolDevice::has_room(const Link& link, std::uint64_t bytes) const {
  bytes += link.allocated - link.released;
  for (const auto& other : per_process<Links>()[this]) {
    if (other.get() != &link && !other->suspect) bytes += other->allocated - other->freed;
  }
  return bytes <= description.memory_limit;
}

void PoolDevice::await_other_releases(const Link& link) const {
  for (const auto& other : std::vector(per_process<Links>()[this])) {
    if (other.get() == &link || other->allocated == other->freed) continue;
    const std::uint64_t released = other->released;
    if (!still_answers(other->session)) other->suspect = true;
    other->freed = std::max(other->freed, released);
  }
}

Platform& Platform::the() {
  static_assert(std::is_trivially_destructible_v<Platform>, "exit handlers may use it");
  static Platform platform;
  return platform;
}

Platform& Platform::from(cl_platform_id handle) {
  require(handle == nullptr || handle == &the(), CL_INVALID_PLATFORM);
  return the();
}

std::unique_ptr<Platform::Found> Platform::ask_pool() {
  auto found = std::make_unique<Found>();
  const std::string mode = setting("CLPOOL_DRIVER");
  if (mode == "off") return found;
  try {
    const F64 f64 = f64_setting();
    const std::string on = setting("CLPOOL_ON");
    const bool local = on.substr(0, on.find(':')) == "local";
    found->pool = local ? Pool::local() : Pool::open();
    found->publishes = local || mode == "publish";
    // Loaders count every platform's devices as they start, so a silent worker would hold up any OpenCL program.
    auto devices = found->pool->devices({.on = on, .hurry = !local, .f64 = f64});
    // Few programs ask for accelerators, so the other devices stand in for GPUs where there is none.
    const bool has_gpu = std::ranges::contains(devices, DeviceKind::gpu, &Device::kind);
    for (Device& device : devices) {
      PoolDevice& added = found->devices.emplace_back();
      if (has_gpu && device.kind != DeviceKind::gpu) added.type = CL_DEVICE_TYPE_ACCELERATOR;
      added.description = std::move(device);
    }
  } catch (const Error& error) {
    // A program that merely found the driver registered may not be after the pool at all.
    if (!mode.empty() || error.kind() == ErrorKind::bad_input)
      Reporter().report(std::string("the platform has no devices: ") + error.what());
  }
  return found;
}

std::vector<PoolDevice*> Platform::devices(cl_device_type type) {
  constexpr cl_device_type known = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU |
                                   CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
  // Other bits may be set too, as in a CL_DEVICE_TYPE_ALL that has passed through an int.
  require((type & known) != 0, CL_INVALID_DEVICE_TYPE);
  if (found_ == nullptr) {
    std::mutex& turn = per_process<AskingTurn>();
    const Unlocked unlocked;
    const std::lock_guard asking(turn);
    if (found_ == nullptr) found_ = ask_pool().release();
  }
  auto& all = found_.load()->devices;
  std::vector<PoolDevice*> fitting;
  for (PoolDevice& device : all) {
    if ((type & (device.type | (&device == &all.front() ? CL_DEVICE_TYPE_DEFAULT : 0))) != 0)
      fitting.push_back(&device);
  }
  return fitting;
}

void add_platform_calls(cl_icd_dispatch& table) {
  table.clGetPlatformIDs = Entry<get_platforms>::act;
  table.clGetPlatformInfo = Entry<platform_info>::query;
  table.clGetDeviceIDs = Entry<get_devices>::act;
  table.clUnloadPlatformCompiler = Entry<Platform::from>::act;
  table.clUnloadCompiler = [] { return CL_SUCCESS; };
}

}  // namespace clpool::icd
