// Kernels for the tests of `clpool run` and `clpool map`.

#define PASS(NAME, TYPE) \
  kernel void pass_##NAME(global const TYPE* in, global TYPE* out) { out[get_global_id(0)] = in[get_global_id(0)]; }

typedef struct {
  short low;
  long high;
} Limits;

typedef struct {
  char tag;
  float3 at;
  Limits limits[2];
  int table[2][3];
} Particle;

PASS(uchar, uchar)
PASS(short, short)
PASS(ushort, ushort)
PASS(int, int)
PASS(ulong, ulong)
PASS(float, float)
PASS(double, double)
PASS(float3, float3)
PASS(uchar3, uchar3)
PASS(uchar4, uchar4)

kernel void widen_half(global const half* in, global float* out) {
  out[get_global_id(0)] = vload_half(get_global_id(0), in);
}

kernel void conjugate(global float2* z) { z[get_global_id(0)].y *= -1; }

kernel void flip_mask(global uchar* mask, uchar by) { mask[get_global_id(0)] ^= by; }

kernel void age_particles(global Particle* particles, Limits by) {
  global Particle* p = &particles[get_global_id(0)];
  p->at.z += p->tag;
  p->limits[1].high += by.high;
  p->table[1][0] += by.low;
}

kernel void number_items(global int* out, int2 weights) {
  const size_t x = get_global_id(0) - get_global_offset(0);
  const size_t y = get_global_id(1) - get_global_offset(1);
  out[y * get_global_size(0) + x] = get_global_id(0) * weights.x + get_global_id(1) * weights.y;
}

kernel void mark_even(global float* out) { out[2 * get_global_id(0)] = -1; }

kernel void mirror_groups(constant int* in, local int* staging, global int* out) {
  staging[get_local_id(0)] = in[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = staging[get_local_size(0) - 1 - get_local_id(0)];
}

kernel void look_up(global const float* table, global const int* at, global float* out) {
  out[get_global_id(0)] = table[at[get_global_id(0)]];
}

kernel void spin_if(global volatile int* flag) {
  while (flag[0] != 0) flag[1] += 1;
}

kernel void greet(int n) { printf("item %d \x1b[2J\n", n); }

kernel void rough_sine(global float* out) { out[get_global_id(0)] = 2 + sin(get_global_id(0) * 0.37f); }
