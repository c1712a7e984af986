#include "coordinator/schedule/split/reduction.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>

#include "proto/kernel.pb.h"

namespace clpool::schedule {
namespace {

void with_lane_type(const Reduction& reduction, auto use) {
  if (reduction.lane_bytes == 4) return reduction.is_signed ? use(std::int32_t{}) : use(std::uint32_t{});
  return reduction.is_signed ? use(std::int64_t{}) : use(std::uint64_t{});
}

template <class Lane>
Lane lane_at(std::span<const std::byte> bytes, std::size_t at) {
  Lane lane{};
  std::memcpy(&lane, &bytes[at], sizeof lane);
  return lane;
}

template <class Lane>
Lane reduced(Reduction::Kind kind, Lane total, Lane part) {
  using enum Reduction::Kind;
  switch (kind) {
    case min:
      return std::min(total, part);
    case max:
      return std::max(total, part);
    case bit_and:
      return total & part;
    case bit_or:
      return total | part;
    case bit_xor:
      return total ^ part;
    case sum:
      break;
  }
  __builtin_add_overflow(total, part, &total);  // It wraps, as on the device.
  return total;
}

}  // namespace

std::optional<Reduction> Reduction::of(const wire::Parameter& parameter) {
  static const std::map<wire::Accumulation::Operation, Kind> kinds{
      {wire::Accumulation::SUM, Kind::sum},   {wire::Accumulation::MIN, Kind::min},
      {wire::Accumulation::MAX, Kind::max},   {wire::Accumulation::AND, Kind::bit_and},
      {wire::Accumulation::OR, Kind::bit_or}, {wire::Accumulation::XOR, Kind::bit_xor}};
  const auto kind = kinds.find(parameter.accumulation().operation());
  const wire::Scalar scalar = parameter.accumulation().scalar();
  if (kind == kinds.end() || scalar < wire::I32 || scalar > wire::U64) return {};
  return Reduction{kind->second, scalar < wire::I64 ? 4U : 8U, scalar == wire::I32 || scalar == wire::I64};
}

std::vector<std::byte> Reduction::identity() const {
  std::vector<std::byte> bytes(lane_bytes);
  with_lane_type(*this, [&]<class Lane>(Lane lane) {
    if (kind == Kind::min) lane = std::numeric_limits<Lane>::max();
    if (kind == Kind::max) lane = std::numeric_limits<Lane>::min();
    if (kind == Kind::bit_and) lane = ~lane;
    std::memcpy(bytes.data(), &lane, sizeof lane);
  });
  return bytes;
}

void Reduction::combine(std::span<std::byte> total, std::span<const std::byte> part) const {
  with_lane_type(*this, [&]<class Lane>(Lane lane) {
    for (std::size_t at = 0; at + sizeof lane <= total.size(); at += sizeof lane) {
      lane = reduced(kind, lane_at<Lane>(total, at), lane_at<Lane>(part, at));
      std::memcpy(&total[at], &lane, sizeof lane);
    }
  });
}

}  // namespace clpool::schedule
