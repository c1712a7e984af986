// One action, dealt out in pieces. Each piece stands alone: the host has all its inputs, and takes its results once.

#include <cstring>
#include <map>

#include "coordinator/schedule/split/dealer.hpp"
#include "coordinator/schedule/split/split_run.hpp"

namespace clpool::schedule {
namespace {

/// What a piece may move, besides what it shares with its neighbours. It bounds the host's memory for each worker.
constexpr std::uint64_t most_piece_bytes = 128U << 20U;
/// Other workers are called in for a job with this long to go, as each first has to open a session and build kernels.
constexpr double worth_more_workers = 0.3;
/// When every device is to be used, how long its first piece is kept for one that matters, and for one that does not.
constexpr double long_shelter = 10;
constexpr double short_shelter = 1;

struct WrittenRange {
  ByteRange range;
  std::unique_ptr<std::byte[]> bytes;
};
/// A piece's results, on their way from the worker, for each of the cut's buffers.
using Parcel = std::vector<std::vector<WrittenRange>>;

class DealtAction {
 public:
  explicit DealtAction(SplitRun& run)
      : run_(run), cut_(run.cuts[run.cursor.action()]), dealer_(cut_.size()), whole_(cut_.uses_of({0, cut_.size()})) {
    for (std::size_t k = 0; k < cut_.buffers.size(); ++k) {
      if (!cut_.reductions[k]) continue;
      const ByteRange all{0, size_of_buffer(k)};
      const auto total = host(k).stage(all);
      std::ranges::copy(host(k).read(all).bytes, total.begin());
      totals_[k] = total;
    }
  }

  void run() {
    for (;; run_.crew.wait()) {
      run_.crew.tend();
      for (Worker* worker : run_.crew.ready()) {
        if (const auto error = worker->collect()) dismiss(*worker, *error);
      }
      if (dealer_.left() == 0) break;
      run_.show_progress(static_cast<double>(run_.cursor.done() + 1) -
                         static_cast<double>(dealer_.left()) / static_cast<double>(cut_.size()));
      if (run_.crew.may_grow() && dealer_.seconds_left(now()) > worth_more_workers) run_.crew.grow(worthwhile_share);
      seat_crew();
      deal();
    }
    for (Worker* worker : run_.crew.ready()) {
      worker->holdings.clear();
      if (worker->in_flight() > 0) run_.crew.release(*worker);
    }
    for (std::size_t k = 0; k < cut_.buffers.size(); ++k) host(k).commit();
    run_.cursor.advance();
  }

 private:
  double now() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  std::size_t slot(std::size_t k) const { return run_.cursor.slot_of(cut_.buffers[k]); }
  HostBuffer& host(std::size_t k) { return run_.host[slot(k)]; }
  std::uint64_t size_of_buffer(std::size_t k) const { return run_.work.buffers[cut_.buffers[k]].size; }

  void dismiss(Worker& worker, const Error& error) {
    // Whatever went wrong, the host's copy depends on no other worker.
    run_.spreads = false;
    run_.fetches.clear();
    run_.crew.dismiss(worker, error);
  }

  std::uint64_t bytes_of(Units units) const {
    std::uint64_t bytes = 0;
    for (const ByteRange window : cut_.windows_of(units)) bytes += size_of(window);
    return bytes;
  }

  /// Two pieces are on a device at a time, and a third's memory may not have been freed yet.
  bool fits(const Device& device, Units piece) const {
    const auto is_one_allocation = [&](ByteRange window) { return size_of(window) <= device.max_allocation / 8 * 7; };
    const std::uint64_t shared = bytes_of({piece.begin, piece.begin + 1});
    const std::uint64_t own = bytes_of(piece) - shared;
    return own <= most_piece_bytes &&
           (3 * (shared + own) <= device.memory_limit || shared + 8 * own <= device.memory_limit / 2) &&
           std::ranges::all_of(cut_.windows_of(piece), is_one_allocation);
  }

  void seat_crew() {
    auto& workers = run_.crew.workers();
    std::erase_if(seated_, [&](std::size_t id) {
      const bool gone = std::ranges::count(workers, id, &Worker::id) == 0;
      if (gone) dealer_.remove(id);
      return gone;
    });
    for (const Worker& worker : workers) {
      if (dealer_.has(worker.id)) continue;
      const Device& device = worker.device;
      const bool matters = std::ranges::none_of(
          workers, [&](const Worker& other) { return device.speed < worthwhile_share * other.device.speed; });
      const bool is_owed_work =
          run_.splitting == Splitting::always &&
          std::ranges::none_of(run_.ledger.workers, [&](const auto& one) { return same_device(one.device, device); });
      const std::uint64_t items = std::max<std::uint64_t>(cut_.items_of({0, 1}), 1);
      // A grid that is too small to fill them all is still shared out.
      const std::uint64_t fair = run_.splitting == Splitting::always ? cut_.size() / workers.size() : cut_.size();
      dealer_.add(worker.id,
                  {.rating = device.speed,
                   .least = std::min(fair, cut_.is_launch() ? (items_to_fill(device) - 1) / items + 1 : fair),
                   .shelter = !is_owed_work ? 0
                              : matters     ? long_shelter
                                            : short_shelter,
                   .fits = [this, &device](Units piece) { return fits(device, piece); }});
      seated_.push_back(worker.id);
    }
  }

