// Kernels for the tests of splitting and failover.

uint step_on(uint value, uint rounds) {
  for (uint i = 0; i < rounds; ++i) value = value * 1664525u + 1013904223u;
  return value;
}

// In place, so that applying a piece twice or never shows.
kernel void churn(global uint* x, uint rounds) { x[get_global_id(0)] = step_on(x[get_global_id(0)], rounds); }

// The same, but nothing shows that its items keep apart.
kernel void churn_in_turn(global uint* x, uint rounds) {
  const size_t i = get_global_id(0);
  const uint value = x[i];
  x[value + rounds == value ? value : i] = step_on(value, rounds);
}

kernel void ripple(global const uint* src, global uint* dst, uint rounds) {
  const size_t i = get_global_id(0);
  const uint left = i > 0 ? src[i - 1] : 0;
  const uint right = i + 1 < get_global_size(0) ? src[i + 1] : 0;
  dst[i] = step_on(left + 3 * src[i] + right, rounds);
}

kernel void ids(global uint4* out) {
  const size_t x = get_global_id(0) - get_global_offset(0);
  const size_t y = get_global_id(1) - get_global_offset(1);
  out[y * get_global_size(0) + x] = (uint4)(get_global_id(1), get_group_id(1), get_num_groups(1), get_global_size(1));
}

kernel void transpose(global const int* in, global int* out) {
  out[get_global_id(0) * get_global_size(1) + get_global_id(1)] = in[get_global_id(1) * get_global_size(0) + get_global_id(0)];
}

kernel void sparse(global int* x, constant int* table) {
  const size_t i = get_global_id(0);
  if (x[3 * i] > 0) x[3 * i + 1] = table[i % 4];
}

kernel void gather(global const int* from, global const uint* at, global int* out) {
  out[get_global_id(0)] = from[at[get_global_id(0)]];
}

kernel void scatter(global const uint* at, global int* out) { out[at[get_global_id(0)]] = get_global_id(0); }
kernel void scatter_own(global const uint* at, global int* own) { own[at[get_global_id(0)]] = get_global_id(0); }

kernel void extremes(global const int* x, global int* total, global int* least, global int* most) {
  const int value = x[get_global_id(0)];
  atomic_add(total, value);
  atomic_min(least, value);
  atomic_max(most, value);
}

kernel void tally(global int* x, global int* total) {
  const int i = get_global_id(0);
  atomic_add(total, x[i]);
  x[i] = 3 * x[i] + 1;
  printf("item %d\n", i);
}

// Gives 2 * x + 1 if the two are one buffer, and x + 1 if not.
kernel void reread(global int* restrict x, global int* restrict twice) {
  const size_t i = get_global_id(0);
  twice[i] = 2 * x[i];
  x[i] += 1;
}
