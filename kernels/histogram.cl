#define BINS 256

// Adds to counts, which has 256 elements, how often each value occurs in the first n bytes of x. The grid may have any
// size; some tens of thousands of items keep a GPU busy.
kernel void histogram(global const uchar* x, global uint* counts, ulong n) {
  // Each group counts by itself first, so that few atomics meet in global memory.
  local uint bins[BINS];
  for (size_t bin = get_local_id(0); bin < BINS; bin += get_local_size(0)) bins[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&bins[x[i]]);
  barrier(CLK_LOCAL_MEM_FENCE);

  for (size_t bin = get_local_id(0); bin < BINS; bin += get_local_size(0)) {
    if (bins[bin] != 0) atomic_add(&counts[bin], bins[bin]);
  }
}
