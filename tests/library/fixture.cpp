#include "tests/library/fixture.hpp"

namespace clpool::testing {

const Source& test_source() {
  static const Source source = Source::from_text(R"(
kernel void add(global int* x, int amount) { x[get_global_id(0)] += amount; }
kernel void move(global const int* restrict from, global int* restrict to) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void scatter(global int* x, global const int* at) { x[at[get_global_id(0)]] = 7; }
kernel void from_table(constant int* table, global int* x) { x[get_global_id(0)] = table[get_global_id(0)]; }
kernel void endless(global volatile int* x) { while (x[0] == 0) x[1] += 1; }
kernel void where(global ulong4* x, ulong width) {
  const ulong i = get_global_id(0) - get_global_offset(0);
  const ulong j = get_global_id(1) - get_global_offset(1);
  x[j * width + i] = (ulong4)(get_global_id(0), get_global_id(1), get_global_size(0), get_global_size(1));
}
kernel void ends(global ulong* x) {
  if (get_global_id(0) + 1 == get_global_size(0)) x[0] = get_global_id(0);
}
kernel void reverse(global int* x, local int* tile) {
  tile[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
typedef struct { char tag; float3 place; short count; } Thing;
kernel void unpack(Thing thing, ushort2 pair, global const int* maybe, global float* x) {
  x[0] = thing.tag; x[1] = thing.place.z; x[2] = thing.count; x[3] = pair.y; x[4] = maybe == 0;
}
kernel void total(global const int* x, global int* sum, int n) { for (int i = 0; i < n; ++i) sum[0] += x[i]; }
kernel void say(int n) { printf("n is %d\n", n); }
)");
  return source;
}

const Pool& test_pool() {
  static const Pool pool = Pool::local({test_source()});
  return pool;
}

}  // namespace clpool::testing
