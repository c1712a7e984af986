// libFuzzer's entry points. $CLPOOL_FUZZ names the target, and its seeds go into the folder $CLPOOL_FUZZ_CORPUS.

#include <clpool/error.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.hpp"

namespace {

clpool::fuzz::Target chosen_target;

}  // namespace

extern "C" {

[[gnu::weak]] std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* const name = std::getenv("CLPOOL_FUZZ");
  for (const auto& target : clpool::fuzz::all_targets()) {
    if (name != nullptr && target.name == name) chosen_target = target;
  }
  clpool::fuzz::require(!chosen_target.name.empty(), "CLPOOL_FUZZ is frames, fragments, link, npy or job");
  if (const char* const corpus = std::getenv("CLPOOL_FUZZ_CORPUS")) {
    for (std::size_t i = 0; i < chosen_target.seeds.size(); ++i)
      std::ofstream(std::filesystem::path(corpus) / ("seed-" + std::to_string(i))) << chosen_target.seeds[i];
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    chosen_target.take({data, size});
  } catch (const clpool::Error& error) {
    clpool::fuzz::require(error.kind() != clpool::ErrorKind::internal, error.what());
  }
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size, unsigned seed) {
  std::mt19937_64 random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  return chosen_target.mutate({data, size}, random).copy(data, max_size);
}
}
