#pragma once

#include "coordinator/icd/objects/context.hpp"
#include "coordinator/icd/programs/units.hpp"

namespace clpool::icd {

/// A program's state for one device.
struct Build {
  Stream* stream = nullptr;
  cl_build_status status = CL_BUILD_NONE;
  cl_program_binary_type type = CL_PROGRAM_BINARY_TYPE_NONE;
  std::string options;
  std::string log;
  std::string digest;              ///< What its binary refers to.
  std::vector<Unit> units;         ///< Of an object or a library.
  std::optional<Program> program;  ///< Of an executable that has been built.

  /// Finds the source, or else `digest`, on the worker's allowlist. It waits, and a refusal goes to the log.
  void resolve(const std::optional<Source>& source, Reporter& reporter);
  /// Makes this an object or a library.
  void keep_units(std::vector<Unit> kept, cl_program_binary_type kind);
  void fail(const std::string& reason);

  std::string binary() const;
  /// False if it is no binary of this driver's.
  bool load_binary(std::string_view binary);
};

struct ProgramObject : Object<ProgramObject, _cl_program, CL_INVALID_PROGRAM> {
  Build& build_for(cl_device_id device);
  /// The kernels of the first device that it is built for. Throws if there is none.
  const std::vector<Kernel>& kernels() const;

  std::shared_ptr<Context> context;
  std::optional<std::string> source;
  std::vector<Build> builds;
  int kernel_objects = 0;
};

}  // namespace clpool::icd
