#pragma once

#include <memory>
#include <span>
#include <string>

namespace clpool::bench {

/// A device, reached through libclpool or through OpenCL, and the steps that the workloads are made of.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string device_name() = 0;

  /// Makes three buffers of that size for `out = a * x + y`. The host memory outlives the calls below.
  virtual void prepare_saxpy(float a, std::span<const float> x, std::span<const float> y, std::span<float> out) = 0;
  virtual void launch() = 0;
  /// Uploads x and y, launches, and downloads `out`.
  virtual void job(bool wait) = 0;
  virtual void finish() = 0;

  /// Uploads an n x n grid.
  virtual void prepare_jacobi(std::span<const float> grid, int n) = 0;
  /// Runs an even number of steps, and waits.
  virtual void run_jacobi(int steps) = 0;
  virtual void read_jacobi(std::span<float> grid) = 0;
};

/// The source of a shipped kernel.
std::string kernel_text(const std::string& name);

/// The best device of this node's pool.
std::unique_ptr<Backend> library_backend();
/// The first GPU that the ICD loader offers, or else its first device.
std::unique_ptr<Backend> opencl_backend();

}  // namespace clpool::bench
