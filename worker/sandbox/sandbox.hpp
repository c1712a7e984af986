#pragma once

#include <string>

namespace clpool {

/// What a child of the daemon has to do.
enum class SandboxUse {
  compiler,  ///< It needs no files.
  driver,    ///< It loads an OpenCL driver, which may lie anywhere, runs programs and keeps a cache.
};

/// Keeps this process and its children, for good, from the node's files and from the network, as far as the kernel can.
/// Call it before any thread starts.
void enter_sandbox(SandboxUse use);

/// What this kernel cannot keep a child from. Empty if the whole sandbox works.
std::string sandbox_gaps();

}  // namespace clpool
