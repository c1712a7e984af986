// IEEE 754 doubles, computed with integers. A double is a ulong that holds its bits. All results here are exact or
// correctly rounded, and a NaN that arithmetic gives is always F64_NAN.
//
// library.cpp sends a driver only the paragraphs that a program needs. It goes by the names that start with f64_, ext_
// and fit_ in either case, each of which belongs to the first paragraph that has it. f64_NAME is OpenCL's function NAME.
//
// Bounds checks rely on there being no undefined behaviour here, whatever the arguments. Nothing in these files loops, as
// llvmpipe limits the rounds of all of an item's loops together, and no signed long is compared, which Mesa 22 gets wrong.

#define F64_SIGN 0x8000000000000000UL
#define F64_INFINITY 0x7ff0000000000000UL
#define F64_NAN 0x7ff8000000000000UL
#define F64_ONE 0x3ff0000000000000UL
#define F64_HALF 0x3fe0000000000000UL

// OpenCL's rounding modes, and that of round().
enum { F64_RTE, F64_RTZ, F64_RTP, F64_RTN, F64_HALF_AWAY };

CLP_INLINE ulong f64_fabs(ulong x) { return x & ~F64_SIGN; }
CLP_INLINE ulong f64_copysign(ulong x, ulong y) { return f64_fabs(x) | (y & F64_SIGN); }
CLP_INLINE int f64_signbit(ulong x) { return x >> 63; }
CLP_INLINE int f64_field(ulong x) { return (int)(x >> 52) & 0x7ff; }
CLP_INLINE ulong f64_significand(ulong x) { return (x & 0xfffffffffffffUL) | (f64_field(x) != 0 ? 1UL << 52 : 0); }
CLP_INLINE int f64_is_zero(ulong x) { return f64_fabs(x) == 0; }
CLP_INLINE int f64_isnan(ulong x) { return f64_fabs(x) > F64_INFINITY; }
CLP_INLINE int f64_isinf(ulong x) { return f64_fabs(x) == F64_INFINITY; }
CLP_INLINE int f64_isfinite(ulong x) { return f64_field(x) != 0x7ff; }
CLP_INLINE int f64_isnormal(ulong x) { return f64_isfinite(x) & (f64_field(x) != 0); }
CLP_INLINE int f64_isunordered(ulong x, ulong y) { return f64_isnan(x) | f64_isnan(y); }
CLP_INLINE int f64_isordered(ulong x, ulong y) { return !f64_isunordered(x, y); }

// Numbers are in the order of their ranks, and both zeros have the same.
CLP_INLINE ulong f64_rank(ulong x) { return f64_signbit(x) ? F64_SIGN - f64_fabs(x) : F64_SIGN + x; }
CLP_INLINE int f64_isequal(ulong x, ulong y) { return f64_isordered(x, y) & (f64_rank(x) == f64_rank(y)); }
CLP_INLINE int f64_isnotequal(ulong x, ulong y) { return !f64_isequal(x, y); }
CLP_INLINE int f64_isless(ulong x, ulong y) { return f64_isordered(x, y) & (f64_rank(x) < f64_rank(y)); }
CLP_INLINE int f64_islessequal(ulong x, ulong y) { return f64_isordered(x, y) & (f64_rank(x) <= f64_rank(y)); }
CLP_INLINE int f64_isgreater(ulong x, ulong y) { return f64_isless(y, x); }
CLP_INLINE int f64_isgreaterequal(ulong x, ulong y) { return f64_islessequal(y, x); }
CLP_INLINE int f64_islessgreater(ulong x, ulong y) { return f64_isordered(x, y) & (f64_rank(x) != f64_rank(y)); }

// m >> n, for any n from 0, with the last bit set if any bit is lost. That keeps all that rounding needs to know.
CLP_INLINE ulong f64_shift_sticky(ulong m, int n) {
  n = min(n, 63);
  return m >> n | (m >> n << n != m);
}

