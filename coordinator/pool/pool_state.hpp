#pragma once

#include <clpool/pool.hpp>
#include <functional>
#include <optional>

#include "common/identity/peers.hpp"

namespace clpool {

/// What one member answered. Its stream is closed.
struct MemberAnswer {
  Member member;
  Answer answer;
};

/// What to ask the pool.
struct Question {
  /// Nothing leaves the member out.
  std::function<std::optional<wire::Hello>(const Member&)> hello_for;
  /// After an answer that satisfies this, silent nodes are hardly waited for. Without one, the pool is searched for
  /// nodes that are new or have moved.
  std::function<bool(const Answer&)> enough = [](const Answer& answer) { return !answer.error; };
  bool hurry = false;  ///< As in Needs.
};

/// Throws unless the node of that name may be sent jobs.
const Member& require_worker(const Roster& roster, const std::string& name);
/// A call without its Hello. Throws if that worker has no address.
Call call_to_worker(const Peers& peers, const std::string& key, const std::string& name);
/// For a call to the one worker that will do.
inline constexpr std::chrono::seconds time_to_reach_worker{10};

struct Pool::State {
  /// Asks the members at once, and takes in any news of the roster that they have. It gives one answer or error for
  /// each member that the question is for, by name. Throws `denied` if this node is no longer a member.
  std::vector<MemberAnswer> ask(const Question& question) const;
  /// The same Hello for every member with the worker role that has run a daemon.
  std::vector<MemberAnswer> ask_workers(const wire::Hello& hello) const;

  Peers peers;
  std::filesystem::path speeds_file;  ///< Empty for a private pool.
};

}  // namespace clpool
