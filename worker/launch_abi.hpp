#pragma once

// What the kernel compiler and the executor agree on.
//
// A rewritten kernel is named by `entry_name`. It keeps its parameters, and takes two more:
//   global FaultRecord* records
//   a struct of ulongs, by value: a LaunchHeader, then a PointerWindow for each pointer parameter in order.
// A global or constant parameter is given its whole buffer, or null; the kernel adds the window's offset itself.
// An image has an ImageWindow in that place. A sampler is given `sampler_for_driver`, and its flags start its window.
// The executor launches whole groups, in the grid's number of dimensions, with a global offset of zero.
// Items outside the piece return at once.
//
// With `Kernel.item_loops`, the executor launches one item for each group, in groups of one.
// With `Kernel.arguments_in_buffer`, the kernel keeps only parameters that have a window, and its last is a global
// buffer. That has the struct, and then each value at the next multiple of `value_alignment`.

#include <array>
#include <clpool/pixel_format.hpp>
#include <cstdint>
#include <string>

#include "common/kernel/footprint.hpp"
#include "proto/kernel.pb.h"

namespace clpool {

/// By its index in the program. Its own name may be taken in the driver, or be too long for a file in the driver's
/// cache.
inline std::string entry_name(std::ptrdiff_t kernel) { return "clp_kernel_" + std::to_string(kernel); }

inline constexpr std::size_t value_alignment = 128;

/// The most private memory that a kernel keeps on one thread of a CPU device, by the compiler's count.
inline constexpr std::uint64_t most_stack_bytes = 32U << 20U;

/// Build options that choose among the variants in one rewritten source.
inline constexpr const char* option_proved = " -DCLPOOL_PROVED";    ///< Without any check: it never faults.
inline constexpr const char* option_windows = " -DCLPOOL_WINDOWS";  ///< The checks keep to each resident part.
inline constexpr const char* option_strict = " -DCLPOOL_STRICT -cl-fp32-correctly-rounded-divide-sqrt";

/// Every window's offset is 0. With a proof as well, a GPU's compiler then sees the loops that the author wrote.
inline constexpr const char* option_no_offsets = " -DCLPOOL_NO_OFFSETS";

/// No parameter is `restrict`. A driver that relied on a false promise could give wrong results, or lose a check.
inline constexpr const char* option_aliased = " -DCLPOOL_ALIASED";

/// Leaves out the checks that are spared. Kernels share functions, so it holds only for the kernel that it was made
/// for.
inline std::string option_for(const Proof& proof) {
  std::string options = proof.all ? option_proved : "";
  for (std::size_t word = 0; word < proof.spared.size(); ++word) {
    if (proof.spared[word] != 0)
      options += " -DCLPOOL_SPARED_" + std::to_string(word) + "=" + std::to_string(proof.spared[word]) + "UL";
  }
  return options;
}

/// Leaves out the other kernels, and the functions that only they call.
inline std::string option_only(std::size_t kernel) { return " -DCLPOOL_KERNEL=" + std::to_string(kernel); }

struct LaunchHeader {
  std::array<std::uint64_t, 3> global_size;    ///< Of the whole grid.
  std::array<std::uint64_t, 3> global_offset;  ///< Of the whole grid.
  std::array<std::uint64_t, 3> group_count;    ///< Of the whole grid, a ragged last group included.
  std::array<std::uint64_t, 3> group_size;
  std::array<std::uint64_t, 3> first_group;  ///< Where this launch starts in the whole grid.
  std::array<std::uint64_t, 3> first_id;     ///< get_global_id of this launch's first item.
  std::array<std::uint64_t, 3> items;        ///< How many of this launch's items run.
  std::uint64_t dispatch;                    ///< Copied into a fault record.
  std::uint32_t ragged;                      ///< 0 promises that every launched item runs, which spares each the test.
  std::uint32_t record;                      ///< Which fault record is this launch's.
};

struct PointerWindow {
  std::uint64_t offset;  ///< In bytes. 0 for local memory. It wraps where the range starts before the buffer.
  std::uint64_t length;  ///< In bytes. 0 for null.
  std::uint64_t begin;   ///< The part of the range that is resident. Only `option_windows` reads it.
  std::uint64_t end;
};

inline bool has_window(const wire::Parameter& parameter) {
  return parameter.space() != wire::Parameter::VALUE || parameter.is_sampler();
}

struct ImageWindow {
  std::uint64_t width;
  std::uint64_t height;
  std::uint32_t depth;
  std::uint32_t first;  ///< For an image on a buffer: where it starts in the driver's image, in pixels.
  std::uint32_t channel_type;
  std::uint32_t channel_order;
};
static_assert(sizeof(ImageWindow) == sizeof(PointerWindow));

/// One that addresses every coordinate, and reads the same wherever OpenCL defines the result.
constexpr Sampler sampler_for_driver(Sampler sampler) {
  if (sampler.addressing == Addressing::none || (sampler.addressing >= Addressing::repeat && !sampler.normalized))
    sampler.addressing = Addressing::clamp_to_edge;
  return sampler;
}

/// At a site on an image, this is the upper half of a fault record's index. The lower is the coordinate.
enum class ImageFault : std::uint32_t { outside_x = 1, outside_y, outside_z, wrong_type, wrong_sampler, not_finite };

inline constexpr const char* cut_loops_message =
    "the device's driver limits how long an item may loop, and ended a loop early";

/// Starts as zeros. The first item to leave its bounds claims it with an atomic, and fills it in.
struct FaultRecord {
  static constexpr std::uint32_t cut_loops = 2;  ///< Set in `claimed` if the driver ended a loop early.
  static constexpr std::size_t per_buffer = 1024;
  static constexpr std::size_t spare_offset = per_buffer * 40;  ///< Where `CompiledProgram.spare_bytes` start.
  static constexpr std::size_t spare_alignment = 128;

  std::uint32_t claimed;
  std::uint32_t site;    ///< An index into CompiledProgram.sites.
  std::uint32_t object;  ///< An index into CompiledProgram.objects.
  std::uint32_t is_write;
  std::uint64_t dispatch;
  std::int64_t index;  ///< In elements of the object.
  std::uint64_t size;  ///< In elements of the object.
};
static_assert(FaultRecord::spare_offset == FaultRecord::per_buffer * sizeof(FaultRecord));

}  // namespace clpool
