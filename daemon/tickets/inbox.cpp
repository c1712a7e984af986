#include "daemon/tickets/inbox.hpp"

#include "common/base/parallel.hpp"
#include "common/validation/ranges.hpp"
#include "worker/shared_area.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_sources = 256;

}  // namespace

Inbox::Inbox(Executor& executor, Dial dial, std::chrono::milliseconds max_lifetime)
    : port_(executor.fetches()),
      dial_(std::move(dial)),
      max_lifetime_(max_lifetime),
      courier_(*this, port_.bell, port_.ring.courier_asleep) {}

void Inbox::expect(std::uint64_t list, const wire::Fetch& fetch) {
  add({list, block_of(0, fetch.region(), fetch.pitch()).bytes(),
       std::chrono::milliseconds(std::min<std::uint64_t>(fetch.lifetime_ms(), max_lifetime_.count())),
       end_of(fetch.source()), fetch.secret()});
}

void Inbox::expect(std::uint64_t list, std::uint64_t size, std::shared_ptr<LocalParcels> local) {
  add({.list = list, .size = size, .lifetime = max_lifetime_, .local = std::move(local)});
}

void Inbox::add(const Wanted& wanted) {
  courier_.post([this, wanted] {
    Wanted& added = wanted_[std::exchange(next_parcel_, next_parcel_ + parcel_count(wanted.size))] = wanted;
    if (wanted.local || sources_.contains(wanted.source)) return;
    if (sources_.size() == max_sources) {
      added.failure = Error(ErrorKind::limit, fmt::format("a session fetches from at most {} others", max_sources));
      return;
    }
    // The default policy turns to `deferred` where no thread can be made, and the ticket then expires.
    sources_[wanted.source].dialling = std::async(dial_, wanted.source);
  });
}

void Inbox::refuse(const wire::Fetch& fetch) {
  if (fetch.secret().size() != ticket_secret_bytes) return;
  courier_.post_if_started([this, wanted = Wanted{.source = end_of(fetch.source()),
                                                  .secret = fetch.secret()}]() mutable { ask(0, wanted, 0); });
}

void Inbox::withdraw(std::uint64_t list, const Error& reason) {
  courier_.post_if_started([this, list, reason] {
    for (auto& [first, wanted] : wanted_) {
      if (wanted.list == list && !wanted.failure) wanted.failure = reason;
    }
  });
}

void Inbox::cut_links(const std::function<bool(const std::string&)>& unwanted) {
  courier_.post_if_started([this, unwanted] {
    for_each_source([&](const LinkEnd& end, Source& source) {
      if (source.link && unwanted(end.first)) fail(ErrorKind::denied, "it is no longer a worker");
    });
  });
}

/// Drops the sources for which `use` throws, and fails what was to come from them.
template <class Use>
void Inbox::for_each_source(Use use) {
  for (auto source = sources_.begin(); source != sources_.end();) {
    try {
      use(source->first, source->second);
      ++source;
    } catch (const Error& error) {
      for (auto& [first, wanted] : wanted_) {
        if (wanted.source == source->first && !wanted.failure)
          wanted.failure = Error(ErrorKind::lost, fmt::format("the session that offers it is lost: {}", error.what()));
      }
      source = sources_.erase(source);
    }
  }
}

