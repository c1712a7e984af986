#include "worker/supervisor/process_sample.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace clpool {
namespace {

/// The fields of a stat file under /proc, as proc(5) numbers them. All are 0 once the task has gone.
class ProcStat {
 public:
  explicit ProcStat(const std::filesystem::path& task) {
    std::string text;
    std::getline(std::ifstream(task / "stat"), text, '\0');
    // The second field is a name in parentheses, which may hold anything.
    std::istringstream rest(text.substr(text.rfind(')') + 1));
    rest >> state_;
    numbers_.assign(std::istream_iterator<std::int64_t>(rest), {});
  }

  bool exists() const { return state_ != 0; }
  bool runnable() const { return state_ == 'R'; }
  bool stopped() const { return state_ == 'T' || state_ == 't'; }
  // Both include the children that have ended.
  std::int64_t major_faults() const { return field(12) + field(13); }
  std::int64_t cpu_ticks() const { return field(14) + field(15) + field(16) + field(17); }

 private:
  std::int64_t field(std::size_t number) const { return number - 4 < numbers_.size() ? numbers_[number - 4] : 0; }

  char state_ = 0;
  std::vector<std::int64_t> numbers_;
};

std::filesystem::path proc_folder(pid_t pid) { return "/proc/" + std::to_string(pid); }

}  // namespace

ProcessSample ProcessSample::of(pid_t pid) {
  static const Clock::duration tick = Clock::duration(std::chrono::seconds(1)) / ::sysconf(_SC_CLK_TCK);
  const ProcStat root(proc_folder(pid));
  ProcessSample sample{.runnable = !root.exists(), .stopped = root.stopped()};
  for (std::vector<pid_t> pending{pid}; !pending.empty();) {
    const auto folder = proc_folder(pending.back());
    pending.pop_back();
    const ProcStat process(folder);
    sample.cpu_time += tick * process.cpu_ticks();
    sample.pages_read += static_cast<std::uint64_t>(process.major_faults());
    std::error_code gone;
    for (std::filesystem::directory_iterator thread(folder / "task", gone), end; thread != end;
         thread.increment(gone)) {
      sample.runnable = sample.runnable || ProcStat(thread->path()).runnable();
      std::ifstream children(thread->path() / "children");
      pending.insert(pending.end(), std::istream_iterator<pid_t>(children), {});
    }
  }
  return sample;
}

bool is_stopped(pid_t pid) { return ProcStat(proc_folder(pid)).stopped(); }

}  // namespace clpool
