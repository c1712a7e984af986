#pragma once

#include <initializer_list>
#include <variant>

#include "common/base/files.hpp"

namespace clpool::cli {

/// Writes Chrome's JSON trace format as the events come. Any bytes may be given as text.
class TraceFile {
 public:
  struct Track {
    std::uint64_t process = 0;
    std::uint64_t thread = 0;
  };
  /// Empty text is left out.
  struct Detail {
    std::string_view name;
    std::variant<std::uint64_t, std::string_view> value;
  };
  using Details = std::initializer_list<Detail>;

  static void require_writable(const std::filesystem::path& path);
  TraceFile(const std::filesystem::path& path, Clock::time_point start);

  void name_process(std::uint64_t process, std::string_view name);
  /// A group of tracks that belongs to no real process.
  std::uint64_t add_group(std::string_view name);
  Track add_track(std::uint64_t group, std::string_view name);

  void slice(Track track, std::string_view category, std::string_view name, Clock::time_point begin,
             Clock::time_point end, Details details = {});
  void counters(std::uint64_t group, std::string_view name, Clock::time_point time, Details values);

  /// Whether it has dropped events, to stay of a size that a browser can open.
  bool is_full() const;
  void commit();

 private:
  void begin_event(char phase, Track track, std::string_view name);
  void add_time(std::string_view key, Clock::duration time);
  void add_text(std::string_view text);
  void end_event(Details details);

  std::filesystem::path path_;
  AtomicFile file_;
  Clock::time_point start_;
  std::string unwritten_;
  std::string_view separator_ = "\n";
  std::uint64_t written_ = 0;
  std::uint64_t last_id_ = 1U << 22U;  ///< Linux's own ids end here.
};

}  // namespace clpool::cli
