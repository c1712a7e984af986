#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

#include "common/base/crypto.hpp"
#include "common/base/text.hpp"

namespace clpool {

/// A temporary folder of files.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directory(root); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(root); }

  std::filesystem::path write(const std::filesystem::path& name, std::string_view text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name, std::ios::binary) << text;
    return root / name;
  }

  const std::filesystem::path root = std::filesystem::temp_directory_path() / ("clpool-test-" + hex(random_bytes(8)));
};

}  // namespace clpool