// An extended number: m * 2^(e - 63), where m has its top bit set. Zero has an m of 0, and an e far below all others.
typedef struct {
  ulong m;
  int e, minus;
} ext_t;
CLP_INLINE ext_t ext_exactly(ulong m, int e, int minus) {
  ext_t x;
  x.m = m, x.e = e, x.minus = minus;
  return x;
}
CLP_INLINE ext_t ext_normalised(ulong m, int e, int minus) {
  const int zeros = clz(m);
  return ext_exactly(m << zeros, m != 0 ? e - zeros : -(1 << 20), minus);
}
CLP_INLINE ext_t ext_choose(int condition, ext_t x, ext_t y) {
  return ext_exactly(condition ? x.m : y.m, condition ? x.e : y.e, condition ? x.minus : y.minus);
}

// Infinity comes out as 2^1024.
CLP_INLINE ext_t ext_of(ulong x) {
  return ext_normalised(f64_significand(x), max(f64_field(x), 1) - 1023 + 11, f64_signbit(x));
}

// n / 2^point.
CLP_INLINE ext_t ext_of_fixed(long n, int point) {
  const int minus = (ulong)n >> 63;
  return ext_normalised(minus ? -(ulong)n : (ulong)n, 63 - point, minus);
}

// (high + low / 2^64) * 2^(e - 63), with a sticky last bit.
CLP_INLINE ext_t ext_of_wide(ulong high, ulong low, int e, int minus) {
  if (high == 0) high = low, low = 0, e -= 64;
  const int zeros = clz(high) & 63;
  ext_t x = ext_normalised(high, e, minus);
  x.m |= low >> 1 >> (63 - zeros) | (low << zeros != 0);
  return x;
}

CLP_INLINE int f64_rounds_away(int mode, int minus) { return mode == (minus ? F64_RTN : F64_RTP); }

// What to add to m, so that cutting off its last `dropped` bits rounds it.
CLP_INLINE ulong f64_rounding_bias(ulong m, int dropped, int mode, int minus) {
  const ulong mask = (1UL << dropped) - 1;
  if (mode == F64_RTE) return (mask >> 1) + (m >> dropped & 1);
  if (mode == F64_HALF_AWAY) return (mask >> 1) + 1;
  return f64_rounds_away(mode, minus) ? mask : 0;
}

// The bits of |x| in the IEEE format that has so many bits of fraction, and that bias.
CLP_INLINE ulong ext_encode(ext_t x, int fraction, int bias, int mode) {
  const int field = x.e + bias, dropped = 63 - fraction;
  const ulong m = f64_shift_sticky(x.m, max(1 - field, 0));
  const ulong up = ((m & ((1UL << dropped) - 1)) + f64_rounding_bias(m, dropped, mode, x.minus)) >> dropped;
  const ulong overflow = ((ulong)(2 * bias + 1) << fraction) - (mode != F64_RTE && !f64_rounds_away(mode, x.minus));
  // The leading bit, and a carry from rounding, add to the exponent's field.
  return field > 2 * bias ? overflow : ((ulong)(uint)max(field - 1, 0) << fraction) + (m >> dropped) + up;
}
CLP_INLINE ulong ext_round_by(ext_t x, int mode) { return (ulong)x.minus << 63 | ext_encode(x, 52, 1023, mode); }
CLP_INLINE ulong ext_round(ext_t x) { return ext_round_by(x, F64_RTE); }

static ulong f64_add(ulong x, ulong y) {
  const int swapped = f64_fabs(x) < f64_fabs(y), opposed = f64_signbit(x ^ y);
  const ulong large = swapped ? y : x, small = swapped ? x : y;
  const int field = max(f64_field(large), 1);
  const ulong a = f64_significand(large) << 10;
  const ulong b = f64_shift_sticky(f64_significand(small) << 10, field - max(f64_field(small), 1));
  const ulong m = opposed ? a - b : a + b;
  const ulong sum = ext_round(ext_normalised(m, field - 1022, f64_signbit(m != 0 ? large : x & y)));
  const ulong special = f64_isnan(large) | (f64_isinf(small) & opposed) ? F64_NAN : large;
  return f64_isfinite(large) ? sum : special;
}
CLP_INLINE ulong f64_subtract(ulong x, ulong y) { return f64_add(x, y ^ F64_SIGN); }

