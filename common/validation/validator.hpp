#pragma once

#include <clpool/error.hpp>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "common/validation/image_rules.hpp"
#include "proto/commands.pb.h"
#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clpool {

inline constexpr std::uint32_t max_list_commands = 65536;
inline constexpr std::uint64_t max_update_bytes = 64U << 10U;
inline constexpr std::uint64_t max_pattern_bytes = 128;
inline constexpr std::size_t max_name_bytes = 256;
inline constexpr std::size_t max_session_buffers = 262144;
inline constexpr std::size_t max_session_events = 65536;
inline constexpr std::size_t max_session_programs = 4096;
inline constexpr std::uint64_t max_recorded_bytes = 16U << 20U;

using KernelTable = google::protobuf::RepeatedPtrField<wire::Kernel>;

/// A buffer or event that a list depends on.
struct Touch {
  std::uint64_t id = 0;
  bool writes = false;
  auto operator<=>(const Touch&) const = default;
};

struct KernelId {
  std::uint64_t program = 0;
  std::uint32_t index = 0;
  auto operator<=>(const KernelId&) const = default;
};

/// What checked commands add up to.
struct Tally {
  std::vector<Touch> touched;
  std::vector<KernelId> kernels;
  std::vector<std::uint64_t> replayed;
  std::uint64_t dispatches = 0;
  std::uint64_t payload_bytes = 0;
  std::uint64_t result_bytes = 0;
  std::uint64_t upload_chunks = 0;
  std::uint64_t download_chunks = 0;
  std::uint64_t offered_parcels = 0;
  std::uint64_t fetched_parcels = 0;
  bool keeps = false;

  /// Keeps the vectors' memory.
  void clear() {
    touched.clear();
    kernels.clear();
    replayed.clear();
    dispatches = payload_bytes = result_bytes = upload_chunks = download_chunks = 0;
    offered_parcels = fetched_parcels = 0;
    keeps = false;
  }
};

/// The same error, naming the command.
Error at_command(const Error& error, const wire::Command& command, std::uint32_t index);

/// A list that has passed every rule. Only the Validator makes one, and an executor is given nothing else.
class ValidatedList {
 public:
  const wire::CommandList& list() const { return *list_; }

 private:
  friend class Validator;
  explicit ValidatedList(const wire::CommandList& list) : list_(&list) {}
  const wire::CommandList* list_;
};

/// Every rule that a command must pass, with as much of a session's state as the rules need. It does no I/O, so a
/// client runs it as commands are added, and the worker again before any of a list runs.
class Validator {
 public:
  Validator(wire::Device device, std::uint64_t memory_limit);

  void add_program(std::uint64_t id, std::shared_ptr<const KernelTable> kernels);
  const wire::Kernel& kernel(KernelId id) const;
  std::uint64_t memory() const { return memory_; }
  std::uint64_t memory_limit() const { return memory_limit_; }
  void set_memory_limit(std::uint64_t bytes) { memory_limit_ = bytes; }
  void take_access(std::uint64_t buffer, std::uint32_t access) { buffers_.at(buffer).access &= ~access; }

  /// Checks one command against the session as it is, and adds it to `tally`. Changes nothing else.
  void check(const wire::Command& command, std::uint32_t index, Tally& tally) const;
  /// The same for a command of a recording.
  void check_recorded(const wire::Command& command, std::uint32_t index, Tally& tally) const;

  /// Checks a whole list, and then lets `admit` refuse it too. If either throws, the session is as it was.
  ValidatedList validate(const wire::CommandList& list, std::uint64_t payload_bytes, Tally& tally,
                         const std::function<void(const Tally&)>& admit = {});

 private:
  struct BufferSpec {
    std::string name;
    std::uint64_t size = 0;
    std::uint32_t access = 0;
    std::uint32_t usage = 0;
    ImageSpec image;

    std::uint64_t memory() const { return image ? padded_bytes(image) : size; }
  };
  struct Recorded {
    wire::RecordList record;
    Tally tally;
    std::uint64_t bytes = 0;
  };
  class Rules;
  class Transaction;

  wire::Device device_;
  std::uint64_t memory_limit_;
  std::uint64_t memory_ = 0;
  std::uint64_t recorded_bytes_ = 0;
  std::uint64_t last_id_ = 0;  ///< Of the newest buffer or recording.
  std::unordered_map<std::uint64_t, BufferSpec> buffers_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const KernelTable>> programs_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const Recorded>> recordings_;
  std::unordered_set<std::uint64_t> signalled_;
};

}  // namespace clpool
