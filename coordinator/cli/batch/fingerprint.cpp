#include "coordinator/cli/batch/fingerprint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "common/base/crypto.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/arrays/png.hpp"

namespace clpool::cli {
namespace {

/// No part holds a NUL, so different parts give different text.
template <class... Parts>
std::string spelled(const Parts&... parts) {
  std::string text;
  (fmt::format_to(std::back_inserter(text), "{}{}", parts, '\0'), ...);
  return text;
}

/// For things whose order means nothing.
template <class Items, class Spell>
std::string spelled_set(const Items& items, Spell spell) {
  std::vector<std::string> each;
  each.reserve(items.size());
  std::ranges::transform(items, std::back_inserter(each), spell);
  std::ranges::sort(each);
  return spelled(each.size(), fmt::to_string(fmt::join(each, "")));
}

std::string spelled_action(const Job::Launch& launch) {
  auto text = spelled("kernel", launch.kernel, launch.grid_from);
  for (const auto& sizes : {launch.grid.global, launch.grid.local, launch.grid.offset}) {
    text += spelled(sizes.dimensions, sizes.values[0], sizes.values[1], sizes.values[2]);
  }
  return text + spelled_set(launch.arguments, [](const Job::Named& given) { return spelled(given.name, given.text); });
}

std::string spelled_action(const Job::Fill& fill) {
  return spelled("fill", fill.buffer.name, fill.value, fill.offset, fill.count.value_or(0));
}

std::string spelled_action(const Job::Copy& copy) {
  return spelled("copy", copy.from.name, copy.to.name, copy.from_offset, copy.to_offset, copy.count.value_or(0));
}

}  // namespace

Fingerprints::Fingerprints(std::span<const Signature> kernels, const JobOptions& options)
    : common_(spelled(options.cast, options.dispatch.strict_floats, static_cast<int>(options.dispatch.out_of_bounds))),
      cast_(options.cast) {
  for (const auto& kernel : kernels) common_ += spelled(kernel.digest, kernel.name);
}

std::string Fingerprints::of(const Job& job, const ItemInputs& inputs) const {
  auto text = common_ + spelled_set(job.buffers, [&](const Job::Buffer& buffer) {
                const auto* const path = std::get_if<std::filesystem::path>(&buffer.content);
                if (path == nullptr) return spelled(buffer.name, shape_text(std::get<Shape>(buffer.content)));
                const auto& [file, digest] = inputs.at(*path);
                // An older manifest may list an output that was made by clipping such a file, which must not count.
                const bool scaled = cast_ && format_of(*path) == FileFormat::png && is_16_bit_png(file->bytes());
                return spelled(buffer.name, path->extension().native(), digest + (scaled ? " scaled" : ""));
              });
  for (const auto& step : job.steps) {
    for (const auto& action : step.actions)
      text += std::visit([](const auto& what) { return spelled_action(what); }, action.what);
    for (const auto& [first, second] : step.swaps) text += spelled("swap", first.name, second.name);
    text += spelled("repeat", step.repeat);
  }
  text += spelled_set(job.outputs,
                      [](const Job::Output& output) { return spelled(output.name, output.path.filename().native()); });
  if (job.f64 == F64::emulate) text += spelled("f64", "emulate");
  return hex(sha256(text));
}

}  // namespace clpool::cli
