#pragma once

namespace clpool {

/// Sets this process up for the drivers that run kernels in it. Call it before any of them is loaded.
void prepare_for_cpu_drivers();

}  // namespace clpool