// With a sticky last bit.
CLP_INLINE ext_t ext_multiply(ext_t x, ext_t y) {
  const ulong high = mul_hi(x.m, y.m), low = x.m * y.m;
  const int carried = high >> 63;
  const ulong m = carried ? high | (low != 0) : high << 1 | (low != 0);
  return ext_exactly(m, x.e + y.e + carried, x.minus ^ y.minus);
}

// For factors of which one is not finite.
CLP_INLINE ulong f64_special_product(ulong x, ulong y) {
  return f64_isunordered(x, y) | f64_is_zero(x) | f64_is_zero(y) ? F64_NAN : f64_copysign(F64_INFINITY, x ^ y);
}

static ulong f64_multiply(ulong x, ulong y) {
  const ulong product = ext_round(ext_multiply(ext_of(x), ext_of(y)));
  return f64_isfinite(x) & f64_isfinite(y) ? product : f64_special_product(x, y);
}

// For an m with its top bit set, 2^127 / m from below, to 58 bits. Each of Newton's steps doubles the 14 at the start.
CLP_INLINE ulong f64_refine_reciprocal(ulong m, ulong r) { return r + mul_hi(r, (F64_SIGN - 1 - mul_hi(m, r)) << 1); }
CLP_INLINE ulong f64_reciprocal(ulong m) {
  const ulong start = (ulong)(UINT_MAX / ((uint)(m >> 48) + 1)) << 47;
  return f64_refine_reciprocal(m, f64_refine_reciprocal(m, start));
}

static ulong f64_divide(ulong x, ulong y) {
  const ext_t a = ext_of(x), b = ext_of(y);
  // 55 or 56 bits of the quotient, at most one too low.
  const ulong estimate = mul_hi(a.m, f64_reciprocal(b.m)) >> 8, divisor = b.m >> 11;
  const ulong rest = (a.m << 44) - estimate * divisor;
  const ulong m = (estimate + (rest >= divisor)) | ((rest != 0) & (rest != divisor));
  const ulong quotient = ext_round(ext_normalised(m, a.e - b.e + 8, a.minus ^ b.minus));
  const int invalid = f64_isunordered(x, y) | (f64_isinf(x) & f64_isinf(y)) | f64_is_zero(x | y);
  const ulong extreme = f64_copysign(f64_isinf(y) ? 0 : F64_INFINITY, x ^ y);
  return invalid ? F64_NAN : f64_isinf(x) | f64_isinf(y) | f64_is_zero(y) ? extreme : quotient;
}

// For a = n / 2^64 from 1/4 to 1, sqrt(a) * 2^63, to within a few. r is 1 / sqrt(a), with two bits before the point.
CLP_INLINE uint f64_refine_root(uint a, uint r) { return mul_hi(r, (3u << 28) - mul_hi(mul_hi(a, r), r)) << 3; }
CLP_INLINE ulong f64_root(ulong n) {
  const uint a = n >> 32;
  const uint line = (uint)(2.13f * 0x1p30f) - mul_hi(a, (uint)(1.215f * 0x1p30f));  // Within 9%.
  ulong r = (ulong)f64_refine_root(a, f64_refine_root(a, f64_refine_root(a, line))) << 32;
  r = mul_hi(r, (3UL << 60) - mul_hi(mul_hi(n, r), r)) << 3;
  const ulong root = mul_hi(n, r) << 1;
  return root + mul_hi((long)(((n >> 2) - mul_hi(root, root)) << 3), (long)(r >> 1));
}

static ulong f64_sqrt(ulong x) {
  const ext_t a = ext_of(x);
  const ulong n = a.m >> (~a.e & 1);
  // The nearest number of 54 bits, and then on which side of that the root lies.
  const ulong nearest = (f64_root(n) + 256) >> 9;
  const ulong rest = (n << 44) - nearest * nearest;
  const ulong m = (nearest << 9) + (rest >> 63 ? ULONG_MAX : rest != 0);
  const ulong root = ext_round(ext_normalised(m, (a.e >> 1) + 1, 0));
  return f64_is_zero(x) | (x == F64_INFINITY) ? x : x > F64_INFINITY ? F64_NAN : root;
}

