#include "coordinator/cli/trace/session_trace.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace clpool::cli {
namespace {

/// A worker's timings stay below this, so that no sum with an offset overflows.
constexpr std::uint64_t max_device_clock = std::uint64_t{1} << 62U;

template <class Message>
Message message_of(const trace::Record& record) {
  Message message;
  // One that is malformed ends its session, and shows as nothing.
  if (!message.ParseFromArray(record.message.data(), static_cast<int>(record.message.size()))) message.Clear();
  return message;
}

Clock::duration clock_span(std::uint64_t nanoseconds) {
  return std::chrono::nanoseconds(std::min(nanoseconds, max_device_clock));
}

}  // namespace

SessionTrace::SessionTrace(const trace::Record& opened, std::string_view process, TraceFile& file,
                           TraceSummary& summary)
    : SessionTrace(message_of<wire::Device>(opened), opened.text, process, file, summary) {}

SessionTrace::SessionTrace(const wire::Device& device, std::string_view node, std::string_view process, TraceFile& file,
                           TraceSummary& summary)
    : file_(file),
      summary_(summary),
      names_(device),
      group_(file.add_group(fmt::format("{} on {}, for {}", device.name(), node, process))),
      builds_{file.add_track(group_, "builds")},
      lists_{file.add_track(group_, "lists")},
      device_{file.add_track(group_, "device")} {}

void SessionTrace::draw(Row& row, std::string_view category, std::string_view name, Clock::time_point begin,
                        Clock::time_point end, TraceFile::Details details) {
  begin = std::max(begin, row.free_from);
  row.free_from = std::max(begin, end);
  file_.slice(row.track, category, name, begin, row.free_from, details);
}

void SessionTrace::take(const trace::Record& record) {
  using enum trace::Record::Kind;
  if (record.kind == request) take_request(record);
  if (record.kind == reply) take_reply(record);
  if (record.kind == list_end || record.kind == closed) take_traffic(record);
  if (record.kind == list_end && answered_ > 0) end_oldest(record.end);
  if (record.kind == closed) end_at(record.end);
}

void SessionTrace::take_request(const trace::Record& record) {
  summary_.sent += record.message.size();
  auto request = message_of<wire::Request>(record);
  if (request.has_open_program()) openings_.push_back({request.open_program().id(), record.end});
  if (!request.has_list()) return;
  const auto [written, read] = record.numbers;
  in_flight_.push_back({std::move(*request.mutable_list()), record.end, written, read});
  ++summary_.lists;
  summary_.written += written;
  summary_.read += read;
}

void SessionTrace::take_reply(const trace::Record& record) {
  auto reply = message_of<wire::Reply>(record);
  if (reply.has_outcome() && answered_ < in_flight_.size()) {
    take_outcome(reply.outcome(), record.end);
    // They cross the network only for the trace's sake.
    reply.mutable_outcome()->clear_timings();
  }
  summary_.received += reply.ByteSizeLong();
  if (reply.has_program() && !openings_.empty()) take_program(*reply.mutable_program(), record.end);
  if (reply.has_closing() && answered_ < in_flight_.size())
    in_flight_[answered_].failure = reply.closing().failure().message();
}

void SessionTrace::take_program(wire::OpenedProgram& program, Clock::time_point time) {
  const Opening opening = openings_.front();
  openings_.pop_front();
  std::vector<std::string> kernels;
  for (const auto& kernel : program.kernels()) kernels.push_back(kernel.name());
  const auto name = program.has_failure() ? "[failed]" : kernels.empty() ? "[no kernels]" : few_names(kernels);
  summary_.programs.add(name, 1, time - std::max(opening.sent, builds_.free_from));
  draw(builds_, "build", name, opening.sent, time,
       {{"digest", program.digest()}, {"kernels", kernels.size()}, {"error", program.failure().message()}});
  if (!program.has_failure()) names_.add_program(opening.program, std::move(*program.mutable_kernels()));
}

void SessionTrace::take_traffic(const trace::Record& record) {
  if (record.numbers == traffic_) return;
  const auto [sent, received] = record.numbers;
  summary_.sent += sent - traffic_[0];
  summary_.received += received - traffic_[1];
  traffic_ = record.numbers;
  file_.counters(group_, "bytes", record.end, {{"sent", sent}, {"received", received}});
}

