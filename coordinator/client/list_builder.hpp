#pragma once

#include "coordinator/client/connection.hpp"

namespace clpool::client {

/// What a List is made of: checks each command, and adds it to the last segment or to a recording.
class ListBuilder {
 public:
  /// What a command brings along that is not in its message.
  struct Extras {
    std::optional<HostRange> host;
    std::shared_ptr<const KernelState> kernel;
    std::chrono::milliseconds patience{};
  };

  ListBuilder(std::shared_ptr<Connection> connection, RecordingState* recording)
      : connection_(std::move(connection)), recording_(recording) {}

  /// `encode(command, uses, extras)` fills in the command. If anything throws, the list is as it was.
  template <class Encode>
  void add(Encode encode) {
    auto& request = thread_scratch().make<wire::Request>();
    wire::Command& command = *request.mutable_list()->add_commands();
    const std::size_t uses = draft_.uses.size();
    try {
      Extras extras;
      try {
        encode(command, draft_.uses, extras);
        require_own(uses);
      } catch (const Error& error) {
        throw at_command(error, command, draft_.commands);
      }
      append(request, extras);
    } catch (...) {
      draft_.uses.resize(uses);
      throw;
    }
  }

  Connection& connection() const { return *connection_; }
  Draft& draft() { return draft_; }
  /// Leaves the list empty.
  Draft take_for(const Connection& connection);

 private:
  void require_own(std::size_t first_use) const;
  void append(const wire::Request& request, const Extras& extras);
  Segment& segment_for(const wire::Request& request, const Extras& extras);

  std::shared_ptr<Connection> connection_;
  RecordingState* recording_;  ///< The owner, if the list is being recorded.
  Draft draft_;
  bool cut_ = true;  ///< The next command starts a segment.
};

}  // namespace clpool::client
