#pragma once

#include "coordinator/icd/objects/context.hpp"
#include "coordinator/icd/scheduling/contents.hpp"

namespace clpool::icd {

/// A buffer, a sub-buffer or an image. Regions of a buffer are those of an image with one row of one-byte pixels.
struct Memory : Object<Memory, _cl_mem, CL_INVALID_MEM_OBJECT> {
  struct Mapping {
    std::byte* pointer;
    ImageRegion region;
    bool writes;
  };

  /// One that has no contents yet. Checks the properties and the flags.
  static std::shared_ptr<Memory> make(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags);
  // The object, if it is of that context and kind.
  static Memory& in(const Context& context, cl_mem handle);
  static Memory& buffer_in(const Context& context, cl_mem handle);
  static Memory& image_in(const Context& context, cl_mem handle);

  /// Gives it bytes of its own, which start as `host` if its flags say so. `size` and `shape` are set.
  void own_contents(const HostBlock& host);
  /// Makes it a view of `size` bytes of that buffer, whose access it may narrow.
  void share_contents(Memory& buffer, std::size_t offset);

  ImageRegion whole() const;
  /// Throws unless the region has pixels, all of them inside.
  void require_within(const ImageRegion& region) const;
  Region bytes_of(const ImageRegion& region) const;
  /// Where the region appears when it is mapped.
  HostBlock mapped(const ImageRegion& region);
  /// Programs free CL_MEM_USE_HOST_PTR memory right after the last release, so the driver is then done with it.
  void on_release(bool last);

  std::shared_ptr<Context> context;
  std::shared_ptr<Memory> parent;
  std::shared_ptr<Contents> contents;  ///< Of the object that has no parent.
  cl_mem_flags flags = 0;
  std::size_t origin = 0;  ///< In the contents.
  std::size_t size = 0;
  std::optional<ImageShape> shape;  ///< Of an image.
  Layout pitches;                   ///< When it is mapped.
  std::vector<cl_mem_properties> properties;
  std::byte* program_memory = nullptr;  ///< With CL_MEM_USE_HOST_PTR.
  std::shared_ptr<std::byte> own_memory;
  std::vector<Mapping> mappings;
  Farewells farewells;

 private:
  std::byte* mapped_base();
};

/// Throws unless they are a memory object's flags, and none contradicts another.
void require_memory_flags(cl_mem_flags flags);

}  // namespace clpool::icd
