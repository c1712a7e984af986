#include "coordinator/cli/jobs/meter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "common/base/text.hpp"

namespace clpool::cli {

using namespace std::chrono_literals;

Meter::Meter() : on_terminal_(::isatty(STDERR_FILENO) != 0), next_(start_ + (on_terminal_ ? 500ms : 5s)) {}

void Meter::show(std::string_view activity, std::uint64_t done, std::uint64_t total, Unit unit) {
  const auto now = Clock::now();
  if (now < next_) return;
  const auto elapsed = now - start_;
  next_ = now + (on_terminal_ ? 100ms : std::min<Clock::duration>(elapsed, 60s));

  auto line = fmt::format("{} {} s", activity, elapsed / 1s);
  if (total > 1) {
    constexpr int width = 20;
    const auto filled =
        static_cast<int>(width * static_cast<double>(std::min(done, total)) / static_cast<double>(total));
    const auto amount = [&](std::uint64_t value) {
      return unit == Unit::bytes ? format_bytes(value) : std::to_string(value);
    };
    line += fmt::format(" [{:<{}}] {} of {}", std::string(filled, '#'), width, amount(done), amount(total));
  }
  std::fputs((on_terminal_ ? "\r" + line + "\x1b[K" : line + "\n").c_str(), stderr);
  drawn_ = on_terminal_;
}

void Meter::clear() {
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace clpool::cli