bool Inbox::listen(const LinkEnd& end, Source& source) {
  if (!source.link) {
    if (source.dialling.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
    source.link.emplace(source.dialling.get());
  }
  return source.link->receive<wire::Parcel>([&](const wire::Parcel& parcel, std::span<const std::byte> bytes) {
    if (parcel.has_id()) take_parcel(end, parcel, bytes);
  });
}

void Inbox::take_parcel(const LinkEnd& from, const wire::Parcel& parcel, std::span<const std::byte> bytes) {
  const auto found = wanted_.find(parcel.id());
  if (found == wanted_.end() || found->second.source != from || found->second.failure) return;
  auto& [first, wanted] = *found;
  if (parcel.has_failure()) {
    wanted.failure = from_wire(parcel.failure());
    wanted.asked = 0;
    return;
  }
  if (wanted.done >= wanted.asked || bytes.size() != parcel_size(wanted.size, wanted.done))
    fail(ErrorKind::protocol, "it sent a parcel that was not asked for");
  std::ranges::copy(bytes, port_.bytes(first + wanted.done).data());
  port_.ring.slot(first + wanted.done).failed = false;
  port_.pass_turn(first + wanted.done++);
  wanted.awaited_since = never;
  if (wanted.done == parcel_count(wanted.size)) wanted_.erase(found);
}

void Inbox::ask(std::uint64_t first, Wanted& wanted, std::uint64_t parcels) {
  const auto source = sources_.find(wanted.source);
  if (source == sources_.end() || !source->second.link) return;
  wire::Ask ask;
  ask.set_secret(wanted.secret);
  ask.set_id(first);
  ask.set_size(wanted.size);
  ask.set_parcels(wanted.asked = parcels);
  source->second.link->add(ask);
}

void Inbox::read_local(std::uint64_t first, Wanted& wanted, std::uint64_t room) {
  // In halves, so that the device takes one while the other is read.
  const std::uint64_t count = std::min(parcel_slots / 2, parcel_count(wanted.size) - wanted.done);
  if (room < wanted.done + count || !wanted.local->is_ready()) return;
  in_parallel(count, 8, [&](std::uint64_t i) {
    const std::uint64_t parcel = wanted.done + i;
    wanted.local->read(parcel, port_.bytes(first + parcel).first(parcel_size(wanted.size, parcel)));
    port_.ring.slot(first + parcel).failed = false;
  });
  for (std::uint64_t i = 0; i < count; ++i) port_.pass_turn(first + wanted.done++);
  wanted.awaited_since = never;
}

bool Inbox::pursue(std::uint64_t first, Wanted& wanted, Deadline now) {
  const std::uint64_t before = wanted.done;
  const std::uint64_t room = std::min(room_end_ - first, parcel_count(wanted.size));
  if (port_.ring.awaited == first + wanted.done + 1) wanted.awaited_since = std::min(wanted.awaited_since, now);
  try {
    if (wanted.failure) {
      // The source is told, so that it does not hold the rest for this session.
      if (!wanted.secret.empty()) ask(first, wanted, 0);
      wanted.secret.clear();
      while (wanted.done < room) port_.pass_failure(first + wanted.done++, *wanted.failure);
    } else if (first < port_.ring.unwanted_below) {
      fail(ErrorKind::poisoned, "its list has failed");
    } else if (wanted.awaited_since != never && now - wanted.awaited_since > wanted.lifetime) {
      fail(ErrorKind::timeout, "the ticket expired: nothing was offered on it for {} s",
           static_cast<double>(wanted.lifetime.count()) / 1000);
    } else if (wanted.local) {
      read_local(first, wanted, room);
    } else if (room > wanted.asked) {
      ask(first, wanted, room);
    }
  } catch (const Error& error) {
    wanted.failure = error;
    return true;
  }
  return wanted.done != before;
}

bool Inbox::advance(Deadline now) {
  bool moved = false;
  for_each_source([&](const LinkEnd& end, Source& source) { moved |= listen(end, source); });
  while (room_end_ < next_parcel_ && port_.ring.is_empty(room_end_)) ++room_end_;
  for (auto next = wanted_.begin(); next != wanted_.end() && next->first < room_end_;) {
    auto& [first, wanted] = *next;
    moved |= pursue(first, wanted, now);
    next = wanted.done == parcel_count(wanted.size) ? wanted_.erase(next) : std::next(next);
  }
  for_each_source([&](const LinkEnd&, Source& source) {
    if (source.link) source.link->tend(now);
  });
  return moved;
}

int Inbox::watch(std::vector<pollfd>& watched) {
  bool polling = !wanted_.empty() && wanted_.begin()->second.local;
  for (auto& [end, source] : sources_) {
    if (source.link) watched.push_back(source.link->watch());
    polling |= !source.link;
  }
  return polling ? 1 : 50;
}

}  // namespace clpool
