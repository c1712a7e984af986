// Kernels for doubles.py. Each takes numbers from 1/2 to 1 in `x`.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// A chain of 32 steps, each of which needs the one before.
#define CHAIN(name, step)                                           \
  kernel void name(global const double* x, global double* out) {    \
    const double a = x[get_global_id(0)];                           \
    double y = a;                                                   \
    for (int round = 0; round < 32; ++round) y = step;              \
    out[get_global_id(0)] = y;                                      \
  }

CHAIN(multiply_add, y * a + a)
CHAIN(divide, a / y)
CHAIN(square_root, sqrt(y + a))
CHAIN(exponential, exp(-y))
CHAIN(logarithm, log(y + 1))
CHAIN(sine, sin(y + a))
CHAIN(power, pow(a, y))

// Little arithmetic for its memory.
kernel void stream(global const double* x, global double* out) {
  out[get_global_id(0)] = 2.5 * x[get_global_id(0)] + 1;
}
