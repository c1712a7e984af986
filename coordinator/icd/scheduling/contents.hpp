#pragma once

#include "coordinator/icd/scheduling/stream.hpp"

namespace clpool::icd {

/// A buffer or an image in one session, which counts against the member's share while it lives.
class Allocation {
 public:
  Allocation(std::shared_ptr<Link> link, std::uint64_t size, const std::optional<ImageShape>& shape);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { link_->released += counted_; }

  /// What the worker counts for it.
  static std::uint64_t counted_bytes(std::uint64_t size, const std::optional<ImageShape>& shape);

  const Image image;  ///< Empty for a buffer.
  const RawBuffer bytes;

 private:
  std::shared_ptr<Link> link_;
  std::uint64_t counted_;
};

/// The bytes of a buffer, or the packed pixels of an image: which of the context's streams hold them, and how they get
/// to another. A stream has a copy from its first use on. They move as a whole: within the worker between
/// siblings, of which only the oldest keeps its copy, and through the host between devices.
class Contents {
 public:
  /// `program_memory` is read at the first use. Without it, the bytes start as zeros.
  Contents(std::size_t size, std::optional<ImageShape> shape, const HostBlock& program_memory)
      : size_(size), shape_(shape), program_memory_(program_memory) {}

  std::size_t size() const { return size_; }
  /// The oldest stream on that device that has a copy, or null.
  Stream* holder_on(const PoolDevice& device) const;
  /// The stream's copy, current or not. It may wait for room.
  std::shared_ptr<Allocation> on(Stream& stream);
  /// True if the copy is current for the stream's next command. Otherwise the bytes are on their way, and the driver's
  /// thread will look again when they arrive, or they are lost and the stream has failed.
  bool bring_to(Stream& stream);
  /// The stream has been given a command that writes.
  void written_by(Stream& stream);
  /// Reads the program's memory now, if that is still to be done.
  void copy_program_memory();

 private:
  struct Copy {
    /// Frees it, once no command that was placed there is left.
    void give_up();

    Stream* stream = nullptr;
    std::shared_ptr<Allocation> allocation;
    std::weak_ptr<Allocation> given_up;
    bool is_current = false;
  };
  /// Takes back one that was given up and still lives.
  Copy& copy_on(Stream& stream);
  bool try_to_allocate(Stream& stream);
  void make_room(Stream& stream);
  void mark_current(Stream& stream);
  void pass_to_sibling(const Copy& from, const Copy& to);
  void fetch(const Copy& from);

  std::size_t size_;
  std::optional<ImageShape> shape_;
  std::vector<Copy> copies_;  ///< By the stream's place.
  HostBlock program_memory_;
  std::shared_ptr<std::byte> on_host_;
  std::shared_ptr<Batch> fetch_;  ///< What fills `on_host_`.
};

}  // namespace clpool::icd
