#pragma once

#include <clpool/session.hpp>

#include "coordinator/trace/record.hpp"

namespace clpool::wire {
class Device;
}

namespace clpool::trace {

/// Copies one session's messages to the trace. Only a traced process makes one.
class Tap {
 public:
  Tap(std::string_view node, const wire::Device& device);

  /// With the bytes of the caller's memory that it writes and reads.
  void request(std::string_view message, std::uint64_t written = 0, std::uint64_t read = 0) const;
  void reply(std::span<const std::byte> message) const;
  void list_end(const Traffic& traffic) const;
  void closed(const Traffic& traffic) const;

 private:
  void add(Record record) const;

  std::uint64_t session_;
};

}  // namespace clpool::trace
