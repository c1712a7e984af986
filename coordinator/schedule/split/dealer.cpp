#include "coordinator/schedule/split/dealer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace clpool::schedule {
namespace {

/// One piece travels while another runs.
constexpr std::size_t pieces_in_flight = 2;
/// A shorter piece is mostly overhead, and a longer one is too much to lose.
constexpr double shortest_piece = 0.004;
constexpr double longest_piece = 2;
/// How much of a worker's record still counts after each piece, as the cost of items drifts across a grid.
constexpr double memory_of_pace = 0.7;
/// Beside a worker with this share of the speed, the others can lose little by going idle early.
constexpr double dominant_share = 0.97;

double sum_of(const std::map<std::size_t, double>& rates) {
  double sum = 0;
  for (const auto& [worker, rate] : rates) sum += rate;
  return sum;
}

Units shrunk_to_fit(Units piece, const Dealer::Terms& terms) {
  while (piece.size() > 1 && !terms.fits(piece)) piece.end -= piece.size() / 2;
  return piece;
}

}  // namespace

void Dealer::remove(std::size_t worker) {
  for (const Units piece : hands_[worker].pieces) {
    for (auto unit = piece.begin; unit < piece.end; ++unit) --copies_[unit];
  }
  hands_.erase(worker);
}

Dealer::Rates Dealer::rates() const {
  std::vector<Pace> paces;
  paces.reserve(hands_.size());
  for (const auto& [worker, hand] : hands_) paces.push_back({hand.terms.rating, hand.pace.work, hand.pace.seconds});
  const auto estimates = estimate_rates(paces);
  Rates rates;
  for (const auto& [worker, hand] : hands_) rates.emplace(worker, estimates[rates.size()]);
  return rates;
}

Units Dealer::first_run(Units within, int copies) const {
  const auto matches = [&](std::size_t unit) { return !done_[unit] && copies_[unit] == copies; };
  while (within.begin < within.end && !matches(within.begin)) ++within.begin;
  Units run{within.begin, within.begin};
  while (run.end < within.end && matches(run.end)) ++run.end;
  return run;
}

// Measurements alone could mislead, as another's first piece pays for compiling. One that is alone may be joined yet.
bool Dealer::dominates(std::size_t worker, double share) const {
  double ratings = 0;
  for (const auto& [other, hand] : hands_) ratings += hand.terms.rating;
  return hands_.size() > 1 && std::min(share, hands_.at(worker).terms.rating / ratings) >= dominant_share;
}

std::size_t Dealer::piece_size(std::size_t worker, const Rates& rates, std::size_t free) const {
  const Hand& hand = hands_.at(worker);
  const double rate = rates.at(worker);
  const double share = rate / sum_of(rates);
  const auto all = static_cast<double>(done_.size());
  double size = all * share / 256;
  if (hand.pace.is_measured()) {
    // Growth is gradual, as the items so far may have been the cheap ones.
    const auto last = static_cast<double>(hand.last_size);
    // Small pieces balance the end, but a GPU is partly idle at the end of each.
    const double own = static_cast<double>(free) * share;
    size = dominates(worker, share) ? own : std::min(own / 3, all * share / 24);
    size = std::min({size, rate * longest_piece, 2 * last});
    size = std::max(size, std::min(rate * shortest_piece, 8 * last));
  }
  return std::max({static_cast<std::size_t>(std::lround(size)), hand.terms.least, std::size_t{1}});
}

std::optional<Units> Dealer::fresh_piece(std::size_t worker, double now) const {
  const Hand& hand = hands_.at(worker);
  std::size_t free = 0;
  for (std::size_t unit = 0; unit < done_.size(); ++unit) free += !done_[unit] && copies_[unit] == 0 ? 1 : 0;
  std::size_t kept = 0;
  for (const auto& [other, theirs] : hands_)
    kept += other != worker && theirs.last_size == 0 && theirs.is_sheltered(now) ? 1 : 0;
  if (free == 0 || (free <= kept && hand.last_size > 0)) return {};

  const Rates all_rates = rates();
  const std::size_t size = std::min(piece_size(worker, all_rates, free), free > kept ? free - kept : 1);
  // It does not queue up work that the others would finish sooner.
  if (!hand.pieces.empty() && static_cast<double>(hand.pieces.front().size() + size) >
                                  static_cast<double>(left_) * all_rates.at(worker) / sum_of(all_rates) + 0.5)
    return {};
  Units piece = first_run({0, done_.size()}, 0);
  piece.end = std::min(piece.end, piece.begin + size);
  return shrunk_to_fit(piece, hand.terms);
}

std::optional<Units> Dealer::stragglers_piece(std::size_t worker, double now) const {
  const Hand& hand = hands_.at(worker);
  if (!hand.pieces.empty() || !hand.pace.is_measured()) return {};
  const Rates all_rates = rates();
  std::optional<Units> best;
  double best_gain = 0.02 + 0.01 * now;
  for (const auto& [other, theirs] : hands_) {
    if (theirs.is_sheltered(now)) continue;
    double due = theirs.since;
    for (const Units held : theirs.pieces) {
      due += static_cast<double>(held.size()) / all_rates.at(other);
      // What is late is expected to take as long again.
      if (due < now) due = now + (now - theirs.since);
      const Units piece = shrunk_to_fit(first_run(held, 1), hand.terms);
      const double gain = due - now - static_cast<double>(piece.size()) / all_rates.at(worker);
      // Work that is done twice is sent twice, so beyond a twentieth of the job it must save a good deal.
      if (piece.size() == 0 || gain <= best_gain || (20 * (repeated_ + piece.size()) > done_.size() && gain < 1))
        continue;
      best = piece;
      best_gain = gain;
    }
  }
  return best;
}

std::optional<Units> Dealer::deal(std::size_t worker, double now) {
  Hand& hand = hands_.at(worker);
  if (hand.pieces.size() >= (hand.pace.is_measured() ? pieces_in_flight : 1)) return {};
  auto piece = fresh_piece(worker, now);
  if (!piece) {
    piece = stragglers_piece(worker, now);
    if (!piece) return {};
    repeated_ += piece->size();
  }
  if (hand.pieces.empty()) hand.since = now;
  hand.pieces.push_back(*piece);
  hand.last_size = piece->size();
  for (auto unit = piece->begin; unit < piece->end; ++unit) ++copies_[unit];
  return piece;
}

bool Dealer::finish(std::size_t worker, double now) {
  Hand& hand = hands_.at(worker);
  const Units piece = hand.pieces.front();
  hand.pieces.pop_front();
  // The first piece also paid for the driver's compiling, so it counts only until there is a second.
  const double kept = ++hand.finished <= 2 ? 0 : memory_of_pace;
  hand.pace.work = hand.pace.work * kept + static_cast<double>(piece.size());
  hand.pace.seconds = hand.pace.seconds * kept + std::max(now - std::exchange(hand.since, now), 1e-4);

  bool is_first = true;
  for (auto unit = piece.begin; unit < piece.end; ++unit) {
    --copies_[unit];
    is_first = is_first && !done_[unit];
  }
  if (!is_first) return false;
  for (auto unit = piece.begin; unit < piece.end; ++unit) done_[unit] = true;
  left_ -= piece.size();
  return true;
}

double Dealer::seconds_left(double now) const {
  const bool known = std::ranges::any_of(hands_, [](const auto& hand) { return hand.second.finished > 1; });
  // The first pieces are a small part of the work, but their time may all be the driver's compiling.
  return known ? static_cast<double>(left_) / sum_of(rates()) : 6 * now;
}

}  // namespace clpool::schedule
