#include "coordinator/icd/api/listing.hpp"

#include <dlfcn.h>

#include <memory>
#include <set>

#include "coordinator/icd/api/lock.hpp"

/// Whether that loader has been given the platform. `giving` says that it is being given now.
extern "C" bool clpool_loader_has_platform(const void* loader, bool giving) {
  const clpool::icd::Locked locked;
  static auto* const served = new std::set<const void*>;
  return giving ? !served->insert(loader).second : served->contains(loader);
}

namespace clpool::icd {
namespace {

/// Null unless the process has that library loaded.
std::unique_ptr<void, int (*)(void*)> loaded_library(const char* name, int flags = 0) {
  return {::dlopen(name, RTLD_LAZY | RTLD_NOLOAD | flags), ::dlclose};
}

/// The start of the library that holds this code, if that is an OpenCL loader. A process may have several.
const void* loader_at(const void* code) {
  Dl_info caller{};
  if (::dladdr(code, &caller) == 0) return nullptr;
  const auto library = loaded_library(caller.dli_fname);
  Dl_info entry{};
  if (!library || ::dladdr(::dlsym(library.get(), "clGetPlatformIDs"), &entry) == 0 ||
      entry.dli_fbase != caller.dli_fbase)
    return nullptr;
  // Unloaded and loaded again, it would have lost the platform, and be taken for one that has it.
  return loaded_library(caller.dli_fname, RTLD_NODELETE) ? caller.dli_fbase : nullptr;
}

/// The first copy of this library in the process keeps the record for all.
bool has_platform(const void* loader, bool giving) {
  const auto first_copy = loaded_library("libclpool-icd.so");
  void* const record = first_copy ? ::dlsym(first_copy.get(), "clpool_loader_has_platform") : nullptr;
  if (record == nullptr) return clpool_loader_has_platform(loader, giving);
  return reinterpret_cast<decltype(&clpool_loader_has_platform)>(record)(loader, giving);
}

}  // namespace

cl_int list_platform_once(const void* caller, cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  const void* const loader = loader_at(caller);
  if (loader == nullptr || !has_platform(loader, platforms != nullptr && room > 0))
    return dispatch_table().clGetPlatformIDs(room, platforms, count);
  if (count != nullptr) *count = 0;
  return CL_PLATFORM_NOT_FOUND_KHR;
}

}  // namespace clpool::icd