// 128 bits, as (low, high).
CLP_INLINE ulong2 f64_shift_wide_sticky(ulong2 m, int n) {
  if (n >= 64) return (ulong2)(f64_shift_sticky(m.y, n - 64) | (m.x != 0), 0);
  return (ulong2)(m.y << 1 << (63 - n) | f64_shift_sticky(m.x, n), m.y >> n);
}
CLP_INLINE ulong2 f64_negate_wide(ulong2 m) { return (ulong2)(-m.x, ~m.y + (m.x == 0)); }

static ulong f64_fma(ulong x, ulong y, ulong z) {
  const ext_t a = ext_of(x), b = ext_of(y), c = ext_of(z);
  const int e = a.e + b.e + 1, minus = a.minus ^ b.minus, opposed = minus ^ c.minus;
  const ulong2 product = (ulong2)((a.m >> 1) * b.m, mul_hi(a.m >> 1, b.m)), addend = (ulong2)(0, c.m >> 1);
  const int swapped = e < c.e;
  const ulong2 large = swapped ? addend : product;
  ulong2 small = f64_shift_wide_sticky(swapped ? product : addend, swapped ? c.e - e : e - c.e);
  if (opposed) small = f64_negate_wide(small);
  ulong2 sum = large + small;
  sum.y += sum.x < large.x;
  const int flipped = opposed & f64_signbit(sum.y);
  if (flipped) sum = f64_negate_wide(sum);
  const int sign = (sum.x | sum.y) == 0 ? minus & c.minus : (swapped ? c.minus : minus) ^ flipped;
  const ulong rounded = ext_round(ext_of_wide(sum.y, sum.x, max(e, c.e) + 1, sign));
  if (f64_isnan(z)) return F64_NAN;
  if (f64_isfinite(x) & f64_isfinite(y)) return f64_isinf(z) ? z : rounded;
  return f64_isinf(z) & opposed ? F64_NAN : f64_special_product(x, y);
}

CLP_INLINE ulong f64_mad(ulong x, ulong y, ulong z) { return f64_add(f64_multiply(x, y), z); }

CLP_INLINE ulong f64_whole(ulong x, int mode) {
  const int e = f64_field(x) - 1023, minus = f64_signbit(x);
  if (e >= 52) return x;
  if (e >= 0) return (x + f64_rounding_bias(x, 52 - e, mode, minus)) >> (52 - e) << (52 - e);
  const ulong largest_for_zero = mode == F64_RTE                ? F64_HALF
                                 : mode == F64_HALF_AWAY        ? F64_HALF - 1
                                 : f64_rounds_away(mode, minus) ? 0
                                                                : F64_ONE;
  return f64_copysign(f64_fabs(x) > largest_for_zero ? F64_ONE : 0, x);
}
CLP_INLINE ulong f64_rint(ulong x) { return f64_whole(x, F64_RTE); }
CLP_INLINE ulong f64_trunc(ulong x) { return f64_whole(x, F64_RTZ); }
CLP_INLINE ulong f64_ceil(ulong x) { return f64_whole(x, F64_RTP); }
CLP_INLINE ulong f64_floor(ulong x) { return f64_whole(x, F64_RTN); }
CLP_INLINE ulong f64_round(ulong x) { return f64_whole(x, F64_HALF_AWAY); }

// The nearest integer from -below to above, in two's complement. NaN gives 0.
CLP_INLINE ulong f64_to_integer(ulong x, int mode, ulong below, ulong above) {
  x = f64_whole(x, mode);
  const int e = f64_field(x) - 1023;
  const ulong size = (e < 0) | f64_isnan(x) ? 0 : e > 63 ? ULONG_MAX : f64_significand(x) << 11 >> (63 - e);
  return f64_signbit(x) ? -min(size, below) : min(size, above);
}

CLP_INLINE ulong f64_from_signed(long n, int mode) { return ext_round_by(ext_of_fixed(n, 0), mode); }

CLP_INLINE ulong f64_from_unsigned(ulong n, int mode) { return ext_round_by(ext_normalised(n, 63, 0), mode); }

