// What every device must compute alike, after the kernel compiler has rewritten it. The gate reads each line that starts
// with EXPECT for its name and its last argument, and compares that with what the device wrote for the line.
//
// A name that starts with a kernel's and a colon belongs to that kernel, and any other to `common`.
//
// Each kernel runs twice, in one group of 8, so that the second run would see what the first has left. It gets: `whole`,
// the ints 1 to 12; `range`, its ints 5 to 8; zeroed `scratch`; a Padded whose bytes count up from 0; and a `zero` that
// keeps the driver from working anything out beforehand.

#define EXPECT(name, value, expected) results[__LINE__] = (ulong)(value)
#define PARAMETERS global ulong* results, global int* whole, global int* range, global uchar* scratch, Padded padded, int zero
#define FLOAT(bits) as_float((uint)(bits) + zero)
#define DOUBLE(bits) as_double((ulong)(bits) + zero)

typedef struct {
  char tag;
  short count;
  uchar3 colour;
  long total;
  int2 pair[2];
  uchar last;
} Padded;

constant int table[3] = {7, 8, 9};

int through_helper(global const int* pointer, int index) { return pointer[index]; }

void check_bounds(global ulong* results, global int* whole, global int* range, int zero) {
  int own[2] = {5, 6};
  EXPECT("a load in bounds", range[3 + zero], 8);
  EXPECT("a load past the range", range[4 + zero], 0);
  EXPECT("a load before the range", range[zero - 1], 0);
  EXPECT("a load at a huge index", (range + 1)[(1L << 62) + zero], 0);
  EXPECT("a load at an index that overflowed", range[2147483647 + zero + 2], 0);
  EXPECT("a load in a helper", through_helper(range + 2, 2 + zero), 0);
  EXPECT("a load through a cast", ((global uchar*)range)[16 + zero], 0);
  EXPECT("a misaligned load", *(global int*)((global char*)range + 1 + zero), 0x06000000);
  EXPECT("a vload that is partly outside", vload2(zero, range + 3).x, 0);
  EXPECT("a load past a constant array", table[3 + zero], 0);
  own[2 + zero] = 1;
  EXPECT("a store past a private array", own[2 + zero] + own[zero] + own[1 + zero], 11);
  range[4 + zero] = range[zero - 1] = -1;
  vstore2((int2)(-1), zero, range + 3);
  EXPECT("an atomic past the range", atomic_add(range + 4 + zero, 100), 0);
  EXPECT("stores past the range", whole[3] * 10000 + whole[7] * 100 + whole[8], 40809);
  EXPECT("a division by zero", 7 / zero + 7 % zero, 7);
  EXPECT("the division that overflows", (uint)((zero - 2147483647 - 1) / (zero - 1)), 0x80000000);
}

void check_types(global ulong* results, global uchar* scratch, Padded padded, int zero) {
  EXPECT("char", (char)(127 + 1 + zero), 0xffffffffffffff80);
  EXPECT("uchar", add_sat((uchar)(200 + zero), (uchar)100), 255);
  EXPECT("short", (short)(zero - 32768) >> 4, 0xfffffffffffff800);
  EXPECT("ushort", rotate((ushort)(0x8001 + zero), (ushort)1), 3);
  EXPECT("int", (zero - 7) / 2 * 10 + (zero - 7) % 2, 0xffffffffffffffe1);
  EXPECT("uint", mul_hi(0xffffffffu + zero, 16u), 15);
  EXPECT("long", (zero - 0x123456789L) * 0x1000, 0xffffedcba9877000);
  EXPECT("long, made from an int and compared", ((long)(zero - 10) < 0) + 2 * ((long)(zero - 10) >= 5), 1);
  EXPECT("ulong", (0xffffffffffffffffUL + zero) / (10 + zero), 1844674407370955161);
  vstore_half(FLOAT(0x3f803000), zero, (global half*)scratch);
  EXPECT("half, stored to the nearest even", *(global ushort*)scratch, 0x3c02);
  EXPECT("half, loaded", as_uint(vload_half(zero, (global half*)scratch)), 0x3f804000);
  EXPECT("a struct's size", sizeof(Padded), 40);
  EXPECT("a struct's fields", padded.count * 0x10000 + padded.colour.z * 0x100 + padded.last, 0x03020620);
  EXPECT("a struct's long", padded.total, 0x0f0e0d0c0b0a0908);
  EXPECT("a struct's array", padded.pair[1 + zero].y, 0x1f1e1d1c);
  ((global Padded*)scratch)[1 + zero] = padded;
  EXPECT("a struct in a buffer", scratch[40 + 32], 32);
}

void check_floats(global ulong* results, int zero) {
  const float infinity = FLOAT(0x7f800000);
  EXPECT("float, added to the nearest even", as_uint(FLOAT(0x4b800000) + FLOAT(0x40400000)), 0x4b800002);
  EXPECT("float, overflowing", as_uint(FLOAT(0x7f7fffff) * 2), 0x7f800000);
  EXPECT("float, keeping the sign of zero", as_uint(FLOAT(0x80000000) + FLOAT(0)) + (ulong)as_uint(FLOAT(0) * -1), 0x80000000);
  EXPECT("float, making a NaN", isnan(infinity - infinity), 1);
  EXPECT("float, comparing a NaN", FLOAT(0x7fc00000) == FLOAT(0x7fc00000), 0);
  EXPECT("float, the minimum with a NaN", as_uint(fmin(FLOAT(0x7fc00000), 1)), 0x3f800000);
  EXPECT("float, made an int that it exceeds", (int)infinity, 0x7fffffff);
  EXPECT("float, made from a long", as_uint((float)(0x1000003L + zero)), 0x4b800002);
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
  EXPECT("double, divided", as_ulong(1 / DOUBLE(0x4008000000000000)), 0x3fd5555555555555);
  EXPECT("double, subnormal", as_ulong(DOUBLE(0x0010000000000000) / 4), 0x0004000000000000);
#endif
}

