#include "daemon/tickets/outbox.hpp"

#include "common/validation/ranges.hpp"
#include "worker/shared_area.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_remembered_ends = 1024;
constexpr std::ptrdiff_t max_links_per_worker = 16;

void send_failure(Link& link, std::uint64_t id, const Error& reason) {
  wire::Parcel parcel;
  parcel.set_id(id);
  to_wire(reason, *parcel.mutable_failure());
  link.add(parcel);
}

}  // namespace

Outbox::Outbox(Executor& executor, std::chrono::milliseconds max_lifetime)
    : port_(executor.offers()), max_lifetime_(max_lifetime), courier_(*this, port_.bell, port_.ring.courier_asleep) {}

void Outbox::expect(std::uint64_t list, const wire::Offer& offer) {
  const Offered offered{{end_of(offer.receiver()), offer.secret()},
                        list,
                        block_of(0, offer.region(), offer.pitch()).bytes(),
                        std::chrono::milliseconds(std::min<std::uint64_t>(offer.lifetime_ms(), max_lifetime_.count()))};
  courier_.post([this, offered] {
    offers_.emplace_back(offered).first = next_parcel_;
    offers_.back().ended = ended_.contains(offered.claim);
    next_parcel_ += parcel_count(offered.size);
  });
}

void Outbox::refuse(const wire::Offer& offer, const Error& reason) {
  if (offer.secret().size() != ticket_secret_bytes || offer.receiver().worker().size() != node_key_bytes) return;
  courier_.post(
      [this, claim = Claim(end_of(offer.receiver()), offer.secret()), reason] { remember_end(claim, reason); });
}

void Outbox::withdraw(std::uint64_t list, const Error& reason) {
  courier_.post_if_started([this, list, reason] {
    for (Offered& offer : offers_) {
      if (offer.list == list) end(offer, reason);
    }
  });
}

void Outbox::add_link(const LinkEnd& receiver, Link link) {
  courier_.post([this, receiver, link = std::make_shared<Link>(std::move(link))] {
    if (receivers_.erase(receiver) > 0) end_offers_to(receiver);
    const auto same_worker = [&](const auto& other) { return other.first.first == receiver.first; };
    if (std::ranges::count_if(receivers_, same_worker) < max_links_per_worker)
      receivers_.emplace(receiver, Receiver{std::move(*link)});
  });
}

void Outbox::cut_links(const std::function<bool(const std::string&)>& unwanted) {
  courier_.post_if_started([this, unwanted] {
    for_each_receiver([&](const LinkEnd& end, Receiver&) {
      if (unwanted(end.first)) fail(ErrorKind::denied, "it is no longer a worker");
    });
  });
}

/// Drops the receivers for which `use` throws.
template <class Use>
void Outbox::for_each_receiver(Use use) {
  for (auto receiver = receivers_.begin(); receiver != receivers_.end();) {
    try {
      use(receiver->first, receiver->second);
      ++receiver;
    } catch (const Error&) {
      end_offers_to(receivers_.extract(receiver++).key());
    }
  }
}

void Outbox::end_offers_to(const LinkEnd& receiver) {
  for (Offered& offer : offers_) {
    if (offer.claim.first == receiver)
      end(offer, {ErrorKind::lost, "the offer was dropped, as this session was not connected to collect it"});
  }
}

void Outbox::end(Offered& offer, const Error& reason) {
  if (!std::exchange(offer.ended, true)) remember_end(offer.claim, reason);
}

void Outbox::remember_end(const Claim& claim, const Error& reason) {
  if (const auto receiver = receivers_.find(claim.first); receiver != receivers_.end()) {
    if (const auto ask = receiver->second.asks.extract(claim.second))
      send_failure(receiver->second.link, ask.mapped().id(), reason);
  }
  if (ended_.emplace(claim, reason).second) ended_order_.push_back(claim);
  if (ended_order_.size() <= max_remembered_ends) return;
  ended_.erase(ended_order_.front());
  ended_order_.pop_front();
}