CLP_INLINE ulong f64_from_float(float x) {
  const uint bits = as_uint(x), fraction = bits & 0x7fffff;
  const int field = bits >> 23 & 0xff;
  const ext_t a = ext_normalised(fraction | (field != 0 ? 0x800000 : 0), max(field, 1) - 127 + 40, 0);
  const ulong finite = a.m == 0 ? 0 : ((ulong)(uint)(a.e + 1022) << 52) + (a.m >> 11);
  const ulong special = (fraction != 0 ? F64_NAN : F64_INFINITY) | (ulong)fraction << 29;
  return (ulong)(bits >> 31) << 63 | (field == 0xff ? special : finite);
}

CLP_INLINE float f64_to_float(ulong x, int mode) {
  const uint special = f64_isnan(x) ? 0x7fc00000 | ((uint)(x >> 29) & 0x7fffff) : 0x7f800000;
  return as_float((uint)f64_signbit(x) << 31 | (f64_isfinite(x) ? (uint)ext_encode(ext_of(x), 23, 127, mode) : special));
}

// A float that a half holds exactly, so that the driver's own conversion does not round again.
CLP_INLINE float f64_to_half(ulong x, int mode) {
  const uint bits = f64_isfinite(x) ? (uint)ext_encode(ext_of(x), 10, 15, mode) : f64_isnan(x) ? 0x7e00 : 0x7c00;
  const uint size = bits < 0x400 ? as_uint((float)bits * 0x1p-24f) : (bits << 13) + ((bits < 0x7c00 ? 112 : 224) << 23);
  return as_float((uint)f64_signbit(x) << 31 | size);
}

CLP_INLINE ulong f64_min(ulong x, ulong y) { return f64_isless(y, x) ? y : x; }
CLP_INLINE ulong f64_max(ulong x, ulong y) { return f64_isless(x, y) ? y : x; }
CLP_INLINE ulong f64_fmin(ulong x, ulong y) { return f64_isnan(x) ? y : f64_min(x, y); }
CLP_INLINE ulong f64_fmax(ulong x, ulong y) { return f64_isnan(x) ? y : f64_max(x, y); }
CLP_INLINE ulong f64_clamp(ulong x, ulong low, ulong high) { return f64_fmin(f64_fmax(x, low), high); }

CLP_INLINE ulong f64_minmag(ulong x, ulong y) {
  return f64_islessgreater(f64_fabs(x), f64_fabs(y)) ? (f64_fabs(x) < f64_fabs(y) ? x : y) : f64_fmin(x, y);
}

CLP_INLINE ulong f64_maxmag(ulong x, ulong y) {
  return f64_islessgreater(f64_fabs(x), f64_fabs(y)) ? (f64_fabs(x) > f64_fabs(y) ? x : y) : f64_fmax(x, y);
}

CLP_INLINE ulong f64_fdim(ulong x, ulong y) { return f64_islessequal(x, y) ? 0 : f64_subtract(x, y); }

CLP_INLINE ulong f64_sign(ulong x) { return f64_isnan(x) ? 0 : f64_is_zero(x) ? x : f64_copysign(F64_ONE, x); }

CLP_INLINE ulong f64_step(ulong edge, ulong x) { return f64_isless(x, edge) ? 0 : F64_ONE; }

CLP_INLINE ulong f64_mix(ulong x, ulong y, ulong a) { return f64_mad(f64_subtract(y, x), a, x); }

static ulong f64_smoothstep(ulong low, ulong high, ulong x) {
  const ulong t = f64_clamp(f64_divide(f64_subtract(x, low), f64_subtract(high, low)), 0, F64_ONE);
  return f64_multiply(f64_multiply(t, t), f64_subtract(f64_from_float(3.0f), f64_add(t, t)));
}

CLP_INLINE ulong f64_nan(ulong code) { return F64_NAN | f64_fabs(code); }

CLP_INLINE ulong f64_nextafter(ulong x, ulong y) {
  if (f64_isunordered(x, y)) return F64_NAN;
  if (f64_isequal(x, y)) return y;
  if (f64_is_zero(x)) return f64_copysign(1, y);
  return f64_isless(x, y) != f64_signbit(x) ? x + 1 : x - 1;
}

static ulong f64_ldexp(ulong x, int n) {
  ext_t a = ext_of(x);
  a.e += clamp(n, -4096, 4096);
  return f64_isfinite(x) ? ext_round(a) : x;
}

