#include "coordinator/cli/jobs/outputs.hpp"

#include <algorithm>
#include <map>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"

namespace clpool::cli {

Outputs::Outputs(const BoundJob& job, bool cast) : job_(job) {
  const bool reads_16_bits = std::ranges::any_of(
      job.arrays, [](const BoundJob::Array& array) { return array.input && array.input->is_16_bit_image(); });
  for (const auto& output : job.outputs) {
    at_place(output.place,
             [&] { files_.push_back(std::make_unique<Output>(output.path, output.form, cast, reads_16_bits)); });
  }
}

void Outputs::append(std::size_t output, std::span<const std::byte> elements) {
  at_place(job_.outputs[output].place, [&] { files_[output]->append(elements); });
}

void Outputs::commit() {
  job_.require_unchanged_inputs();
  for (std::size_t i = 0; i < files_.size(); ++i) at_place(job_.outputs[i].place, [&] { files_[i]->finish(); });
  check_interrupt();
  for (const auto& file : files_) file->commit();
}

std::vector<int> Outputs::descriptors() const {
  std::vector<int> open;
  open.reserve(files_.size());
  for (const auto& file : files_) open.push_back(file->fd());
  return open;
}

void require_distinct_outputs(const Job& job) {
  std::map<std::filesystem::path, const Job::Output*> by_file;
  for (const auto& output : job.outputs) {
    const auto [other, is_new] = by_file.emplace(real_path(output.path), &output);
    if (is_new) continue;
    const auto& first = other->second->name;
    at_place(output.place, [&] {
      fail(ErrorKind::bad_argument, R"(outputs "{}" and "{}" are both {})", printable(first), printable(output.name),
           printable(output.path.string()));
    });
  }
}

}  // namespace clpool::cli
