#pragma once

#include <deque>
#include <list>
#include <map>

#include "daemon/tickets/courier.hpp"
#include "proto/tickets.pb.h"
#include "worker/supervisor/executor.hpp"

namespace clpool {

/// Hands what a session offers to the sessions that hold its tickets. The parcels wait in the executor's shared memory,
/// so the daemon keeps none. Any thread may call it.
class Outbox : Courier::Route {
 public:
  Outbox(Executor& executor, std::chrono::milliseconds max_lifetime);

  /// In the order of the commands that the executor is given.
  void expect(std::uint64_t list, const wire::Offer& offer);
  /// For an offer that the executor is not given.
  void refuse(const wire::Offer& offer, const Error& reason);
  /// Ends those of the list's tickets that have not been fetched.
  void withdraw(std::uint64_t list, const Error& reason);
  void add_link(const LinkEnd& receiver, Link link);
  void cut_links(const std::function<bool(const std::string& worker)>& unwanted);

 private:
  using Claim = std::pair<LinkEnd, std::string>;  ///< A receiver and a secret. Neither is of any use alone.
  struct Offered {
    Claim claim;
    std::uint64_t list = 0;
    std::uint64_t size = 0;
    std::chrono::milliseconds lifetime{};
    std::uint64_t first = 0;  ///< The number of its first parcel.
    std::uint64_t done = 0;   ///< Parcels sent or thrown away.
    Deadline waiting_since = never;
    bool ended = false;
  };
  struct Receiver {
    Link link;
    std::map<std::string, wire::Ask> asks;  ///< By secret.
    std::uint64_t unread_refusals = 0;
  };

  bool advance(Deadline now) override;
  bool has_work() const override { return !offers_.empty(); }
  int watch(std::vector<pollfd>& watched) override;

  void take_ask(const LinkEnd& from, Receiver& receiver, const wire::Ask& ask);
  bool deliver(Offered& offer, Deadline now);
  bool send_parcel(Offered& offer, Receiver& receiver);
  void end(Offered& offer, const Error& reason);
  void remember_end(const Claim& claim, const Error& reason);
  void end_offers_to(const LinkEnd& receiver);
  template <class Use>
  void for_each_receiver(Use use);

  ParcelPort port_;
  std::chrono::milliseconds max_lifetime_;
  std::uint64_t next_parcel_ = 0;
  std::list<Offered> offers_;
  std::map<LinkEnd, Receiver> receivers_;
  std::map<Claim, Error> ended_;  ///< So that a late fetch learns why at once.
  std::deque<Claim> ended_order_;
  Courier courier_;
};

}  // namespace clpool
