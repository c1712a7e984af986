// Times workloads, checks their results, and prints "name figure unit" for each. bench/compare.py runs it.
// usage: workloads library|opencl five MIB       the five standard workloads
//        workloads library|opencl sizes BYTES... a whole job at each size of buffer
//        workloads library|opencl overlap BYTES... jobs of that size, one by one and pipelined
//        workloads library|opencl clients N...   small jobs from that many processes at once
//        workloads library|opencl jacobi N       500 steps on an N x N grid

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "bench/workloads/backend.hpp"
#include "common/base/embedded.hpp"

namespace clpool {
std::span<const EmbeddedFile> shipped_kernel_files();
}

namespace clpool::bench {

std::string kernel_text(const std::string& name) {
  return std::string(std::ranges::find(shipped_kernel_files(), name + ".cl", &EmbeddedFile::name)->text);
}

namespace {

/// In seconds, sorted.
std::vector<double> times_of(int warmups, int runs, const std::function<void()>& body) {
  std::vector<double> seconds;
  for (int run = -warmups; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    body();
    if (run >= 0) seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return seconds;
}

double median(const std::vector<double>& sorted) { return sorted[sorted.size() / 2]; }

/// Small whole numbers, on which saxpy is exact. None is zero, so that every byte has to travel.
std::vector<float> random_values(std::size_t count, unsigned seed) {
  std::vector<float> values(count);
  std::minstd_rand random(seed);
  for (float& value : values) value = static_cast<float>(random() % 4096 + 1);
  return values;
}

class Saxpy {
 public:
  Saxpy(Backend& backend, std::size_t count)
      : x_(random_values(count, 1)), y_(random_values(count, 2)), out_(count, -1) {
    backend.prepare_saxpy(a, x_, y_, out_);
  }

  /// Spoils the result too, so that the next check needs a fresh one.
  void check() {
    for (std::size_t i = 0; i < out_.size(); ++i) {
      if (std::exchange(out_[i], -1) != a * x_[i] + y_[i])
        throw std::runtime_error("saxpy is wrong at " + std::to_string(i));
    }
  }

 private:
  static constexpr float a = 2;
  std::vector<float> x_, y_, out_;
};

void print_latency(const char* name, const std::function<void()>& body) {
  const auto seconds = times_of(20, 300, body);
  std::printf("%s %.1f us p50, %.1f p99\n", name, median(seconds) * 1e6, seconds[297] * 1e6);
}

void print_rate(const char* name, Backend& backend, int count, const std::function<void()>& body) {
  const auto seconds = times_of(1, 5, [&] {
    for (int i = 0; i < count; ++i) body();
    backend.finish();
  });
  std::printf("%s %.0f /s\n", name, count / median(seconds));
}

void run_five(Backend& backend, std::size_t bulk_mib) {
  Saxpy small(backend, 1024);
  print_latency("small_job", [&] { backend.job(true); });
  small.check();
  print_latency("launch", [&] {
    backend.launch();
    backend.finish();
  });
  print_rate("launch_rate", backend, 1000, [&] { backend.launch(); });
  print_rate("job_rate", backend, 200, [&] { backend.job(false); });
  small.check();

  const std::size_t bytes = bulk_mib << 20U;
  Saxpy bulk(backend, bytes / sizeof(float));
  const double seconds = median(times_of(1, 5, [&] { backend.job(true); }));
  bulk.check();
  std::printf("bulk_job %.2f GB/s\n", 3 * static_cast<double>(bytes) / seconds / 1e9);
}

void run_size(Backend& backend, std::size_t bytes) {
  Saxpy saxpy(backend, bytes / sizeof(float));
  const int runs = static_cast<int>(std::clamp<std::size_t>((std::size_t{256} << 20U) / bytes, 3, 200));
  const double seconds = median(times_of(runs / 10 + 1, runs, [&] { backend.job(true); }));
  saxpy.check();
  std::printf("job_%zu %.1f us\n", bytes, seconds * 1e6);
}

void run_overlap(Backend& backend, std::size_t bytes) {
  Saxpy saxpy(backend, bytes / sizeof(float));
  print_rate(("one_by_one_" + std::to_string(bytes)).c_str(), backend, 16, [&] { backend.job(true); });
  print_rate(("pipelined_" + std::to_string(bytes)).c_str(), backend, 16, [&] { backend.job(false); });
  saxpy.check();
}

std::vector<float> jacobi_on_cpu(std::vector<float> grid, std::size_t n, int steps) {
  std::vector<float> next = grid;
  for (int step = 0; step < steps; ++step, grid.swap(next)) {
    for (std::size_t row = n; row < (n - 1) * n; row += n) {
      for (std::size_t i = row + 1; i < row + n - 1; ++i)
        next[i] = 0.25F * (grid[i - 1] + grid[i + 1] + grid[i - n] + grid[i + n]);
    }
  }
  return grid;
}

void run_jacobi(Backend& backend, std::size_t n) {
  constexpr int steps = 500;
  auto grid = random_values(n * n, 3);
  const auto expected = jacobi_on_cpu(grid, n, steps);
  backend.prepare_jacobi(grid, static_cast<int>(n));
  backend.run_jacobi(steps);
  backend.read_jacobi(grid);
  if (!std::ranges::equal(grid, expected,
                          [](float got, float wanted) { return std::abs(got - wanted) <= 1e-4F * wanted; })) {
    throw std::runtime_error("the Jacobi steps are wrong");
  }
  std::printf("jacobi_500 %.1f us\n", median(times_of(2, 9, [&] { backend.run_jacobi(steps); })) * 1e6);
}

struct Crowd {
  std::atomic<std::size_t> ready;
  std::atomic<std::size_t> jobs;
  std::atomic<bool> failed;
};

/// One of `count` processes: waits until all are warm, and then runs small jobs for a second.
void join_crowd(Crowd& crowd, std::size_t count, Backend& backend) {
  using std::chrono::steady_clock;
  Saxpy saxpy(backend, 1024);
  backend.job(true);
  if (++crowd.ready == count) std::printf("device %s\n", backend.device_name().c_str());
  while (crowd.ready < count && !crowd.failed) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::size_t jobs = 0;
  for (const auto end = steady_clock::now() + std::chrono::seconds(1); steady_clock::now() < end; ++jobs)
    backend.job(true);
  saxpy.check();
  crowd.jobs += jobs;
}

void run_clients(const std::function<std::unique_ptr<Backend>()>& connect, std::size_t count) {
  auto& crowd =
      *static_cast<Crowd*>(::mmap(nullptr, sizeof(Crowd), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (std::size_t i = 0; i < count; ++i) {
    if (::fork() != 0) continue;
    const auto backend = connect();
    join_crowd(crowd, count, *backend);
    ::_exit(0);
  }
  for (int status = 0; ::wait(&status) > 0;) crowd.failed = crowd.failed || status != 0;
  if (crowd.failed) throw std::runtime_error("a client failed");
  std::printf("clients_%zu %zu /s\n", count, crowd.jobs.load());
}

void run(const std::vector<std::string>& words) {
  if (words.size() < 3)
    throw std::runtime_error("usage: workloads library|opencl five|sizes|overlap|clients|jacobi NUMBER...");
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const auto connect = words[0] == "library" ? library_backend : opencl_backend;
  const auto numbers = std::span(words).subspan(2);
  if (words[1] == "clients") {
    for (const auto& number : numbers) run_clients(connect, std::stoull(number));
    return;
  }
  const auto backend = connect();
  std::printf("device %s\n", backend->device_name().c_str());
  const auto workload = words[1] == "five"      ? run_five
                        : words[1] == "sizes"   ? run_size
                        : words[1] == "overlap" ? run_overlap
                                                : run_jacobi;
  for (const auto& number : numbers) workload(*backend, std::stoull(number));
  // PoCL-Remote's client crashes as its objects are released.
  ::_exit(0);
}

}  // namespace
}  // namespace clpool::bench

int main(int argc, char** argv) {
  try {
    clpool::bench::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "workloads: %s\n", error.what());
    return 1;
  }
}
