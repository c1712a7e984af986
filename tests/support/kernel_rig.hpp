#pragma once

// Compiles kernels with clpool-compiler and runs them straight on an OpenCL device, with no daemon in between.

#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/kernel/grid.hpp"
#include "proto/compiler.pb.h"
#include "worker/launch_abi.hpp"

namespace clpool::test {

/// A request for a single file, "test.cl", on the rig's device: the first GPU, or else the first device.
wire::CompileRequest compile_request(const std::string& text, const std::vector<std::string>& options = {});
/// Throws the compiler's refusal of the source, and with `whole` that of any kernel.
wire::CompiledProgram compile_program(const wire::CompileRequest& request, bool whole = true);
inline wire::CompiledProgram compile_text(const std::string& text, const std::vector<std::string>& options = {}) {
  return compile_program(compile_request(text, options));
}

/// The bytes of a value or a buffer. For local memory only their number counts, and an empty buffer is null.
struct Bytes {
  template <class T>
  Bytes(const std::vector<T>& items) : bytes(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Bytes(T value) : Bytes(std::vector{value}) {}

  template <class T>
  std::vector<T> as() const {
    std::vector<T> items(bytes.size() / sizeof(T));
    std::memcpy(items.data(), bytes.data(), items.size() * sizeof(T));
    return items;
  }

  std::string bytes;
};

struct RunResult {
  std::vector<Bytes> arguments;  ///< As the kernel left them.
  std::optional<FaultRecord> fault;
  double seconds = 0;  ///< By the device's clock.
};

/// One variant of a compiled program, built by the driver.
class BuiltProgram {
 public:
  /// `variant` is any of the options in worker/launch_abi.hpp. `option_no_offsets` leaves no room for guard bytes.
  explicit BuiltProgram(wire::CompiledProgram program, const std::string& variant = "");
  /// The source of `program` as its author wrote it, for comparison. Nothing keeps that inside its buffers.
  BuiltProgram(wire::CompiledProgram program, const wire::Source& original);
  ~BuiltProgram();

  const wire::CompiledProgram& compiled() const { return compiled_; }
  /// Each buffer lies between guard bytes, and a change to those throws. A group size of zero means one.
  /// The time is that of the quickest of the runs.
  RunResult run(const std::string& kernel, const GridShape& grid, std::vector<Bytes> arguments, int times = 1) const;

 private:
  struct Handle;
  wire::CompiledProgram compiled_;
  std::unique_ptr<Handle> handle_;
  bool rewritten_ = true;
  bool guarded_ = true;
};

}  // namespace clpool::test
