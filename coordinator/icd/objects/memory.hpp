#pragma once

#include "coordinator/icd/objects/context.hpp"
#include "coordinator/icd/scheduling/contents.hpp"

namespace clpool::icd {

/// A buffer or a sub-buffer.
struct Memory : Object<Memory, _cl_mem, CL_INVALID_MEM_OBJECT> {
  struct Mapping {
    std::byte* pointer;
    std::size_t size;
    bool writes;
  };

  /// The buffer, if it is of that context.
  static Memory& in(const Context& context, cl_mem handle);

  RawBuffer on(Stream& stream) const { return contents->on(stream).bytes(origin, size); }
  /// Where its bytes appear when they are mapped.
  std::byte* mapped_base();
  /// Programs free CL_MEM_USE_HOST_PTR memory right after the last release, so the driver is then done with it.
  void on_release(bool last);

  std::shared_ptr<Context> context;
  std::shared_ptr<Memory> parent;
  std::shared_ptr<Contents> contents;  ///< Of the whole buffer.
  cl_mem_flags flags = 0;
  std::size_t origin = 0;
  std::size_t size = 0;
  std::vector<cl_mem_properties> properties;
  std::byte* program_memory = nullptr;  ///< With CL_MEM_USE_HOST_PTR.
  std::shared_ptr<std::byte> own_memory;
  std::vector<Mapping> mappings;
  Farewells farewells;
};

}  // namespace clpool::icd
