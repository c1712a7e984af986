// A device's answers are its own driver's, but for what the pool changes or leaves out.

#include <algorithm>
#include <clpool/device_queries.hpp>
#include <clpool/extensions.hpp>

#include "coordinator/icd/objects/platform.hpp"
#include "coordinator/icd/scheduling/queue.hpp"

namespace clpool::icd {
namespace {

constexpr std::size_t max_printed_bytes = 4U << 20U;

std::vector<cl_name_version> offered_extensions(const Device& device) {
  std::vector<cl_name_version> offered{name_version("cl_khr_icd")};
  for (const std::string& name : device.extensions) {
    if (is_supported_extension(name)) offered.push_back(name_version(name));
  }
  // An older worker names these without giving the answers.
  for (const auto& [name, first, last] : query_extensions) {
    if (device.properties.lower_bound(first) != device.properties.upper_bound(last))
      offered.push_back(name_version(name));
  }
  return offered;
}

/// The answer of the device's own driver, unless it is a vendor's that would mislead through the pool.
Info forwarded_info(const Device& device, cl_device_info query) {
  const auto found = device.properties.find(query);
  require(found != device.properties.end(), CL_INVALID_VALUE);
  const std::size_t size = found->second.size();
  switch (query) {
    case CL_DEVICE_GLOBAL_FREE_MEMORY_AMD:  // In KiB, in all and in one piece. The worker's figure is from its start.
      return info_array<std::size_t>(
                 {device.memory_limit >> 10U, std::min(device.max_allocation, device.memory_limit) >> 10U})
          .substr(0, size);
    case CL_DEVICE_PROFILING_TIMER_OFFSET_AMD:  // Events are timed on the client's clock.
      return info<cl_ulong>(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count() -
                            host_time());
    case CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD:
    case CL_DEVICE_FEATURE_CAPABILITIES_INTEL:  // Its flags announce built-in functions that kernels cannot call here.
      return info<cl_bitfield>(0).substr(0, size);
    default:
      return found->second;
  }
}

std::optional<Info> absent_feature_info(cl_device_info query) {
  switch (query) {
    case CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS:
    case CL_DEVICE_IMAGE_PITCH_ALIGNMENT:
    case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT:
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
    case CL_DEVICE_PIPE_SUPPORT:
    case CL_DEVICE_MAX_PIPE_ARGS:
    case CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS:
    case CL_DEVICE_PIPE_MAX_PACKET_SIZE:
    case CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE:
    case CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE:
    case CL_DEVICE_MAX_ON_DEVICE_QUEUES:
    case CL_DEVICE_MAX_ON_DEVICE_EVENTS:
    case CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT:
    case CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT:
    case CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT:
    case CL_DEVICE_MAX_NUM_SUB_GROUPS:
    case CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS:
    case CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT:
    case CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT:
    case CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT:
      return info<cl_uint>(0);
    case CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE:
    case CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE:
    case CL_DEVICE_PARENT_DEVICE:
    case CL_DEVICE_PARTITION_PROPERTIES:
      return info<std::size_t>(0);
    case CL_DEVICE_PARTITION_AFFINITY_DOMAIN:
    case CL_DEVICE_SVM_CAPABILITIES:
    case CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES:
    case CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES:
      return info<cl_bitfield>(0);
    case CL_DEVICE_BUILT_IN_KERNELS:
    case CL_DEVICE_IL_VERSION:
      return info_text("");
    case CL_DEVICE_PARTITION_TYPE:
    case CL_DEVICE_ILS_WITH_VERSION:
    case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION:
      return Info();
    default:
      return {};
  }
}

std::optional<Info> image_limit_info(const PoolDevice& device, cl_device_info query) {
  switch (query) {
    case CL_DEVICE_IMAGE_SUPPORT:
    case CL_DEVICE_MAX_READ_IMAGE_ARGS:
    case CL_DEVICE_MAX_WRITE_IMAGE_ARGS:
    case CL_DEVICE_MAX_SAMPLERS:
      return info<cl_uint>(device.has_images() ? device.property<cl_uint>(query) : 0);
    case CL_DEVICE_IMAGE2D_MAX_WIDTH:
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT:
    case CL_DEVICE_IMAGE3D_MAX_WIDTH:
    case CL_DEVICE_IMAGE3D_MAX_HEIGHT:
    case CL_DEVICE_IMAGE3D_MAX_DEPTH:
    case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE:
    case CL_DEVICE_IMAGE_MAX_ARRAY_SIZE:
      return info<std::size_t>(device.image_limit(query));
    default:
      return {};
  }
}

std::optional<Info> language_info(const Device& device, cl_device_info query) {
  switch (query) {
    case CL_DEVICE_VERSION:
      return info_text(std::string(opencl_version) + " on " + device.node);
    case CL_DEVICE_NUMERIC_VERSION:
      return info<cl_version>(CL_MAKE_VERSION(3, 0, 0));
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED:
      return info_text("v0000-01-01-00");
    case CL_DEVICE_OPENCL_C_VERSION:
      return info_text("OpenCL C 1.2 clpool");
    case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
      return info_array<cl_name_version>(
          {name_version("OpenCL C", CL_MAKE_VERSION(1, 0, 0)), name_version("OpenCL C", CL_MAKE_VERSION(1, 1, 0)),
           name_version("OpenCL C", CL_MAKE_VERSION(1, 2, 0)), name_version("OpenCL C", CL_MAKE_VERSION(3, 0, 0))});
    case CL_DEVICE_OPENCL_C_FEATURES: {
      std::vector features{name_version("__opencl_c_int64", CL_MAKE_VERSION(3, 0, 0))};
      if (device.fp64) features.push_back(name_version("__opencl_c_fp64", CL_MAKE_VERSION(3, 0, 0)));
      if (!device.image_formats.empty())
        features.push_back(name_version("__opencl_c_images", CL_MAKE_VERSION(3, 0, 0)));
      if (std::ranges::contains(device.extensions, "cl_khr_3d_image_writes"))
        features.push_back(name_version("__opencl_c_3d_image_writes", CL_MAKE_VERSION(3, 0, 0)));
      return info_array(features);
    }
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
      return info_array(offered_extensions(device));
    case CL_DEVICE_EXTENSIONS: {
      std::string names;
      for (const auto& extension : offered_extensions(device))
        names.append(names.empty() ? "" : " ").append(extension.name);
      return info_text(names);
    }
    case CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES:
      return info<cl_bitfield>(CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP);
    case CL_DEVICE_ATOMIC_FENCE_CAPABILITIES:
      return info<cl_bitfield>(CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL |
                               CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP);
    default:
      return {};
  }
}

Info device_info(cl_device_id handle, cl_device_info query) {
  const PoolDevice& device = PoolDevice::from(handle);
  const Device& description = device.description;
  if (auto answer = absent_feature_info(query)) return std::move(*answer);
  if (auto answer = image_limit_info(device, query)) return std::move(*answer);
  if (auto answer = language_info(description, query)) return std::move(*answer);
  switch (query) {
    case CL_DEVICE_PLATFORM:
      return info<cl_platform_id>(&Platform::the());
    case CL_DEVICE_TYPE:
      return info<cl_device_type>(device.type);
    case CL_DEVICE_NAME:
      return info_text(description.name);
    case CL_DEVICE_VENDOR:
      return info_text(description.vendor);
    case CL_DRIVER_VERSION:  // Programs key their cached binaries by it, and the vendor's driver cannot load ours.
      return info_text(description.driver_version + " clpool");
    case CL_DEVICE_PROFILE:
      return info_text("FULL_PROFILE");
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_LINKER_AVAILABLE:
    case CL_DEVICE_REFERENCE_COUNT:
      return info<cl_uint>(1);
    case CL_DEVICE_EXECUTION_CAPABILITIES:
      return info<cl_bitfield>(CL_EXEC_KERNEL);
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES:
      return info<cl_bitfield>(CommandQueue::supported_properties);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
      return info<cl_ulong>(description.memory_limit);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
      return info<cl_ulong>(device.largest_buffer());
    case CL_DEVICE_MAX_PARAMETER_SIZE: {
      // Hidden arguments give the grid, and twice a pointer's size again for its bounds.
      constexpr std::size_t for_grid = 160;
      constexpr std::size_t promised = 1024;
      return info<std::size_t>((std::max(device.property<std::size_t>(query), 3 * promised + for_grid) - for_grid) / 3);
    }
    case CL_DEVICE_PRINTF_BUFFER_SIZE:
      return info<std::size_t>(std::min(device.property<std::size_t>(query), max_printed_bytes));
    case CL_DEVICE_HALF_FP_CONFIG:
    case CL_DEVICE_DOUBLE_FP_CONFIG:
      return info<cl_bitfield>(device.property<cl_bitfield>(query));
    case CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
      return info<std::size_t>(device.property<std::size_t>(query, 1));
    default:
      return forwarded_info(description, query);
  }
}

}  // namespace

void add_device_calls(cl_icd_dispatch& table) {
  table.clGetDeviceInfo = Entry<device_info>::query;
  table.clRetainDevice = table.clReleaseDevice = Entry<PoolDevice::from>::act;
  table.clRetainDeviceEXT = table.clReleaseDeviceEXT = table.clRetainDevice;
}

}  // namespace clpool::icd
