#pragma once

#include <filesystem>

#include "common/base/files.hpp"
#include "common/base/scratch.hpp"
#include "coordinator/cli/arrays/mapping.hpp"

namespace clpool::cli {

/// The file that `path` leads to: absolute, and with links followed, so that two names for one file compare equal.
std::filesystem::path real_path(const std::filesystem::path& path);

/// A buffer on its way into an array file. Nothing is seen at the path before `commit`.
class Output {
 public:
  /// Refuses all that is known by now to go wrong: the shape, the folder, or the room on the disk. With
  /// `may_need_16_bits`, a PNG of any type takes that depth if a value is above 255.
  Output(const std::filesystem::path& path, const BufferForm& form, bool cast, bool may_need_16_bits);

  /// The next whole elements, as the device lays them out.
  void append(std::span<const std::byte> elements);
  /// After the last elements. All that can fail but `commit` has then been done.
  void finish();
  void commit() { file_.commit(); }
  int fd() const { return file_.fd(); }

 private:
  void reserve(std::uint64_t bytes) const;
  void scale_to_samples(std::span<const std::byte> elements, std::span<std::byte> samples) const;
  void keep_boolean_or_widen(std::span<const std::byte> elements);

  FileFormat format_;
  bool cast_;
  bool depth_by_values_ = false;
  std::optional<Type> scaled_from_;  ///< The pixel of an image of floats, if that is saved as a PNG.
  std::filesystem::path path_;
  AtomicFile file_;
  ArrayForm array_;
  Mapping mapping_;
  std::uint64_t appended_ = 0;
  ScratchBytes converted_;
  std::span<std::byte> image_;
};

}  // namespace clpool::cli
