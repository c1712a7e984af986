#pragma once

#include <clpool/types.hpp>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace clpool {

/// A kernel on one worker's allowlist.
struct AllowedKernel {
  std::string node;
  Signature signature;
  std::string file;  ///< The base name that its source had.
  std::vector<std::string> options;
  std::string author;                  ///< Empty unless it was published.
  std::vector<std::uint32_t> devices;  ///< The node's devices that can run it.
  std::vector<std::string> problems;   ///< Why the others cannot.
};

struct Catalog {
  std::vector<AllowedKernel> kernels;
  std::vector<std::string> answered;            ///< The workers that answered.
  std::map<std::string, std::string> problems;  ///< By node: why its kernels, or some of them, are missing.
};

}  // namespace clpool