void Outbox::take_ask(const LinkEnd& from, Receiver& receiver, const wire::Ask& ask) {
  if (ask.secret().size() != ticket_secret_bytes) return;
  const Claim claim{from, ask.secret()};
  if (ask.parcels() == 0) {
    const Error reason(ErrorKind::cancelled, "the ticket was given up");
    receiver.asks.erase(ask.secret());
    remember_end(claim, reason);
    for (Offered& offer : offers_) offer.ended |= offer.claim == claim;
  } else if (const auto ended = ended_.find(claim); ended != ended_.end()) {
    if (receiver.link.is_backed_up() && ++receiver.unread_refusals > 4 * parcel_slots)
      fail(ErrorKind::protocol, "it does not read its answers");
    send_failure(receiver.link, ask.id(), ended->second);
  } else {
    receiver.asks[ask.secret()] = ask;
    if (receiver.asks.size() > parcel_slots) fail(ErrorKind::protocol, "it asks for more than it has room for");
  }
}

bool Outbox::send_parcel(Offered& offer, Receiver& receiver) {
  const auto ask = receiver.asks.find(offer.claim.second);
  if (ask == receiver.asks.end() || ask->second.parcels() <= offer.done || receiver.link.is_backed_up()) return false;
  if (ask->second.size() != offer.size) {
    end(offer, {ErrorKind::bad_range,
                fmt::format("the ticket is for {} bytes, but the fetch for {}", offer.size, ask->second.size())});
    return true;
  }
  wire::Parcel parcel;
  parcel.set_id(ask->second.id());
  receiver.link.add(parcel, port_.bytes(offer.first + offer.done).first(parcel_size(offer.size, offer.done)));
  if (offer.done + 1 == parcel_count(offer.size)) receiver.asks.erase(ask);
  return true;
}

bool Outbox::deliver(Offered& offer, Deadline now) {
  const std::uint64_t before = offer.done;
  const auto receiver = receivers_.find(offer.claim.first);
  for (; offer.done < parcel_count(offer.size) && port_.ring.is_full(offer.first + offer.done); ++offer.done) {
    if (port_.ring.slot(offer.first + offer.done).failed)
      end(offer, {ErrorKind::poisoned, "the list that was to offer it has failed, or follows a failure"});
    offer.waiting_since = std::min(offer.waiting_since, now);
    const auto waited = now - offer.waiting_since;
    if (!offer.ended && (receiver == receivers_.end() || !send_parcel(offer, receiver->second))) {
      // A receiver that has died must not hold this session up for a whole lifetime.
      const bool in_the_way = port_.ring.awaited == offer.first + offer.done + parcel_slots + 1;
      if (waited > offer.lifetime) {
        end(offer, {ErrorKind::timeout, "the ticket expired before it was fetched"});
      } else if (receiver == receivers_.end() && in_the_way && waited > max_link_silence) {
        end_offers_to(offer.claim.first);
      } else {
        break;
      }
    }
    offer.waiting_since = never;
    port_.pass_turn(offer.first + offer.done);
  }
  return offer.done != before;
}

bool Outbox::advance(Deadline now) {
  bool moved = false;
  for_each_receiver([&](const LinkEnd& end, Receiver& receiver) {
    if (!receiver.link.is_backed_up()) receiver.unread_refusals = 0;
    moved |= receiver.link.receive<wire::Ask>([&](const wire::Ask& ask, auto) { take_ask(end, receiver, ask); });
  });
  for (auto offer = offers_.begin(); offer != offers_.end();) {
    // The executor fills the slots in order.
    if (offer->done == 0 && !port_.ring.is_full(offer->first)) break;
    moved |= deliver(*offer, now);
    offer = offer->done == parcel_count(offer->size) ? offers_.erase(offer) : std::next(offer);
  }
  for_each_receiver([&](const LinkEnd&, Receiver& receiver) {
    const bool was_backed_up = receiver.link.is_backed_up();
    receiver.link.tend(now);
    moved |= was_backed_up && !receiver.link.is_backed_up();
  });
  return moved;
}

int Outbox::watch(std::vector<pollfd>& watched) {
  for (auto& [end, receiver] : receivers_) watched.push_back(receiver.link.watch());
  return 50;
}

}  // namespace clpool