kernel void common(PARAMETERS) {
  global int* count = (global int*)(scratch + 128);
  int unset[4];
  if (zero) unset[get_local_id(0)] = 1;
  atomic_or(count + 1, unset[get_local_id(0) % 4]);
  uint round = 0, state = zero;
  do state = state * state + 2;
  while (round++ < get_local_id(0) % 3);
  atomic_add(count + 2, state);
  if (atomic_inc(count) % 8 < 7) return;
  EXPECT("private memory starts as zeros", atomic_add(count + 1, 0), 0);
  EXPECT("values from a loop that items leave in turn", atomic_add(count + 2, 0), 200);
  EXPECT("global atomics", atomic_cmpxchg(count, 16, 99), 16);
  EXPECT("the grid's offset", get_global_id(0) - get_local_id(0), 0x100000000);
  check_bounds(results, whole, range, zero);
  check_types(results, scratch, padded, zero);
  check_floats(results, zero);
}

kernel void loops(PARAMETERS) {
  uint round = 0, state = zero;
  for (; round < 100000 + zero; ++round) state = state * state + round;
  if (get_local_id(0) > 0) return;
  EXPECT("loops: the rounds of a long loop", round + (state & zero), 100000);
}

kernel void groups(PARAMETERS, local int* tile) {
  local int counters[4];
  const int item = get_local_id(0);
  atomic_or(&counters[0], tile[item]);
  atomic_add(&counters[1], item + 1);
  atomic_max(&counters[2], item * (7 - item));
  int owed = 0;
  for (int round = 0; round < 2 + zero; ++round) {
    for (int step = 0; step < 4; ++step) {
      if (step >= item) continue;
      ++owed;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    while (owed > 0) atomic_add(&counters[3], owed--);
    if (round > zero) barrier(CLK_LOCAL_MEM_FENCE);
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (item > 0) return;
  EXPECT("groups: local memory starts as zeros", counters[0], 0);
  EXPECT("groups: local atomics", counters[1] * 100 + counters[2], 3612);
  EXPECT("groups: a load past local memory", tile[8 + zero], 0);
  EXPECT("groups: each item's own loops between barriers", counters[3], 100);
}

// PoCL goes wrong where a guard follows a barrier that the group could have skipped, and no barrier comes after. So each
// shape has a kernel, whose second run reports what the first has done: only three items are to leave a mark.

int pass_on(local int* tile, global uchar* scratch, int zero) {
  const int item = get_local_id(0);
  tile[item] = item;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int taken = tile[7 - item];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < 3 + zero) scratch[item] = taken;
  return taken;
}

kernel void choice(PARAMETERS, local int* tile) {
  EXPECT("choice: a guard after a barrier under ?:", *(global ulong*)scratch, 0x050607);
  const int taken = zero < 1 ? pass_on(tile, scratch, zero) : 0;
  if (get_local_id(0) < 3 + zero) whole[get_local_id(0)] = taken;
}

kernel void conjunction(PARAMETERS, local int* tile) {
  EXPECT("conjunction: a guard after a barrier under &&", *(global ulong*)scratch, 0x050607);
  zero < 1 && pass_on(tile, scratch, zero);
}

kernel void once(PARAMETERS, local int* tile) {
  EXPECT("once: a guard after a barrier in a loop of one round", *(global ulong*)scratch, 0x050607);
  int taken = 0;
  for (int at = 0; at < min(5 + zero, 8); at += 8) taken = pass_on(tile, scratch, zero);
  if (get_local_id(0) < 3 + zero) whole[get_local_id(0)] = taken;
}

// OpenCL forbids this, but a borrower's kernel may do it. A CPU's driver tends to take all items the way of the first.
kernel void parted(PARAMETERS) {
  global int* marks = (global int*)(scratch + 128);
  if (get_local_id(0) >= 3 + zero) return;
  barrier(CLK_GLOBAL_MEM_FENCE);
  atomic_or(marks, 1 << get_local_id(0));
  EXPECT("parted: the items that pass a barrier which others have left before", atomic_add(marks, 0), 7);
}

kernel void strict(PARAMETERS) {
  if (get_local_id(0) > 0) return;
  global float* floats = (global float*)scratch;
  global uint* bits = (global uint*)scratch;
  const float near_one = FLOAT(0x3f800800);
  EXPECT("strict: no contraction", as_uint(near_one * near_one - FLOAT(0x3f801000)), 0);
  EXPECT("strict: adding a constant zero", as_uint(FLOAT(0x80000000) + 0.0f), 0);
  EXPECT("strict: division", as_uint(FLOAT(0x3f800000) / FLOAT(0x3fffffff)), 0x3f000001);
  EXPECT("strict: square root", as_uint(sqrt(FLOAT(0x407fffff))), 0x3fffffff);
  floats[zero] = FLOAT(0x80800000) * 0.5f;
  EXPECT("strict: a stored subnormal", bits[zero], 0x80000000);
  floats[1 + zero] = FLOAT(0xffc12345);
  EXPECT("strict: a stored NaN", bits[1 + zero], 0x7fc00000);
  bits[2 + zero] = 0x00400000;
  EXPECT("strict: a loaded subnormal", as_uint(floats[2 + zero] * 4), 0);
}
