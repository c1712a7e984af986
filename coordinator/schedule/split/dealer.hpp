#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "coordinator/schedule/split/units.hpp"

namespace clpool::schedule {

/// Decides who runs which units of one dispatch. Pieces follow measured speed and shrink towards the end, and what a
/// straggler holds is dealt a second time. It has no clock: times are seconds since the dispatch began.
class Dealer {
 public:
  struct Terms {
    double rating = 1;
    std::size_t least = 1;  ///< Units that it takes to keep the whole device busy.
    double shelter = 0;     ///< Until then a first piece is kept for it, and not taken over.
    /// Whether the device has room for a piece of several units.
    std::function<bool(Units)> fits = [](Units) { return true; };
  };

  explicit Dealer(std::size_t units) : copies_(units), done_(units), left_(units) {}

  bool has(std::size_t worker) const { return hands_.contains(worker); }
  void add(std::size_t worker, Terms terms) { hands_[worker].terms = std::move(terms); }
  /// What it held is dealt again.
  void remove(std::size_t worker);

  /// The worker's next piece, if it should have one now. It runs its pieces in order.
  std::optional<Units> deal(std::size_t worker, double now);
  /// Its oldest piece has ended. True if its results are the ones to keep, as nobody had finished any of its units.
  /// They count whole or not at all: a piece's units share one copy of a reduction, and one share of a partition.
  bool finish(std::size_t worker, double now);

  std::size_t left() const { return left_; }
  /// How much longer the present workers will need, at a guess.
  double seconds_left(double now) const;

 private:
  struct Hand {
    Terms terms;
    std::deque<Units> pieces;
    double since = 0;  ///< When its oldest piece started.
    Pace pace;
    std::size_t finished = 0;
    std::size_t last_size = 0;

    bool is_sheltered(double now) const { return finished == 0 && now < terms.shelter; }
  };
  using Rates = std::map<std::size_t, double>;

  Rates rates() const;
  bool dominates(std::size_t worker, double share) const;
  std::size_t piece_size(std::size_t worker, const Rates& rates, std::size_t free) const;
  std::optional<Units> fresh_piece(std::size_t worker, double now) const;
  std::optional<Units> stragglers_piece(std::size_t worker, double now) const;
  /// The first run of unfinished units that so many workers hold.
  Units first_run(Units within, int copies) const;

  std::map<std::size_t, Hand> hands_;
  std::vector<int> copies_;
  std::vector<bool> done_;
  std::size_t left_;
  std::size_t repeated_ = 0;
};

}  // namespace clpool::schedule
