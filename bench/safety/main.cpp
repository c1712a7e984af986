// usage: safety CASES...
// Times kernels as written, and as a worker would run them. cases.txt describes the format.

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <random>
#include <sstream>

#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/kernel/footprint.hpp"
#include "coordinator/model/from_wire.hpp"
#include "tests/support/kernel_rig.hpp"

namespace {

using namespace clpool;
using namespace clpool::test;

constexpr std::uint64_t largest_text = 16 << 20;

struct Case {
  std::string kernel;
  wire::CompileRequest request;
  wire::CompiledProgram compiled;
  GridShape grid;
  std::vector<Bytes> arguments;
  Proof proof;
};

std::uint32_t read_sizes(std::istream& words, Size3& sizes) {
  std::uint32_t count = 0;
  sizes = {1, 1, 1};
  do words >> sizes.at(count++);
  while (words.get() == ',');
  return count;
}

Bytes buffer_from(const std::string& word, const wire::Type& type) {
  std::istringstream text(word);
  std::uint64_t elements = 0;
  std::uint32_t number = 0;
  char rule = 0;
  text >> elements >> rule >> number;
  std::vector<std::uint32_t> words(elements * type.size() / 4);
  std::minstd_rand random;
  for (std::uint32_t i = 0; i < words.size(); ++i) {
    const float fraction = std::uniform_real_distribution<float>(0.5F, 1)(random);
    words[i] = rule == '*' ? i * number : rule == '<' ? random() % number : std::bit_cast<std::uint32_t>(fraction);
  }
  return words;
}

Case read_case(const std::filesystem::path& folder, const std::string& line) {
  std::istringstream words(line);
  Case job;
  std::string word;
  words >> word >> job.kernel;
  job.request = compile_request(read_file(folder / word, largest_text));
  job.compiled = compile_program(job.request);
  job.grid.dimensions = read_sizes(words, job.grid.size);
  read_sizes(words, job.grid.group);
  const auto& kernels = job.compiled.kernels();
  const auto kernel =
      std::find_if(kernels.begin(), kernels.end(), [&](auto& each) { return each.name() == job.kernel; });
  if (kernel == kernels.end()) fail(ErrorKind::bad_input, "{} has no kernel {}", word, job.kernel);

  const Signature signature = from_wire(*kernel, "");
  std::vector<BoundArgument> bound;
  job.arguments.reserve(signature.parameters.size());
  for (int index = 0; index < kernel->parameters_size(); ++index) {
    if (!(words >> word)) fail(ErrorKind::bad_input, "{} needs {} arguments", job.kernel, kernel->parameters_size());
    const wire::Parameter& parameter = kernel->parameters(index);
    if (parameter.space() == wire::Parameter::VALUE) {
      const std::string value = parse_value(signature.parameters[index].type, word);
      bound.push_back({.value = job.arguments.emplace_back(std::vector(value.begin(), value.end())).bytes});
    } else {
      bound.push_back({.buffer = parameter.space() == wire::Parameter::LOCAL ? 0 : bound.size() + 1,
                       .length = job.arguments.emplace_back(buffer_from(word, parameter.type())).bytes.size()});
    }
  }
  job.proof = prove_bounds(*kernel, job.grid, bound);
  return job;
}

/// Prints a row, and returns the cost in the variant that a worker would choose.
double measure(const Case& job) {
  const BuiltProgram plain(job.compiled, job.request.source());
  const std::string offsets = job.request.device().kind() == wire::Device::GPU ? option_no_offsets : "";
  const BuiltProgram checked(job.compiled, offsets);
  const BuiltProgram chosen(job.compiled, offsets + option_for(job.proof));
  const std::array programs{&plain, &chosen, &checked};
  std::array<double, 3> seconds{INFINITY, INFINITY, INFINITY};
  for (int round = 0; round < 2; ++round) {
    for (std::size_t i = 0; i < programs.size(); ++i) {
      const RunResult result = programs[i]->run(job.kernel, job.grid, job.arguments, 8);
      if (result.fault) fail(ErrorKind::out_of_bounds, "{} leaves its buffers", job.kernel);
      seconds[i] = std::min(seconds[i], result.seconds);
    }
  }
  fmt::print("| {} | {:.3f} | {} | {:.2f} | {:.2f} |\n", job.kernel, seconds[0] * 1e3,
             job.proof.all              ? "yes"
             : job.proof.spared.empty() ? "no"
                                        : "in part",
             seconds[1] / seconds[0], seconds[2] / seconds[0]);
  std::fflush(stdout);
  return seconds[1] / seconds[0];
}

}  // namespace

int main(int argc, char** argv) try {
  fmt::print("{}\n\n| Kernel | Plain, ms | Proved | As run | Fully checked |\n|---|---|---|---|---|\n",
             compile_request("").device().name());
  double logarithms = 0;
  double worst = 0;
  int count = 0;
  for (const std::filesystem::path file : std::span(argv + 1, argc - 1)) {
    std::istringstream lines(read_file(file, largest_text));
    for (std::string line; std::getline(lines, line);) {
      if (line.empty() || line.starts_with('#')) continue;
      const double cost = measure(read_case(file.parent_path(), line));
      logarithms += std::log(cost);
      worst = std::max(worst, cost);
      ++count;
    }
  }
  if (count == 0) fail(ErrorKind::usage, "name a file of cases, such as bench/safety/cases.txt");
  fmt::print("\nAs run: {:.3f} by geometric mean, {:.2f} at worst\n", std::exp(logarithms / count), worst);
} catch (const std::exception& error) {
  fmt::print(stderr, "safety: {}\n", error.what());
  return 1;
}