std::vector<SessionTrace::Run> SessionTrace::runs_of(const SentList& sent, const wire::Outcome& outcome,
                                                     Clock::time_point answered) {
  std::vector<Run> runs;
  for (int i = 0; i < std::min(sent.list.commands_size(), outcome.timings_size() / 2); ++i) {
    const Clock::time_point begin(clock_span(outcome.timings(2 * i)));
    const Clock::time_point end(clock_span(outcome.timings(2 * i + 1)));
    if (end == Clock::time_point()) continue;
    runs.push_back({&sent.list.commands(i), begin, std::clamp(end, begin, begin + (answered - sent.sent))});
  }
  if (runs.empty()) return runs;
  // A list runs after it is sent and built, and before it is answered. Starting from the least offset that fits, a
  // later list seldom has to move back over an earlier one: only when the clocks drift.
  const auto built = sent.sent + std::min(clock_span(outcome.build_wait_ns()), answered - sent.sent);
  const auto least = std::max(sent.sent - runs.front().begin, built - runs.back().begin);
  clock_offset_ = std::min(std::max(clock_offset_.value_or(least), least), answered - runs.back().end);
  for (Run& run : runs) {
    const auto time = run.end - run.begin;
    run.begin = std::clamp(run.begin + *clock_offset_, sent.sent, answered - time);
    run.end = run.begin + time;
  }
  return runs;
}

void SessionTrace::draw_run(const Run& run) {
  const auto name = names_.name_of(*run.command);
  const auto launches = names_.launches_of(*run.command);
  const auto time = run.end - run.begin;
  std::uint64_t dispatches = 0;
  std::string_view why_checked;
  for (const auto& launch : launches) {
    dispatches += launch.times;
    if (launch.why_checked.empty()) continue;
    why_checked = launch.why_checked;
    // A replay has one timing, which its dispatches share equally.
    summary_.checked.add(launch.kernel, launch.times, time / std::ssize(launches), why_checked);
  }
  summary_.dispatches += dispatches;
  summary_.device.add(name, std::max<std::uint64_t>(dispatches, 1), time);
  // Its place is an estimate, but its length is not.
  const auto end = std::max(run.begin, device_.free_from) + time;
  if (launches.empty()) return draw(device_, "device", name, run.begin, end);
  const auto grid = fmt::format("{}", fmt::join(run.command->dispatch().global(), ","));
  draw(device_, "kernel", name, run.begin, end,
       {{"dispatches", dispatches}, {"global", grid}, {"checked because", why_checked}});
}

void SessionTrace::take_outcome(const wire::Outcome& outcome, Clock::time_point time) {
  SentList& sent = in_flight_[answered_++];
  sent.name = name_of(sent.list);
  sent.failure = outcome.failure().message();
  const auto runs = runs_of(sent, outcome, time);

  // The worker gives only the sum of the waits for builds. It is drawn in the longest pause before a kernel.
  const auto build_wait = std::min(clock_span(outcome.build_wait_ns()), time - sent.sent);
  const Run* late = nullptr;
  auto longest_pause = Clock::duration::min();
  for (auto last_end = std::max(sent.sent, device_.free_from); const Run& run : runs) {
    const auto pause = run.begin - std::exchange(last_end, run.end);
    if ((run.command->has_dispatch() || run.command->has_replay()) && pause > longest_pause) {
      longest_pause = pause;
      late = &run;
    }
  }
  if (build_wait.count() > 0)
    summary_.build_waits.add(late != nullptr ? names_.name_of(*late->command) : sent.name, 1, build_wait);
  for (const Run& run : runs) {
    if (&run == late && build_wait.count() > 0)
      draw(device_, "build", "waiting for the vendor's compiler", run.begin - build_wait, run.begin);
    draw_run(run);
  }
  for (const auto& command : sent.list.commands()) names_.follow(command);
}

std::string SessionTrace::name_of(const wire::CommandList& list) const {
  std::vector<std::string> names;
  for (const auto& command : list.commands()) names.push_back(names_.name_of(command));
  return names.empty() ? "[empty]" : few_names(names);
}

void SessionTrace::end_oldest(Clock::time_point time) {
  const SentList& sent = in_flight_.front();
  draw(lists_, "list", sent.name, sent.sent, time,
       {{"commands", static_cast<std::uint64_t>(sent.list.commands_size())},
        {"bytes written", sent.written},
        {"bytes read", sent.read},
        {"ns since sent", static_cast<std::uint64_t>(std::chrono::nanoseconds(time - sent.sent).count())},
        {"error", sent.failure}});
  in_flight_.pop_front();
  answered_ -= answered_ > 0 ? 1 : 0;
}

void SessionTrace::end_at(Clock::time_point time) {
  while (!in_flight_.empty()) {
    SentList& sent = in_flight_.front();
    if (sent.name.empty()) sent.name = name_of(sent.list);
    if (sent.failure.empty()) sent.failure = "it did not end";
    // Nobody waits for those of queue 0, which only make and release things.
    summary_.unfinished_lists += sent.list.queue() != 0 ? 1 : 0;
    end_oldest(time);
  }
}

}  // namespace clpool::cli
