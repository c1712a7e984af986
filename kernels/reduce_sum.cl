#define FAN 16
#define GROUP (FAN * FAN)

// Adds up the first n elements of x, in the same order on every device. The grid is any multiple of 256, and each 256
// items leave one element of sums. So a grid of 256 gives the total; for a long array, run a wide grid, and then reduce
// its sums.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void reduce_sum(global const float* x, global float* sums,
                                                                          ulong n) {
  local float by_item[GROUP];
  local float by_column[FAN];
  const uint item = get_local_id(0);

  // Kahan's sum: in a plain one, a large total swallows what is added to it.
  float sum = 0;
  float excess = 0;
  for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) {
    const float term = x[i] - excess;
    const float next = sum + term;
    excess = isfinite(next) ? (next - sum) - term : 0.0f;
    sum = next;
  }
  by_item[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);

  if (item < FAN) {
    float column = 0;
    for (uint row = 0; row < FAN; ++row) column += by_item[row * FAN + item];
    by_column[item] = column;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (item == 0) {
    float total = 0;
    for (uint column = 0; column < FAN; ++column) total += by_column[column];
    sums[get_group_id(0)] = total;
  }
}