CLP_INLINE int f64_ilogb(ulong x) { return f64_is_zero(x) ? INT_MIN : f64_isfinite(x) ? ext_of(x).e : INT_MAX; }

static ulong f64_logb(ulong x) {
  if (!f64_isfinite(x)) return f64_fabs(x);
  return f64_is_zero(x) ? F64_SIGN | F64_INFINITY : f64_from_signed(f64_ilogb(x), F64_RTE);
}

// A function with a second result gives that as the second lane.
static ulong2 f64_frexp(ulong x) {
  if (f64_is_zero(x) | !f64_isfinite(x)) return (ulong2)(x, 0);
  const ext_t a = ext_of(x);
  return (ulong2)(f64_copysign(F64_HALF | a.m << 1 >> 12, x), (uint)(a.e + 1));
}

static ulong2 f64_modf(ulong x) {
  const ulong whole = f64_trunc(x);
  return (ulong2)(f64_copysign(f64_isinf(x) ? 0 : f64_subtract(x, whole), x), whole);
}

static ulong2 f64_fract(ulong x) {
  const ulong whole = f64_floor(x);
  const ulong rest = f64_isinf(x) | f64_is_zero(x) ? x & F64_SIGN : f64_min(f64_subtract(x, whole), F64_ONE - 1);
  return (ulong2)(rest, whole);
}

// a * b % m, for an m of 53 bits, an a of at most 53 and a b of at most 54.
CLP_INLINE ulong f64_product_modulo(ulong a, ulong b, ulong m, ulong reciprocal) {
  const ulong rest = a * b - (mul_hi(mul_hi(a << 10, b << 10), reciprocal) >> 8) * m;
  return rest >= m ? rest - m : rest;
}

// a * 2^n % m, for any n by which the exponents of two doubles can differ, by squaring.
static ulong f64_shift_modulo(ulong a, int n, ulong m) {
  const ulong reciprocal = f64_reciprocal(m << 11);
  ulong power = 1UL << (n >> 6);
  power = f64_product_modulo(power, power << (n >> 5 & 1), m, reciprocal);
  power = f64_product_modulo(power, power << (n >> 4 & 1), m, reciprocal);
  power = f64_product_modulo(power, power << (n >> 3 & 1), m, reciprocal);
  power = f64_product_modulo(power, power << (n >> 2 & 1), m, reciprocal);
  power = f64_product_modulo(power, power << (n >> 1 & 1), m, reciprocal);
  power = f64_product_modulo(power, power << (n & 1), m, reciprocal);
  return f64_product_modulo(a, power, m, reciprocal);
}

// |x| % |y|, and a number that ends in the same ten bits as the quotient.
static ulong2 f64_divide_whole(ulong x, ulong y) {
  if (!f64_isfinite(x) | f64_isnan(y) | f64_is_zero(y)) return (ulong2)(F64_NAN, 0);
  if (f64_fabs(x) < f64_fabs(y)) return (ulong2)(f64_fabs(x), 0);
  const ext_t a = ext_of(x), b = ext_of(y);
  const int apart = a.e - b.e;
  const ulong divisor = b.m >> 11 | 1UL << 52;
  ulong dividend = a.m >> 11;
  if (apart > 10) dividend = f64_shift_modulo(dividend, apart - 10, divisor);
  dividend <<= min(apart, 10);
  const ulong quotient = dividend / divisor;
  return (ulong2)(ext_round(ext_normalised(dividend - quotient * divisor, b.e + 11, 0)), quotient);
}

CLP_INLINE ulong f64_fmod(ulong x, ulong y) { return f64_copysign(f64_divide_whole(x, y).x, x); }

static ulong2 f64_remquo(ulong x, ulong y) {
  const ulong2 below = f64_divide_whole(x, y);
  const ulong above = f64_subtract(f64_fabs(y), below.x);
  const int up = !f64_isnan(below.x) & (above < below.x + (below.y & 1));
  const uint quotient = ((uint)below.y + up) & 127;
  return (ulong2)((up ? above | F64_SIGN : below.x) ^ (x & F64_SIGN), f64_signbit(x ^ y) ? -quotient : quotient);
}
CLP_INLINE ulong f64_remainder(ulong x, ulong y) { return f64_remquo(x, y).x; }
