#pragma once

#include <atomic>
#include <clpool/pool.hpp>
#include <deque>

#include "coordinator/icd/api/entry.hpp"

namespace clpool::icd {

/// A session on one device. It runs one command at a time, so a stream has one to itself if it can. A later context
/// takes it over, with the programs that it has built.
struct Link {
  Session session;
  std::deque<Program> programs;  ///< The newest.
  bool suspect = false;          ///< A list has failed, which may have ended the session.
  int streams = 0;               ///< Those that use it now.

  // Bytes of buffers since it was opened. A release reaches the worker later, and ahead of the next list.
  std::uint64_t allocated = 0;
  std::uint64_t released = 0;
  std::uint64_t freed = 0;  ///< Released, and the worker is known to have heard.
};

struct PoolDevice : _cl_device_id {
  static PoolDevice& from(cl_device_id handle);

  std::uint64_t largest_buffer() const { return std::min(description.max_allocation, description.memory_limit); }
  /// What the device's own driver answers, or `otherwise`.
  template <class T>
  T property(cl_device_info query, T otherwise = {}) const {
    const auto found = description.properties.find(query);
    if (found != description.properties.end() && found->second.size() == sizeof(T))
      std::memcpy(&otherwise, found->second.data(), sizeof(T));
    return otherwise;
  }
  bool has_images() const { return !description.image_formats.empty(); }
  /// The answer to a query such as CL_DEVICE_IMAGE2D_MAX_WIDTH. Kernels count pixels in ints.
  std::size_t image_limit(cl_device_info query) const {
    return has_images() ? std::min<std::size_t>(property<std::size_t>(query), INT32_MAX) : 0;
  }
  /// CL_SUCCESS if it can hold that image for the kernel access in `flags`, or else the specification's reason.
  cl_int image_status(const ImageShape& shape, cl_mem_flags flags) const;
  /// A working link, on which one more stream is counted. It may wait.
  std::shared_ptr<Link> connect();
  /// Whether so many more bytes on `link` fit into the member's share, which all links draw on.
  bool has_room(const Link& link, std::uint64_t bytes) const;
  /// Waits until the worker has freed what has been released on the other links.
  void await_other_releases(const Link& link) const;

  Device description;
  /// Never CL_DEVICE_TYPE_CPU: programs take that to mean their own processor, and skip the transfers to its memory.
  cl_device_type type = CL_DEVICE_TYPE_GPU;
};

class Platform : public _cl_platform_id {
 public:
  static Platform& the();
  /// Null stands for this platform too.
  static Platform& from(cl_platform_id handle);

  /// Best first. The first call asks the pool; until then the driver has no connection and no thread.
  std::vector<PoolDevice*> devices(cl_device_type type);

  /// There is one once there are devices.
  const Pool& pool() const { return *found_.load()->pool; }
  bool publishes() const { return found_.load()->publishes; }

 private:
  friend PoolDevice;
  /// What the pool answered. It is set in one step and never changes, so a forked child can keep it.
  struct Found {
    std::optional<Pool> pool;
    std::deque<PoolDevice> devices;
    bool publishes = false;
  };
  static std::unique_ptr<Found> ask_pool();

  std::atomic<Found*> found_ = nullptr;
};

inline constexpr std::string_view opencl_version = "OpenCL 3.0 clpool " CLPOOL_DRIVER_VERSION;

/// Names with their versions, as the queries of OpenCL 3.0 give them.
cl_name_version name_version(std::string_view name, cl_version version = CL_MAKE_VERSION(1, 0, 0));

}  // namespace clpool::icd
