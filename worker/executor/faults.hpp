#pragma once

#include <memory>
#include <vector>

#include "proto/session.pb.h"
#include "worker/executor/buffers.hpp"
#include "worker/executor/programs.hpp"

namespace clpool {

/// Collects the out-of-bounds accesses that checked kernels record. The records form a ring in one buffer, so that one
/// read brings those of all of a list's kernels.
class Faults {
 public:
  /// One record, lent to the dispatches of one kernel in one list.
  struct Loan {
    wire::Outcome* outcome = nullptr;  ///< Takes what is found, and must live until the record is judged.
    std::shared_ptr<BuiltProgram> program;
    std::uint32_t kernel = 0;
    bool fails = true;
    bool windows = false;

    bool operator==(const Loan&) const = default;
  };
  struct Record {
    cl_mem buffer = nullptr;
    std::uint32_t index = 0;
  };

  Faults(Buffers& buffers, Timeline& timeline, SharedArea& area)
      : buffers_(buffers), timeline_(timeline), area_(area) {}

  Record record_for(const Loan& wanted);
  bool any_lent() const { return !lent_.empty(); }
  /// Reads the records that are lent, and has a step judge them.
  void collect();

 private:
  void judge(const Loan& loan, const FaultRecord& fault);

  Buffers& buffers_;
  Timeline& timeline_;
  SharedArea& area_;
  DeviceBuffer ring_;
  std::vector<Loan> lent_;  ///< Of the records from `first_lent_` on. They never wrap around.
  std::uint32_t first_lent_ = 0;
  std::uint32_t unjudged_ = 0;  ///< Records that are lent or being read.
  bool spoiled_ = false;        ///< The ring may have a record that is not zeros.
};

/// What a kernel copies into a fault record: the list's command, and the recording's if that is a replay.
std::uint64_t dispatch_tag(std::uint32_t command, std::optional<std::uint32_t> recorded);

}  // namespace clpool
