#include "coordinator/pool/pool_state.hpp"

#include <algorithm>
#include <map>

#include "common/base/fail.hpp"
#include "coordinator/trace/spans.hpp"

namespace clpool {
namespace {

constexpr int max_asking_rounds = 4;
constexpr int max_catch_ups = 3;
constexpr std::chrono::milliseconds hurried_reach{1'500};

/// One question on its way round the pool. The usual case is a single round of calls.
class Asking {
 public:
  Asking(const Peers& peers, const Question& question) : peers_(peers), question_(question) {}

  void run() {
    bool searched = false;
    for (int round = 0; round < max_asking_rounds; ++round) {
      const auto before = digest();
      catch_up(ask_the_rest());
      if (digest() != before) continue;
      if (std::exchange(searched, true) || question_.hurry || !should_search() || !search()) return;
    }
  }

  std::vector<MemberAnswer> results() {
    std::vector<MemberAnswer> all;
    const auto roster = peers_.membership().roster();
    for (const auto& [key, member] : roster->members()) {
      if (!question_.hello_for(member)) continue;
      const auto asked = answers_.find(key);
      all.push_back(
          {member, asked != answers_.end()
                       ? std::move(asked->second)
                       : Answer{.key = key, .error = Error(ErrorKind::unreachable, "has not run clpoold yet")}});
    }
    std::ranges::sort(all, {}, [](const MemberAnswer& one) { return one.member.name; });
    return all;
  }

 private:
  std::string digest() const { return peers_.membership().roster()->digest(); }

  /// Calls the members that have not answered, unless they were tried at the same addresses. Returns the calls made.
  std::vector<Call> ask_the_rest() {
    const auto roster = peers_.membership().roster();
    std::vector<Call> calls;
    for (auto& call : peers_.daemons()) {
      const auto* member = roster->find(call.key);
      auto hello = member != nullptr ? question_.hello_for(*member) : std::nullopt;
      if (!hello) continue;
      auto request = hello->SerializeAsString();
      if (const auto tried = tried_.find(call.key); tried != tried_.end()) {
        const bool reached = !answers_[call.key].address.empty();
        if (reached ? tried->second.request == request : tried->second.addresses == call.addresses) continue;
      }
      tried_[call.key] = {call.addresses, std::move(request)};
      call.hello = std::move(*hello);
      calls.push_back(std::move(call));
    }
    Patience patience{.enough = question_.enough};
    if (question_.hurry) patience.to_reach = hurried_reach;
    trace::Wait waiting(trace::Awaited::devices);
    waiting.ends_with(!calls.empty());
    for (auto& answer : peers_.call(calls, patience)) {
      answer.stream.reset();
      answers_[answer.key] = std::move(answer);
    }
    return calls;
  }

  /// Syncs with a few of the nodes whose roster differs from this one's.
  void catch_up(const std::vector<Call>& calls) {
    int done = 0;
    for (const auto& call : calls) {
      const auto& answer = answers_[call.key];
      const auto& theirs = answer.welcome.roster_digest();
      if (theirs.empty() || theirs == digest() || ++done > max_catch_ups) continue;
      peers_.sync({{call.key, {answer.address}}}, Kernels::ignore);
    }
  }

  bool should_search() const {
    const auto any = [&](const auto& test) {
      return std::ranges::any_of(answers_, [&](const auto& entry) { return test(entry.second); });
    };
    return !any(question_.enough) && (answers_.empty() || any([](const Answer& one) { return one.address.empty(); }));
  }

  /// Asks the daemons that were left out, and then mDNS. True if that brought news.
  bool search() {
    const auto before = digest();
    auto others = peers_.daemons();
    std::erase_if(others, [&](const Call& call) { return tried_.contains(call.key); });
    peers_.sync(std::move(others), Kernels::ignore, {.enough = [](const Answer& answer) { return !answer.error; }});
    return digest() != before || peers_.discover(Kernels::ignore);
  }

  struct Tried {
    std::vector<std::string> addresses;
    std::string request;
  };

  const Peers& peers_;
  const Question& question_;
  std::map<std::string, Tried> tried_;
  std::map<std::string, Answer> answers_;
};

}  // namespace

const Member& require_worker(const Roster& roster, const std::string& name) {
  const auto& member = roster.named(name);
  if (!member.roles.serves()) {
    fail(ErrorKind::denied, "{0} lacks the worker role, so it is sent no jobs; an admin can run `clpool role {0} {1}`",
         member.name, Roles{member.roles.bits | Roles::worker}.text());
  }
  return member;
}

Call call_to_worker(const Peers& peers, const std::string& key, const std::string& name) {
  for (auto& call : peers.daemons()) {
    if (call.key == key) return std::move(call);
  }
  fail(ErrorKind::unreachable, "{} has no address, or is no longer a member", name);
}

std::vector<MemberAnswer> Pool::State::ask(const Question& question) const {
  auto& membership = peers.membership();
  membership.refresh();
  Asking asking(peers, question);
  asking.run();
  membership.self();
  return asking.results();
}

std::vector<MemberAnswer> Pool::State::ask_workers(const wire::Hello& hello) const {
  return ask({[&](const Member& member) {
    return member.roles.serves() && !member.addresses.empty() ? std::optional(hello) : std::nullopt;
  }});
}

}  // namespace clpool
