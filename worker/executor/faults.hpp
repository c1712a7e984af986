#pragma once

#include <memory>
#include <vector>

#include "proto/session.pb.h"
#include "worker/executor/buffers.hpp"
#include "worker/executor/programs.hpp"

namespace clpool {

/// Collects the out-of-bounds accesses that checked kernels record. Within a list, a kernel shares one record among its
/// dispatches, and it is read once, at the end.
class Faults {
 public:
  /// One record, lent to one kernel in one list.
  struct Loan {
    std::uint32_t record = 0;
    std::shared_ptr<BuiltProgram> program;
    std::uint32_t kernel = 0;
    bool fails = true;
    bool windows = false;
  };

  Faults(Buffers& buffers, Timeline& timeline, SharedArea& area)
      : buffers_(buffers), timeline_(timeline), area_(area) {}

  /// The record for a dispatch. What it finds goes to `outcome`, which must live until the list's steps have run.
  const DeviceBuffer& record_for(const Loan& wanted, wire::Outcome& outcome);
  bool any_lent() const { return !lent_.empty(); }
  /// Reads the records that are lent, and has a step judge them.
  void collect(wire::Outcome& outcome);

 private:
  struct Record {
    DeviceBuffer buffer;
    bool clean = false;
  };
  std::uint32_t take_record(std::uint64_t size);
  void judge(const Loan& loan, wire::Outcome& outcome);

  Buffers& buffers_;
  Timeline& timeline_;
  SharedArea& area_;
  std::vector<Record> records_;
  std::vector<std::uint32_t> free_;
  std::vector<Loan> lent_;
};

/// What a kernel copies into a fault record: the list's command, and the recording's if that is a replay.
std::uint64_t dispatch_tag(std::uint32_t command, std::optional<std::uint32_t> recorded);

}  // namespace clpool
