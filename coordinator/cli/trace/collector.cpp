#include "coordinator/cli/trace/collector.hpp"

#include <fmt/core.h>

#include <fstream>

#include "common/base/text.hpp"

namespace clpool::cli {
namespace {

std::string_view awaited_text(trace::Awaited what) {
  using enum trace::Awaited;
  switch (what) {
    case results:
      return "results";
    case credit:
      return "room to send";
    case build:
      return "a build";
    case cache:
      return "the cache";
    case session:
      return "a session";
    case devices:
      return "the list of devices";
    case publication:
      return "a publication";
  }
  return "a worker";
}

}  // namespace

TraceCollector::TraceCollector(std::filesystem::path spool, const std::filesystem::path& file, Clock::time_point start)
    : spool_(std::move(spool)), path_(file), start_(start), file_(file, start) {}

void TraceCollector::find_writers() {
  for (const auto& entry : std::filesystem::directory_iterator(spool_)) writers_.try_emplace(entry.path().stem());
}

std::filesystem::path TraceCollector::page_path(std::string_view writer, std::uint64_t page) const {
  return spool_ / trace::page_name(writer, page);
}

bool TraceCollector::step() {
  find_writers();
  bool any = false;
  for (auto& [name, writer] : writers_) {
    if (!std::filesystem::exists(page_path(name, writer.next_page + 1))) continue;
    take_page(name, writer);
    any = true;
  }
  return any;
}

std::string TraceCollector::finish() {
  const auto end = Clock::now();
  find_writers();
  for (auto& [name, writer] : writers_) {
    // Counted first, as a process that outlives the command may go on writing.
    auto last = writer.next_page;
    while (std::filesystem::exists(page_path(name, last))) ++last;
    while (writer.next_page < last) take_page(name, writer);
    for (auto& [id, session] : writer.sessions) session.end_at(end);
  }
  file_.commit();
  return fmt::format("Traced {} into {}, which https://ui.perfetto.dev opens.{}\n{}", duration_text(end - start_),
                     printable(path_.string()),
                     file_.is_full() ? " It is full, and lacks the end; this summary has it all." : "",
                     writers_.empty() ? "No process used the pool.\n" : summary_.text());
}

void TraceCollector::take_page(std::string_view name, Writer& writer) {
  const auto path = page_path(name, writer.next_page++);
  // Not by read_file, which refuses a file that changes.
  std::string bytes(std::min<std::uintmax_t>(std::filesystem::file_size(path), trace::max_page_bytes), '\0');
  std::ifstream(path).read(bytes.data(), std::ssize(bytes));
  std::filesystem::remove(path);
  for (std::string_view page = bytes; const auto record = trace::Record::take_from(page);) take(*record, writer);
}

void TraceCollector::take_wait(const trace::Record& record, const Writer& writer) {
  const auto what = awaited_text(static_cast<trace::Awaited>(record.numbers[0]));
  file_.slice({writer.pid, record.owner}, "wait", fmt::format("waiting for {}", what), record.begin, record.end);
  summary_.round_trips.add(fmt::format("{}{}for {}", record.text, record.text.empty() ? "" : ", ", what),
                           record.numbers[1], record.end - record.begin);
}

void TraceCollector::take(const trace::Record& record, Writer& writer) {
  using enum trace::Record::Kind;
  if (record.kind == process) {
    file_.name_process(writer.pid = record.owner, writer.name = record.text);
  } else if (record.kind == span) {
    file_.slice({writer.pid, record.owner}, "call", record.text, record.begin, record.end);
    summary_.calls.add(record.text, 1, record.end - record.begin);
  } else if (record.kind == wait) {
    take_wait(record, writer);
  } else if (record.kind == opened) {
    writer.sessions.try_emplace(record.owner, record, fmt::format("{} {}", writer.name, writer.pid), file_, summary_);
  } else if (const auto session = writer.sessions.find(record.owner); session != writer.sessions.end()) {
    session->second.take(record);
    if (record.kind == closed) writer.sessions.erase(session);
  }
}

}  // namespace clpool::cli
