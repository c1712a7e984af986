#pragma once

#include <clpool/work.hpp>
#include <filesystem>

#include "coordinator/cli/arrays/file_bytes.hpp"
#include "coordinator/cli/arrays/mapping.hpp"

namespace clpool::cli {

/// Large files are checked in blocks of about this size.
inline constexpr std::uint64_t block_bytes = 16U << 20U;

/// Calls `use(first, count)` for one block of the buffer's elements after another.
template <class Use>
void for_each_block(const BufferForm& form, Use use) {
  const auto per_block = std::max<std::uint64_t>(block_bytes / form.element.size, 1);
  for (std::uint64_t first = 0, count = form.count(); first < count; first += per_block) {
    use(first, std::min(per_block, count - first));
  }
}

/// What a file is read as. With neither, its own type serves.
struct Wanted {
  const Type* element = nullptr;
  const Parameter* image = nullptr;  ///< Without an `element`, the pixels are as near to the file's as this permits.
};

/// An array file, read as the elements of a buffer. Any thread may call it.
class Input {
 public:
  /// Refuses all that can be wrong with the file, a value that would change included.
  Input(const std::filesystem::path& path, Wanted wanted, bool cast);
  /// The same from a file that is open already.
  Input(std::shared_ptr<const FileBytes> file, FileFormat format, Wanted wanted, bool cast);

  const BufferForm& form() const { return form_; }
  const FileBytes& file() const { return *file_; }
  /// Whether the kernels get a PNG's samples in the range of 16 bits.
  bool is_16_bit_image() const { return is_image_ && array_.type.scalar == Scalar::u16; }
  /// Elements as the device lays them out: straight from the file if it has them so, and otherwise in `scratch`.
  std::span<const std::byte> read(std::uint64_t first, std::uint64_t count, ScratchBytes& scratch) const;
  /// Gives back the memory that reading them took.
  void release(std::uint64_t first, std::uint64_t count) const;
  /// False if they were all taken from the file when it was opened.
  bool reads_file() const { return !is_image_; }

 private:
  void open(FileFormat format, Wanted wanted);
  void open_raw(const Type& element);

  std::shared_ptr<const FileBytes> file_;
  ScratchBytes decoded_;
  bool is_image_ = false;
  bool cast_;
  ArrayForm array_;
  bool fortran_order_ = false;
  std::span<const std::byte> data_;
  Mapping mapping_;
  BufferForm form_;
};

/// Any range of the elements' bytes. The memory that reading them took is given back with the result.
HostBytes lend_bytes(std::shared_ptr<const Input> input, std::uint64_t offset, std::uint64_t size);

}  // namespace clpool::cli
