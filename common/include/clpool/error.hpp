#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace clpool {

/// Why something failed. The numbers travel on the wire, so new kinds go at the end.
enum class ErrorKind : std::uint32_t {
  internal,          ///< A fault in clpool itself.
  usage,             ///< A call or command line that makes no sense, such as submitting an unfinished recording.
  bad_input,         ///< A file, link or setting that cannot be understood.
  io,                ///< A local file or process failed.
  no_pool,           ///< This node has not joined a pool.
  no_device,         ///< No device fits the job.
  unreachable,       ///< A node could not be reached.
  version_mismatch,  ///< The other end, or a stored file, belongs to another release.
  protocol,          ///< The other end broke the protocol.
  denied,            ///< This node is unknown there, or lacks the role.
  not_allowed,       ///< The kernel is not on the worker's allowlist.
  ambiguous,         ///< A name fits more than one kernel.
  build_failed,      ///< The kernel does not compile, or cannot be made safe.
  unsupported,       ///< The device lacks a feature, such as fp64.
  bad_handle,        ///< A buffer, kernel, event or recording that is not this session's.
  bad_argument,      ///< A kernel argument is missing, extra, mistyped or out of range.
  bad_grid,          ///< The grid's dimensions, size or offset.
  bad_group,         ///< The group size.
  bad_range,         ///< A range is outside its buffer, misaligned or malformed.
  bad_access,        ///< The buffer's declared access or usage forbids the command.
  overlap,           ///< Ranges that must be apart overlap.
  out_of_memory,     ///< Device memory, local memory or a quota.
  limit,             ///< Another stated limit.
  out_of_bounds,     ///< A kernel indexed outside its buffer.
  timeout,           ///< A dispatch passed its deadline.
  stuck_wait,        ///< Nothing signalled the event that a list waits for.
  cancelled,         ///< The caller cancelled it.
  poisoned,          ///< It follows a failure that has not been acknowledged.
  device,            ///< The device's driver reported an error, or crashed.
  lost,              ///< The session has ended, and its buffers with it.
};

std::string_view to_string(ErrorKind kind);

/// The one exception type of clpool. The message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, std::optional<std::uint32_t> command = {})
      : std::runtime_error(message), kind_(kind), command_(command) {}

  ErrorKind kind() const { return kind_; }
  /// The index, in its list, of the command at fault.
  std::optional<std::uint32_t> command() const { return command_; }
  /// The same error, as "context: message".
  Error within(std::string_view context) const;

 private:
  ErrorKind kind_;
  std::optional<std::uint32_t> command_;
};

}  // namespace clpool
