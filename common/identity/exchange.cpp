#include "common/identity/exchange.hpp"

#include <algorithm>
#include <set>

#include "common/base/crypto.hpp"
#include "common/base/fail.hpp"
#include "common/identity/publications.hpp"
#include "common/transport/call.hpp"

namespace clpool {
namespace {

using Ids = google::protobuf::RepeatedPtrField<std::string>;

constexpr std::size_t exchange_batch_bytes = 4 << 20;
constexpr int max_exchange_turns = 1000;

Deadline turn_deadline() { return Clock::now() + std::chrono::seconds(20); }

wire::Inventory inventory_of(Membership& membership, bool with_kernels) {
  wire::Inventory inventory;
  const auto roster = membership.roster();
  for (const auto& [id, record] : roster->records()) inventory.add_roster(id);
  if (with_kernels) {
    for (const auto& publication : publications(membership)) inventory.add_kernels(publication.id);
    std::sort(inventory.mutable_kernels()->begin(), inventory.mutable_kernels()->end());
  }
  return inventory;
}

/// Appends those of `ids` that are not among `others`.
void add_missing(const Ids& ids, const Ids& others, Ids& missing) {
  const std::set<std::string_view> present(others.begin(), others.end());
  for (const auto& id : ids) {
    if (!present.contains(id)) *missing.Add() = id;
  }
}

/// Moves one batch from the front of `ids` into `records`. The roster's records all go in one, as they depend on each
/// other. False if one of them has been replaced or dropped since it was listed.
bool take_batch(Membership& membership, Ids& ids, SignedRecords& records) {
  const auto roster = membership.roster();
  std::set<std::string_view> taken;
  int count = 0;
  bool all_found = true;
  for (std::size_t bytes = 0; count < ids.size() && bytes < exchange_batch_bytes; ++count) {
    const auto& id = ids[count];
    if (!taken.insert(id).second) continue;
    if (const auto found = roster->records().find(id); found != roster->records().end()) {
      *records.Add() = found->second->signed_form;
    } else if (const auto publication = read_publication(membership, id)) {
      *records.Add() = publication->signed_form;
      bytes += publication->signed_form.body().size();
    } else {
      all_found = false;
    }
  }
  ids.DeleteSubrange(0, count);
  return all_found;
}

}  // namespace

wire::Hello sync_hello(Membership& membership, Kernels kernels) {
  wire::Hello hello;
  hello.mutable_sync()->set_with_kernels(kernels != Kernels::ignore);
  hello.mutable_sync()->set_digest(sha256(inventory_of(membership, kernels != Kernels::ignore).SerializeAsString()));
  return hello;
}

void exchange_records(Membership& membership, TlsStream& stream, const wire::Inventory& theirs, Kernels kernels) {
  auto ours = inventory_of(membership, kernels != Kernels::ignore);
  Ids unsent;
  Ids wanted;
  add_missing(ours.roster(), theirs.roster(), unsent);
  add_missing(ours.kernels(), theirs.kernels(), unsent);
  add_missing(theirs.roster(), ours.roster(), wanted);
  if (kernels == Kernels::send_and_fetch) add_missing(theirs.kernels(), ours.kernels(), wanted);

  for (int turn = 0; turn < max_exchange_turns && !(unsent.empty() && wanted.empty()); ++turn) {
    wire::Exchange request;
    if (!take_batch(membership, unsent, *request.mutable_records())) {
      // Another process on this node has published under the same name, and its record must go in place of ours.
      auto newest = inventory_of(membership, kernels != Kernels::ignore);
      add_missing(newest.kernels(), ours.kernels(), unsent);
      ours = std::move(newest);
    }
    *request.mutable_wanted() = wanted;
    if (request.ByteSizeLong() == 0) continue;
    stream.send(request, turn_deadline());
    wire::Exchange answer;
    stream.receive(answer, max_answer_bytes, turn_deadline());
    if (answer.has_refusal()) throw from_wire(answer.refusal());
    membership.merge(answer.records());
    wanted = answer.wanted();
  }
  stream.send(wire::Exchange(), turn_deadline());
}

void serve_sync(Membership& membership, TlsStream& stream, const wire::Sync& request, wire::Welcome welcome) {
  auto inventory = inventory_of(membership, request.with_kernels());
  if (sha256(inventory.SerializeAsString()) != request.digest()) {
    *welcome.mutable_inventory() = std::move(inventory);
    const auto roster = membership.roster();
    if (const auto* self = roster->find(membership.key().public_key())) {
      roster->prove(self->grant, *welcome.mutable_records());
    }
  }
  stream.send(welcome, turn_deadline());
  // The caller's membership is checked at each turn, as an eviction may arrive meanwhile.
  for (int turn = 0; welcome.has_inventory() && turn < max_exchange_turns; ++turn) {
    wire::Exchange asked;
    stream.receive(asked, max_answer_bytes, turn_deadline());
    if (asked.ByteSizeLong() == 0 || membership.roster()->find(stream.peer_key()) == nullptr) return;
    wire::Exchange answer;
    try {
      membership.merge(asked.records());
    } catch (const Error& error) {
      to_wire(error, *answer.mutable_refusal());
      stream.send(answer, turn_deadline());
      throw;
    }
    *answer.mutable_wanted() = asked.wanted();
    take_batch(membership, *answer.mutable_wanted(), *answer.mutable_records());
    stream.send(answer, turn_deadline());
  }
}

}  // namespace clpool
