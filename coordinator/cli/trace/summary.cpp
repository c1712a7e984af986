#include "coordinator/cli/trace/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "common/base/text.hpp"

namespace clpool::cli {
namespace {

constexpr std::size_t max_table_rows = 20'000;
constexpr std::size_t max_row_name = 120;
constexpr std::size_t max_row_note = 400;

std::string row_text(std::string_view name, const TimeTable::Row& row) {
  return fmt::format("{:>11} {:>10}  {}{}{}\n", duration_text(row.time), row.count, printable(name),
                     row.note.empty() ? "" : ": ", printable(row.note));
}

void add_to_row(TimeTable::Row& row, std::uint64_t count, Clock::duration time) {
  row.count += count;
  row.time += time;
}

}  // namespace

std::string duration_text(Clock::duration time) {
  const double seconds = std::chrono::duration<double>(time).count();
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

void TimeTable::add(std::string_view name, std::uint64_t count, Clock::duration time, std::string_view note) {
  name = name.substr(0, max_row_name);
  auto row = rows_.find(name);
  if (row == rows_.end()) {
    row = rows_.size() < max_table_rows ? rows_.emplace(name, Row{.note{note.substr(0, max_row_note)}}).first
                                        : rows_.try_emplace("(further names)").first;
  }
  add_to_row(row->second, count, time);
  add_to_row(total_, count, time);
}

std::string TimeTable::text(std::size_t max_rows) const {
  std::vector<const decltype(rows_)::value_type*> longest;
  longest.reserve(rows_.size());
  for (const auto& row : rows_) longest.push_back(&row);
  std::ranges::stable_sort(longest, std::greater(), [](const auto* row) { return row->second.time; });
  std::string lines;
  Row rest;
  for (std::size_t i = 0; i < longest.size(); ++i) {
    const auto& [name, row] = *longest[i];
    i < max_rows ? void(lines += row_text(name, row)) : add_to_row(rest, row.count, row.time);
  }
  if (longest.size() > max_rows) lines += row_text(fmt::format("({} more)", longest.size() - max_rows), rest);
  return lines;
}

std::string TraceSummary::text() const {
  std::string lines;
  const auto section = [&](std::string_view title, const TimeTable& table, std::size_t max_rows) {
    lines += fmt::format("{}: {}, in {}\n{}", title, table.total().count, duration_text(table.total().time),
                         table.text(max_rows));
  };
  if (calls.total().count > 0) section("Calls", calls, 8);
  section("Round trips", round_trips, 12);
  lines += fmt::format("Lists: {}{}\n", lists,
                       unfinished_lists > 0 ? fmt::format(", of which {} did not end", unfinished_lists) : "");
  lines += fmt::format("Sent: {}, for {} of writes\n", format_bytes(sent), format_bytes(written));
  lines += fmt::format("Received: {}, for {} of reads\n", format_bytes(received), format_bytes(read));
  section("Builds", programs, 5);
  if (build_waits.total().count > 0) section("Lists that waited for the vendor's compiler", build_waits, 5);
  section("Commands on the device", device, 15);
  lines +=
      fmt::format("Dispatches with bounds checks: {} of {}\n{}", checked.total().count, dispatches, checked.text(15));
  return lines;
}

}  // namespace clpool::cli
