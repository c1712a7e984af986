#pragma once

#include "common/validation/ranges.hpp"
#include "worker/executor/buffers.hpp"

namespace clpool {

/// Moves the bytes of offers, fetches and restores between the device and the shared area, parcel by parcel.
class Parcels {
 public:
  Parcels(SharedArea& area, Timeline& timeline, Buffers& buffers)
      : area_(area), timeline_(timeline), buffers_(buffers) {}

  void begin_list(const ListSlot& slot);
  // `spoiled` says whether the list is known to have failed, or to follow a failure. The device runs ahead, so that
  // may come to light only while these wait, or later.
  void offer(const RangeUse& use, const std::function<bool()>& spoiled);
  void fetch(const RangeUse& use, const std::function<bool()>& spoiled);
  /// Skips the parcels that the list has not used, as after a failure.
  void end_list();
  void reset() { next_offer_ = offers_end_ = next_fetch_ = fetches_end_ = 0; }

 private:
  void await(ParcelRing& ring, std::uint64_t parcel, const std::function<bool()>& ready);
  void publish_offer(std::function<bool()> failed);
  void free_fetch();

  SharedArea& area_;
  Timeline& timeline_;
  Buffers& buffers_;
  Doorbell offers_bell_{Fd(offers_bell_fd)};
  Doorbell fetches_bell_{Fd(fetches_bell_fd)};
  std::uint64_t next_offer_ = 0;
  std::uint64_t offers_end_ = 0;
  std::uint64_t next_fetch_ = 0;
  std::uint64_t fetches_end_ = 0;
};

}  // namespace clpool
