#pragma once

#include <clpool/error.hpp>
#include <clpool/pool.hpp>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "coordinator/cli/arrays/array_type.hpp"

namespace clpool::cli {

/// A job as it was written, in a job file or on the command line, before any kernel's signature is known. Each `place`
/// is where a message points, such as "heat.toml:12: step 2 (copy)". It is empty for the command line.
struct Job {
  struct Named {
    std::string name;
    std::string text;
    std::string place;
    bool optional = false;  ///< It need not match a parameter.
  };

  struct Buffer {
    std::string name;
    std::variant<std::filesystem::path, Shape> content;  ///< A file, or zeros.
    std::string place;
  };

  struct Launch {
    std::size_t kernel = 0;  ///< An index into `kernels`.
    Grid grid;
    std::string grid_from;  ///< "NAME" or "NAME.size": the buffer whose shape, or size, is the global grid.
    std::vector<Named> arguments;
  };

  /// Offsets and counts are in elements.
  struct Fill {
    Named buffer;
    std::string value;
    std::uint64_t offset = 0;
    std::optional<std::uint64_t> count;
  };

  struct Copy {
    Named from;
    Named to;
    std::uint64_t from_offset = 0;
    std::uint64_t to_offset = 0;
    std::optional<std::uint64_t> count;
  };

  struct Action {
    std::variant<Launch, Fill, Copy> what;
    std::string place;
  };

  struct Step {
    std::vector<Action> actions;
    std::uint64_t repeat = 1;
    std::vector<std::pair<Named, Named>> swaps;  ///< No buffer is in two pairs.
  };

  struct Output {
    std::string name;
    std::filesystem::path path;
    std::string place;
  };

  bool from_file = false;
  std::vector<KernelRef> kernels;
  std::vector<std::string> kernel_places;  ///< Of each one's first use.
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Output> outputs;
  F64 f64 = F64::native;
};

/// What applies to a whole job.
struct JobOptions {
  std::string on;
  DispatchOptions dispatch;
  bool cast = false;
  bool publish = false;
  bool timed = false;
};

/// Runs `work`, and puts `place` in front of any error's message.
template <class Work>
decltype(auto) at_place(const std::string& place, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    if (place.empty()) throw;
    throw error.within(place);
  }
}

}  // namespace clpool::cli
