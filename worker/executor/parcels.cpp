#include "worker/executor/parcels.hpp"

#include "common/base/fail.hpp"

namespace clpool {
namespace {

void wake_courier(ParcelRing& ring, const Doorbell& bell) {
  if (ring.courier_asleep && ring.courier_asleep.exchange(false)) bell.ring();
}

}  // namespace

void Parcels::begin_list(const ListSlot& slot) {
  offers_end_ += slot.offered_parcels;
  fetches_end_ += slot.fetched_parcels;
}

void Parcels::await(ParcelRing& ring, std::uint64_t parcel, const std::function<bool()>& ready) {
  if (ready()) return;
  // The time that this session's own kernels take does not count against a ticket.
  timeline_.then([&ring, parcel] { ring.awaited = parcel + 1; });
  timeline_.wait_until(ready);
}

void Parcels::publish_offer(std::function<bool()> failed) {
  timeline_.then([this, &slot = area_.offers.slot(next_offer_++), failed = std::move(failed)] {
    slot.failed = failed();
    ++slot.turn;
    wake_courier(area_.offers, offers_bell_);
  });
  timeline_.mark();
  timeline_.retire();
}

void Parcels::free_fetch() {
  timeline_.then([this, &slot = area_.fetches.slot(next_fetch_++)] {
    ++slot.turn;
    wake_courier(area_.fetches, fetches_bell_);
  });
}

void Parcels::offer(const RangeUse& use, const std::function<bool()>& spoiled) {
  const DeviceBuffer& buffer = buffers_.at(use.buffer);
  const std::uint64_t size = use.block.bytes();
  for (std::uint64_t i = 0; i < parcel_count(size); ++i) {
    await(area_.offers, next_offer_, [&] { return area_.offers.is_empty(next_offer_); });
    if (size > 0) timeline_.expect_mark();
    buffers_.read(buffer, use.block, i * parcel_bytes,
                  std::span(area_.staging.offers[next_offer_ % parcel_slots]).first(parcel_size(size, i)));
    publish_offer(spoiled);
  }
}

void Parcels::fetch(const RangeUse& use, const std::function<bool()>& spoiled) {
  // Often enough that the parcels of a large range keep coming.
  constexpr std::uint64_t parcels_per_mark = 8;
  const DeviceBuffer& buffer = buffers_.at(use.buffer);
  const std::uint64_t size = use.block.bytes();
  for (std::uint64_t i = 0; i < parcel_count(size); ++i) {
    await(area_.fetches, next_fetch_, [&] { return area_.fetches.is_full(next_fetch_) || spoiled(); });
    if (spoiled()) fail(ErrorKind::poisoned, "it follows a failure");
    const auto bytes = std::span(area_.staging.fetches[next_fetch_ % parcel_slots]);
    if (const ParcelSlot& slot = area_.fetches.slot(next_fetch_); slot.failed)
      throw Error(slot.failure_kind, std::string(reinterpret_cast<const char*>(bytes.data()), slot.failure_size));
    buffers_.write(buffer, use.block, i * parcel_bytes, bytes.first(parcel_size(size, i)));
    free_fetch();
    if (next_fetch_ % parcels_per_mark != 0) continue;
    timeline_.mark();
    timeline_.retire();
  }
}

void Parcels::end_list() {
  if (next_fetch_ < fetches_end_) {
    area_.fetches.unwanted_below = fetches_end_;
    wake_courier(area_.fetches, fetches_bell_);
  }
  while (next_fetch_ < fetches_end_) {
    timeline_.wait_until([&] { return area_.fetches.is_full(next_fetch_); });
    free_fetch();
  }
  while (next_offer_ < offers_end_) {
    await(area_.offers, next_offer_, [&] { return area_.offers.is_empty(next_offer_); });
    publish_offer([] { return true; });
  }
}

}  // namespace clpool