  void deal() {
    for (Worker* worker : run_.crew.ready()) {
      try {
        while (has_room(*worker)) {
          const auto piece = dealer_.deal(worker->id, now());
          if (!piece) break;
          send(*worker, *piece);
        }
      } catch (const Error& error) {
        dismiss(*worker, error);
      }
    }
  }

  bool has_room(const Worker& worker) const {
    const std::size_t middle = cut_.size() / 2;
    return worker.in_flight() == 0 || 2 * bytes_of({middle, middle + 1}) <= worker.device.memory_limit;
  }

  /// What is only read stays for the pieces to come. There is room for all of it if they are likely to want much, as a
  /// lone worker's are; and then it can come from the worker's cache.
  void make_room(Worker& worker, std::size_t k, ByteRange window) {
    Holding& holding = worker.holdings[slot(k)];
    if (holding.pane.holds(window)) return;
    const ByteRange all = whole_[k].window;
    const bool stays = whole_[k].writes.empty() && (2 * size_of(window) >= size_of(all) || run_.crew.may_grow()) &&
                       size_of(all) <= worker.device.max_allocation &&
                       2 * bytes_of({0, cut_.size()}) <= worker.device.memory_limit;
    holding = {};
    holding.pane = Pane(worker.site->session, run_.work.buffers[cut_.buffers[k]].name, stays ? all : window);
  }

  void send(Worker& worker, Units piece) {
    auto uses = cut_.uses_of(piece);
    worker.holdings.resize(run_.host.size());
    std::vector<Pane> panes;
    for (std::size_t k = 0; k < uses.size(); ++k) {
      make_room(worker, k, uses[k].window);
      panes.push_back(worker.holdings[slot(k)].pane);
    }
    for (std::size_t k = 0; k < uses.size(); ++k) {
      run_.supply(worker, slot(k), uses[k].needs);
      if (totals_.contains(k)) uses[k].writes = uses[k].window;
    }
    run_.finish_supplies();
    for (Worker* source : run_.crew.ready()) {
      if (source != &worker && source->has_list()) run_.crew.submit(*source, {});
    }
    for (const auto& [k, total] : totals_) {
      const auto identity = cut_.reductions[k]->identity();
      worker.list().fill(panes[k].at({0, total.size() - total.size() % identity.size()}), std::span(identity));
    }
    worker.run(cut_, piece, panes);
    run_.crew.submit(worker, std::bind_front(&DealtAction::take_piece, this, std::cref(worker), piece,
                                             read_back(worker, uses, panes)));
  }

  /// What the piece has written is of no use to the next, so the worker lets go of it.
  std::shared_ptr<const Parcel> read_back(Worker& worker, std::span<const Use> uses, std::span<const Pane> panes) {
    const auto parcel = std::make_shared<Parcel>();
    for (std::size_t k = 0; k < uses.size(); ++k) {
      auto& parts = parcel->emplace_back();
      for (const ByteRange range : uses[k].writes) {
        parts.push_back({range, std::make_unique_for_overwrite<std::byte[]>(size_of(range))});
        worker.list().read(panes[k].at(range), {parts.back().bytes.get(), size_of(range)});
      }
      if (!whole_[k].writes.empty() || totals_.contains(k)) worker.holdings[slot(k)] = {};
    }
    return parcel;
  }

  void take_piece(const Worker& worker, Units piece, const std::shared_ptr<const Parcel>& parcel, const Report& report,
                  std::chrono::nanoseconds time) {
    if (!dealer_.finish(worker.id, now())) return;
    take_results(*parcel);
    run_.ledger.credit(worker.device, cut_.items_of(piece), time);
    run_.ledger.warn(report.warnings);
    run_.print(report.printed);
  }

  void take_results(const Parcel& parcel) {
    for (std::size_t k = 0; k < parcel.size(); ++k) {
      for (const auto& [range, bytes] : parcel[k]) {
        if (totals_.contains(k)) {
          cut_.reductions[k]->combine(totals_[k], {bytes.get(), size_of(range)});
        } else {
          std::memcpy(host(k).stage(range).data(), bytes.get(), size_of(range));
        }
      }
    }
  }

  SplitRun& run_;
  const Cut& cut_;
  Dealer dealer_;
  std::vector<Use> whole_;
  std::map<std::size_t, std::span<std::byte>> totals_;  ///< Of the reductions, by the cut's buffers.
  std::vector<std::size_t> seated_;
  Deadline start_ = Clock::now();
};

}  // namespace

void run_dealt(SplitRun& run) { DealtAction(run).run(); }

}  // namespace clpool::schedule
