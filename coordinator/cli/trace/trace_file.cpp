#include "coordinator/cli/trace/trace_file.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool::cli {
namespace {

constexpr std::uint64_t max_trace_bytes = 400U << 20U;
constexpr std::size_t trace_block_bytes = 1U << 20U;
constexpr std::size_t max_trace_text = 2000;
constexpr std::string_view trace_opening = R"({"displayTimeUnit":"ns","traceEvents":[)";

/// The name may be that of one of the job's own inputs or outputs.
void require_replaceable(const std::filesystem::path& path) {
  std::string start(trace_opening.size(), '\0');
  std::ifstream old(path, std::ios::binary);
  old.read(start.data(), std::ssize(start));
  if (old.gcount() == 0 || start == trace_opening) return;
  fail(ErrorKind::io, "cannot write a trace over {}, which holds something else; name another file",
       printable(path.string()));
}

}  // namespace

void TraceFile::require_writable(const std::filesystem::path& path) {
  if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path))
    fail(ErrorKind::io, "cannot write a trace to {}, which is not a plain file", printable(path.string()));
  require_replaceable(path);
  const AtomicFile never_committed(path);
}

TraceFile::TraceFile(const std::filesystem::path& path, Clock::time_point start)
    : path_(path), file_(path), start_(start), unwritten_(trace_opening) {}

bool TraceFile::is_full() const { return written_ >= max_trace_bytes; }

void TraceFile::add_text(std::string_view text) {
  text = text.substr(0, max_trace_text);
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) {
    fmt::format_to(std::back_inserter(unwritten_), "\"{}\"", text);
  } else {
    unwritten_ += nlohmann::json(printable(text)).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

void TraceFile::add_time(std::string_view key, Clock::duration time) {
  const auto nanoseconds = std::max(std::chrono::nanoseconds(time), {}).count();
  fmt::format_to(std::back_inserter(unwritten_), R"(,"{}":{}.{:03})", key, nanoseconds / 1000, nanoseconds % 1000);
}

void TraceFile::begin_event(char phase, Track track, std::string_view name) {
  fmt::format_to(std::back_inserter(unwritten_), R"({}{{"ph":"{}","pid":{},"tid":{},"name":)",
                 std::exchange(separator_, ",\n"), phase, track.process, track.thread);
  add_text(name);
}

void TraceFile::end_event(Details details) {
  bool any = false;
  for (const auto& [name, value] : details) {
    const auto* text = std::get_if<std::string_view>(&value);
    if (text != nullptr && text->empty()) continue;
    unwritten_ += std::exchange(any, true) ? "," : R"(,"args":{)";
    add_text(name);
    unwritten_ += ':';
    text != nullptr ? add_text(*text) : void(unwritten_ += std::to_string(std::get<std::uint64_t>(value)));
  }
  unwritten_ += any ? "}}" : "}";
  if (unwritten_.size() < trace_block_bytes) return;
  file_.write(unwritten_);
  written_ += unwritten_.size();
  unwritten_.clear();
}

void TraceFile::name_process(std::uint64_t process, std::string_view name) {
  begin_event('M', {process, process}, "process_name");
  end_event({{"name", name}});
}

std::uint64_t TraceFile::add_group(std::string_view name) {
  name_process(++last_id_, name);
  return last_id_;
}

TraceFile::Track TraceFile::add_track(std::uint64_t group, std::string_view name) {
  const Track track{group, ++last_id_};
  begin_event('M', track, "thread_name");
  end_event({{"name", name}});
  return track;
}

void TraceFile::slice(Track track, std::string_view category, std::string_view name, Clock::time_point begin,
                      Clock::time_point end, Details details) {
  if (is_full()) return;
  begin_event('X', track, name);
  unwritten_ += R"(,"cat":)";
  add_text(category);
  add_time("ts", begin - start_);
  add_time("dur", end - begin);
  end_event(details);
}

void TraceFile::counters(std::uint64_t group, std::string_view name, Clock::time_point time, Details values) {
  if (is_full()) return;
  begin_event('C', {group, group}, name);
  add_time("ts", time - start_);
  end_event(values);
}

void TraceFile::commit() {
  file_.write(unwritten_ + "\n]}\n");
  require_replaceable(path_);
  file_.commit();
}

}  // namespace clpool::cli
