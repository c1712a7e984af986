#pragma once

#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace clpool::fuzz {

struct Target {
  std::string name;
  std::vector<std::string> seeds;
  /// May refuse the input with a clpool::Error. Anything else that it throws is a finding.
  std::function<void(std::string_view)> take;
  /// Changes an input in a way that its format survives, which a change of bytes rarely does.
  std::function<std::string(const std::string&, std::mt19937_64&)> mutate;
};

Target frames_target();
Target fragments_target();
Target link_target();
Target npy_target();
Target job_target();

inline std::vector<Target> all_targets() {
  return {frames_target(), fragments_target(), link_target(), npy_target(), job_target()};
}

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

template <class Items>
const auto& pick(const Items& items, std::mt19937_64& random) {
  return items[random() % items.size()];
}

/// A small number, or one near a power of two.
inline std::uint64_t edgy_number(std::mt19937_64& random) {
  if (random() % 2 == 0) return random() % 17;
  const std::uint64_t power = std::uint64_t{2} << random() % 64;
  return power + random() % 9 - 4;
}

}  // namespace clpool::fuzz
