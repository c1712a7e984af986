#pragma once

#include <deque>
#include <future>
#include <map>

#include "daemon/tickets/courier.hpp"
#include "daemon/tickets/local_parcels.hpp"
#include "proto/tickets.pb.h"
#include "worker/supervisor/executor.hpp"

namespace clpool {

/// Brings a session's executor what its lists fetch. It asks only for parcels that the executor's shared memory has
/// room for, and does so as soon as a list arrives, so that a parcel's way is one trip. Any thread may call it.
class Inbox : Courier::Route {
 public:
  /// Connects to a session that offers. It may wait, and throws if it cannot.
  using Dial = std::function<TlsStream(const LinkEnd&)>;

  Inbox(Executor& executor, Dial dial, std::chrono::milliseconds max_lifetime);

  // In the order of the commands that the executor is given.
  void expect(std::uint64_t list, const wire::Fetch& fetch);
  void expect(std::uint64_t list, std::uint64_t size, std::shared_ptr<LocalParcels> local);
  /// For a fetch that the executor is not given.
  void refuse(const wire::Fetch& fetch);
  /// Fails the list's fetches that have not arrived.
  void withdraw(std::uint64_t list, const Error& reason);
  void cut_links(const std::function<bool(const std::string& worker)>& unwanted);

 private:
  struct Wanted {
    std::uint64_t list = 0;
    std::uint64_t size = 0;
    std::chrono::milliseconds lifetime{};
    LinkEnd source;
    std::string secret;
    std::shared_ptr<LocalParcels> local;
    std::uint64_t asked = 0;
    std::uint64_t done = 0;  ///< Parcels given to the executor.
    Deadline awaited_since = never;
    std::optional<Error> failure;
  };
  struct Source {
    std::future<TlsStream> dialling;
    std::optional<Link> link;
  };

  bool advance(Deadline now) override;
  bool has_work() const override { return !wanted_.empty(); }
  int watch(std::vector<pollfd>& watched) override;

  void add(const Wanted& wanted);
  bool listen(const LinkEnd& end, Source& source);
  void take_parcel(const LinkEnd& from, const wire::Parcel& parcel, std::span<const std::byte> bytes);
  bool pursue(std::uint64_t first, Wanted& wanted, Deadline now);
  void read_local(std::uint64_t first, Wanted& wanted, std::uint64_t room);
  void ask(std::uint64_t first, Wanted& wanted, std::uint64_t parcels);
  template <class Use>
  void for_each_source(Use use);

  ParcelPort port_;
  Dial dial_;
  std::chrono::milliseconds max_lifetime_;
  std::uint64_t next_parcel_ = 0;
  std::uint64_t room_end_ = 0;              ///< The parcels below this have had a slot of their own.
  std::map<std::uint64_t, Wanted> wanted_;  ///< By the number of its first parcel.
  std::map<LinkEnd, Source> sources_;
  Courier courier_;
};

}  // namespace clpool
