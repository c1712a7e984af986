// The functions whose results are approximate. Each computes with extended numbers, whose 11 further bits and wide
// exponent absorb the errors and overflows of the plain formulas, and rounds once. f64_arithmetic.cl has the conventions.

CLP_INLINE ext_t ext_of_int(int n) { return ext_of_fixed(n, 0); }
CLP_INLINE ext_t ext_size(ext_t x) { return ext_exactly(x.m, x.e, 0); }
CLP_INLINE ext_t ext_negated_if(int condition, ext_t x) { return ext_exactly(x.m, x.e, x.minus ^ condition); }
CLP_INLINE ext_t ext_scaled(ext_t x, int doublings) { return ext_exactly(x.m, x.e + doublings, x.minus); }
CLP_INLINE ext_t ext_square(ext_t x) { return ext_multiply(x, x); }
CLP_INLINE int ext_is_smaller(ext_t x, ext_t y) { return (x.e < y.e) | ((x.e == y.e) & (x.m < y.m)); }

// The argument of a polynomial: x * 2^64, for an x from -1/2 to 1/2.
CLP_INLINE long ext_fraction(ext_t x) {
  const ulong size = x.e < -64 ? 0 : x.e >= -1 ? LONG_MAX : x.m >> (-1 - x.e);
  return x.minus ? -size : size;
}

static ext_t ext_add(ext_t x, ext_t y) {
  const int swapped = ext_is_smaller(x, y);
  const ext_t large = ext_choose(swapped, y, x), small = ext_choose(swapped, x, y);
  const ulong a = large.m >> 1, b = small.m >> 1 >> min(large.e - small.e, 63);
  return ext_normalised(x.minus != y.minus ? a - b : a + b, large.e + 1, large.minus);
}
CLP_INLINE ext_t ext_subtract(ext_t x, ext_t y) { return ext_add(x, ext_negated_if(1, y)); }
CLP_INLINE ext_t ext_plus(ext_t x, int n) { return ext_add(x, ext_of_int(n)); }

// Division by zero gives a number that rounds to infinity, and 0 / 0 is 0.
static ext_t ext_divide(ext_t x, ext_t y) {
  const ulong m = y.m | F64_SIGN;
  return ext_normalised(mul_hi(x.m, f64_refine_reciprocal(m, f64_reciprocal(m))), x.e - y.e, x.minus ^ y.minus);
}

static ext_t ext_sqrt(ext_t x) { return ext_normalised(f64_root(x.m >> (~x.e & 1)), (x.e >> 1) + 1, 0); }

// A number as the last bits of the nearest integer, and the rest.
typedef struct {
  ext_t rest;
  int whole;
} ext_parts_t;
CLP_INLINE ext_parts_t ext_split(ext_t x) {
  const ulong fraction = x.e >= 63 ? 0 : x.m << (x.e + 1);
  const uint whole = (x.e < 0 || x.e > 63 ? 0 : x.m >> (63 - x.e)) + (fraction >> 63);
  ext_parts_t parts;
  parts.rest = ext_choose(x.e < -1, x, ext_negated_if(x.minus, ext_of_fixed(fraction, 64)));
  parts.whole = x.e < -1 ? 0 : x.minus ? -whole : whole;
  return parts;
}

CLP_INLINE ulong f64_unless_nan(ulong x, ext_t result) { return f64_isnan(x) ? F64_NAN : ext_round(result); }

// For an odd function, from its value at |x|.
CLP_INLINE ulong f64_odd(ulong x, ext_t result) { return f64_unless_nan(x, ext_negated_if(f64_signbit(x), result)); }

static ulong f64_degrees(ulong x) { return f64_isfinite(x) ? ext_round(ext_multiply(ext_of(x), EXT_DEGREES)) : x; }

static ulong f64_radians(ulong x) { return f64_isfinite(x) ? ext_round(ext_multiply(ext_of(x), EXT_RADIANS)) : x; }

static ulong f64_rsqrt(ulong x) {
  if (f64_is_zero(x)) return x | F64_INFINITY;
  if (x >= F64_INFINITY) return x == F64_INFINITY ? 0 : F64_NAN;
  return ext_round(ext_divide(ext_of_int(1), ext_sqrt(ext_of(x))));
}

static ulong f64_hypot(ulong x, ulong y) {
  if (f64_isinf(x) | f64_isinf(y)) return F64_INFINITY;
  if (f64_isunordered(x, y)) return F64_NAN;
  return ext_round(ext_sqrt(ext_add(ext_square(ext_of(x)), ext_square(ext_of(y)))));
}

// Exponentials. From 2^13 on, an exponent only has to give a result that is far out of range.

static ext_t ext_exp2(ext_t x) {
  const ext_parts_t parts = ext_split(x);
  return ext_scaled(fit_exp2(ext_fraction(parts.rest)), x.e < 13 ? parts.whole : x.minus ? -16384 : 16384);
}
CLP_INLINE ext_t ext_exp(ext_t x) { return ext_exp2(ext_multiply(x, EXT_LOG2_E)); }

static ext_t ext_expm1(ext_t x) {
  if (x.e < -1) return ext_multiply(x, fit_expm1(ext_fraction(x)));
  return ext_plus(ext_exp(x), -1);
}

static ulong f64_exp2(ulong x) { return f64_unless_nan(x, ext_exp2(ext_of(x))); }

static ulong f64_exp(ulong x) { return f64_unless_nan(x, ext_exp(ext_of(x))); }

static ulong f64_exp10(ulong x) { return f64_unless_nan(x, ext_exp2(ext_multiply(ext_of(x), EXT_LOG2_10))); }

static ulong f64_expm1(ulong x) { return f64_unless_nan(x, ext_expm1(ext_of(x))); }

static ulong f64_sinh(ulong x) {
  const ext_t grown = ext_expm1(ext_of(f64_fabs(x)));
  return f64_odd(x, ext_scaled(ext_add(grown, ext_divide(grown, ext_plus(grown, 1))), -1));
}

static ulong f64_cosh(ulong x) {
  const ext_t power = ext_exp(ext_of(x));
  return f64_unless_nan(x, ext_scaled(ext_add(power, ext_divide(ext_of_int(1), power)), -1));
}

static ulong f64_tanh(ulong x) {
  const ext_t grown = ext_expm1(ext_scaled(ext_of(f64_fabs(x)), 1));
  return f64_odd(x, ext_divide(grown, ext_plus(grown, 2)));
}

// Logarithms. That of x is split into the nearest integer and the rest.

CLP_INLINE int ext_log2_whole(ext_t x) { return x.e + (x.m >= EXT_SQRT_2.m); }
static ext_t ext_log2_rest(ext_t x) {
  const long above_one = x.m >= EXT_SQRT_2.m ? x.m : x.m << 1;
  return ext_multiply(ext_of_fixed(above_one, 64), fit_log2(above_one));
}
CLP_INLINE ext_t ext_log2(ext_t x) { return ext_add(ext_of_int(ext_log2_whole(x)), ext_log2_rest(x)); }

static ext_t ext_log1p(ext_t x) {
  if (x.e < -2) return ext_multiply(x, fit_log1p(ext_fraction(x)));
  return ext_multiply(ext_log2(ext_plus(x, 1)), EXT_LN_2);
}

CLP_INLINE ulong f64_logarithm(ulong x, ext_t of_two) {
  if (f64_is_zero(x)) return F64_SIGN | F64_INFINITY;
  if (x >= F64_INFINITY) return x == F64_INFINITY ? x : F64_NAN;
  return x == F64_ONE ? 0 : ext_round(ext_multiply(ext_log2(ext_of(x)), of_two));
}

static ulong f64_log2(ulong x) { return f64_logarithm(x, ext_of_int(1)); }

static ulong f64_log(ulong x) { return f64_logarithm(x, EXT_LN_2); }

static ulong f64_log10(ulong x) { return f64_logarithm(x, EXT_LOG10_2); }

static ulong f64_log1p(ulong x) {
  if (x >= (F64_SIGN | F64_ONE)) return x == (F64_SIGN | F64_ONE) ? F64_SIGN | F64_INFINITY : F64_NAN;
  return f64_isfinite(x) ? ext_round(ext_log1p(ext_of(x))) : x;
}

static ulong f64_asinh(ulong x) {
  if (!f64_isfinite(x)) return x;
  const ext_t a = ext_of(f64_fabs(x)), square = ext_square(a);
  return f64_odd(x, ext_log1p(ext_add(a, ext_divide(square, ext_plus(ext_sqrt(ext_plus(square, 1)), 1)))));
}

static ulong f64_acosh(ulong x) {
  if (x < F64_ONE || x >= F64_INFINITY) return x == F64_INFINITY ? x : F64_NAN;
  const ext_t above = ext_plus(ext_of(x), -1);
  return f64_fabs(ext_round(ext_log1p(ext_add(above, ext_sqrt(ext_multiply(above, ext_plus(above, 2)))))));
}

static ulong f64_atanh(ulong x) {
  if (f64_fabs(x) >= F64_ONE) return f64_fabs(x) == F64_ONE ? f64_copysign(F64_INFINITY, x) : F64_NAN;
  const ext_t a = ext_of(f64_fabs(x));
  return f64_odd(x, ext_scaled(ext_log1p(ext_divide(ext_scaled(a, 1), ext_subtract(ext_of_int(1), a))), -1));
}

// |x|^y for a y other than zero, with the sign of x if `odd`. The whole part of the logarithm times y is exact, so its
// own whole part goes straight to the result's exponent.
static ulong f64_power(ulong x, ext_t y, int odd) {
  if (f64_isnan(x)) return F64_NAN;
  const ulong sign = odd ? x & F64_SIGN : 0;
  if (f64_is_zero(x) | f64_isinf(x)) return sign | (f64_isinf(x) != y.minus ? F64_INFINITY : 0);
  const ext_t a = ext_of(x), coarse = ext_multiply(y, ext_of_int(ext_log2_whole(a)));
  const ext_parts_t parts = ext_split(coarse);
  const ext_t rest = ext_add(ext_choose(coarse.e < 13, parts.rest, coarse), ext_multiply(y, ext_log2_rest(a)));
  return sign | ext_round(ext_scaled(ext_exp2(rest), coarse.e < 13 ? parts.whole : 0));
}

static ulong f64_pow(ulong x, ulong y) {
  if (f64_is_zero(y) | (x == F64_ONE)) return F64_ONE;
  const int whole = f64_trunc(y) == y;
  if (f64_isnan(y) | (f64_isless(x, 0) & f64_isfinite(x) & !whole)) return F64_NAN;
  return f64_power(x, ext_of(y), whole & ext_split(ext_of(y)).whole);
}

static ulong f64_powr(ulong x, ulong y) {
  const int undefined = f64_is_zero(y) ? f64_is_zero(x) | f64_isinf(x) : (x == F64_ONE) & f64_isinf(y);
  if (undefined | f64_isunordered(x, y) | f64_isless(x, 0)) return F64_NAN;
  return f64_is_zero(y) ? F64_ONE : f64_power(x, ext_of(y), 0);
}

static ulong f64_pown(ulong x, int n) { return n == 0 ? F64_ONE : f64_power(x, ext_of_int(n), n & 1); }

static ulong f64_rootn(ulong x, int n) {
  if ((n == 0) | (f64_isless(x, 0) & ~n)) return F64_NAN;
  return f64_power(x, ext_divide(ext_of_int(1), ext_of_int(n)), n & 1);
}

static ulong f64_cbrt(ulong x) { return f64_power(x, EXT_THIRD, 1); }

// Circular functions. An angle is split into whole quarter turns and the rest.

// Of the bits of 2/pi, the earlier ones would only add whole turns to |x|, and the later ones under 2^-126 quarters. No
// double is within 2^-62 of a whole quarter.
static ext_parts_t ext_quarters(ulong x) {
  const ext_t a = ext_of(x);
  const int first = max(a.e, -1) + 63, word = first >> 6, bit = first & 63;
  const ulong4 words = (ulong4)(fit_two_over_pi[word], fit_two_over_pi[word + 1], fit_two_over_pi[word + 2],
                                fit_two_over_pi[word + 3]);
  const ulong3 bits = words.s012 << bit | words.s123 >> 1 >> (63 - bit);
  const ulong carried = mul_hi(a.m, bits.z), middle = a.m * bits.y + carried;
  const ulong top = a.m * bits.x + mul_hi(a.m, bits.y) + (middle < carried);
  const int minus = top >> 61 & 1;
  const ulong flip = -(ulong)minus;
  const ext_t rest = ext_of_wide((top ^ flip) << 2 >> 2, middle ^ flip, 1, minus);
  ext_parts_t parts;
  parts.rest = ext_choose(a.e < -1, ext_multiply(ext_size(a), EXT_2_OVER_PI), rest);
  parts.whole = a.e < -1 ? 0 : (int)(top >> 62) + minus;
  return parts;
}

CLP_INLINE ext_parts_t ext_quarters_pi(ulong x) { return ext_split(ext_scaled(ext_of(f64_fabs(x)), 1)); }

// The sine of the angle that is `more` quarters further. A zero is positive.
static ext_t ext_sine(ext_parts_t angle, int more) {
  const int quarters = (angle.whole & 3) + more;
  const long square = ext_fraction(ext_square(angle.rest));
  ext_t sine;
  if (quarters & 1)
    sine = fit_cos(square);
  else
    sine = ext_multiply(angle.rest, fit_sin(square));
  sine.minus = (sine.minus ^ (quarters >> 1 & 1)) & (sine.m != 0);
  return sine;
}

CLP_INLINE ulong f64_sine(ulong x, ext_parts_t angle) {
  return f64_isfinite(x) ? f64_odd(x, ext_sine(angle, 0)) : F64_NAN;
}

CLP_INLINE ulong f64_cosine(ulong x, ext_parts_t angle) {
  return f64_isfinite(x) ? ext_round(ext_sine(angle, 1)) : F64_NAN;
}

CLP_INLINE ulong f64_tangent(ulong x, ext_parts_t angle) {
  return f64_isfinite(x) ? f64_odd(x, ext_divide(ext_sine(angle, 0), ext_sine(angle, 1))) : F64_NAN;
}

static ulong f64_sin(ulong x) { return f64_sine(x, ext_quarters(x)); }

static ulong f64_cos(ulong x) { return f64_cosine(x, ext_quarters(x)); }

static ulong f64_tan(ulong x) { return f64_tangent(x, ext_quarters(x)); }

static ulong2 f64_sincos(ulong x) {
  const ext_parts_t angle = ext_quarters(x);
  return (ulong2)(f64_sine(x, angle), f64_cosine(x, angle));
}

static ulong f64_sinpi(ulong x) { return f64_sine(x, ext_quarters_pi(x)); }

static ulong f64_cospi(ulong x) { return f64_cosine(x, ext_quarters_pi(x)); }

static ulong f64_tanpi(ulong x) { return f64_tangent(x, ext_quarters_pi(x)); }

// atan2(y, x) / pi. The angle is measured from the nearest axis or diagonal, so that its tangent is at most 1/2.
static ext_t ext_angle(ext_t y, ext_t x) {
  const int steep = ext_is_smaller(x, y);
  ext_t rise = ext_size(ext_choose(steep, x, y)), run = ext_size(ext_choose(steep, y, x));
  const int diagonal = (rise.m != 0) & ext_is_smaller(run, ext_scaled(rise, 1));
  if (diagonal) {
    const ext_t sum = ext_add(rise, run);
    rise = ext_subtract(rise, run);
    run = sum;
  }
  const ext_t tangent = ext_divide(rise, run);
  const ext_t turned = ext_multiply(tangent, fit_atan(ext_fraction(ext_square(tangent))));
  const int eighths = steep ? 2 - diagonal : diagonal;
  const ext_t angle = ext_plus(ext_negated_if(steep ^ x.minus, turned), x.minus ? 4 - eighths : eighths);
  return ext_exactly(angle.m, angle.e - 2, y.minus);
}

// In each of these `unit` is a half turn.
CLP_INLINE ulong f64_arctangent(ulong y, ulong x, ext_t unit) {
  const ext_t angle = ext_angle(ext_scaled(ext_of(y), f64_isinf(y) << 12), ext_scaled(ext_of(x), f64_isinf(x) << 12));
  return f64_isunordered(x, y) ? F64_NAN : ext_round(ext_multiply(angle, unit));
}

CLP_INLINE ulong f64_arc(ulong x, int of_sine, ext_t unit) {
  if (f64_fabs(x) > F64_ONE) return F64_NAN;
  const ext_t a = ext_of(x), other = ext_sqrt(ext_multiply(ext_plus(a, 1), ext_subtract(ext_of_int(1), a)));
  return ext_round(ext_multiply(ext_angle(ext_choose(of_sine, a, other), ext_choose(of_sine, other, a)), unit));
}

static ulong f64_atan2(ulong y, ulong x) { return f64_arctangent(y, x, EXT_PI); }
CLP_INLINE ulong f64_atan(ulong x) { return f64_atan2(x, F64_ONE); }

static ulong f64_atan2pi(ulong y, ulong x) { return f64_arctangent(y, x, ext_of_int(1)); }
CLP_INLINE ulong f64_atanpi(ulong x) { return f64_atan2pi(x, F64_ONE); }

static ulong f64_asin(ulong x) { return f64_arc(x, 1, EXT_PI); }

static ulong f64_acos(ulong x) { return f64_arc(x, 0, EXT_PI); }

static ulong f64_asinpi(ulong x) { return f64_arc(x, 1, ext_of_int(1)); }

static ulong f64_acospi(ulong x) { return f64_arc(x, 0, ext_of_int(1)); }

// The error function.

CLP_INLINE ext_t ext_erf_near_zero(ext_t x) { return ext_multiply(x, fit_erf(ext_fraction(ext_square(x)))); }

// erfc(|x|), from 1/2 on. Past 28 it is too small for a double.
static ext_t ext_erfc_tail(ext_t x) {
  const ext_t a = ext_choose(ext_is_smaller(x, ext_of_int(28)), ext_size(x), ext_of_int(28));
  const ext_t inverse = ext_divide(ext_of_int(4), ext_plus(a, 4));
  const ext_t scaled = ext_multiply(inverse, fit_erfc(ext_fraction(ext_add(inverse, ext_of_fixed(-1, 1)))));
  return ext_multiply(scaled, ext_exp(ext_negated_if(1, ext_square(a))));
}

static ulong f64_erf(ulong x) {
  const ext_t a = ext_of(x);
  if (a.e < -1) return ext_round(ext_erf_near_zero(a));
  return f64_odd(x, ext_subtract(ext_of_int(1), ext_erfc_tail(a)));
}

static ulong f64_erfc(ulong x) {
  const ext_t a = ext_of(x);
  if (a.e < -1) return ext_round(ext_subtract(ext_of_int(1), ext_erf_near_zero(a)));
  return f64_unless_nan(x, ext_plus(ext_negated_if(a.minus, ext_erfc_tail(a)), 2 * a.minus));
}

// The gamma function of x is factor * 2^power. Stirling's formula gives it at |x| + 8, and the recurrence and the
// reflection formula at x.
typedef struct {
  ext_t factor, power;
} ext_gamma_t;
static ext_gamma_t ext_gamma(ulong x) {
  const ext_t a = ext_of(f64_fabs(x)), y = ext_plus(a, 8), inverse = ext_divide(ext_of_int(1), y);
  const ext_t correction = ext_multiply(inverse, fit_stirling(ext_fraction(ext_scaled(ext_square(inverse), 4))));
  const ext_t linear = ext_multiply(ext_subtract(y, ext_add(correction, EXT_LN_SQRT_2_PI)), EXT_LOG2_E);
  const ext_t power = ext_subtract(ext_multiply(ext_add(y, ext_of_fixed(-1, 1)), ext_log2(y)), linear);
  // a (a + 1) ... (a + 7), in pairs from both ends.
  const ext_t ends = ext_multiply(a, ext_plus(a, 7));
  const ext_t rising =
      ext_multiply(ext_multiply(ends, ext_plus(ends, 6)), ext_multiply(ext_plus(ends, 10), ext_plus(ends, 12)));
  ext_t above = ext_of_int(1), below = rising;
  if (f64_signbit(x)) {
    above = ext_negated_if(1, ext_multiply(EXT_PI, rising));
    below = ext_multiply(a, ext_sine(ext_quarters_pi(x), 0));
  }
  ext_gamma_t gamma;
  gamma.factor = ext_divide(above, below);
  gamma.power = ext_negated_if(f64_signbit(x), power);
  return gamma;
}
CLP_INLINE int f64_is_gamma_pole(ulong x) { return f64_is_zero(x) | (f64_signbit(x) & (f64_trunc(x) == x)); }

static ulong f64_tgamma(ulong x) {
  if (f64_is_gamma_pole(x)) return f64_is_zero(x) ? x | F64_INFINITY : F64_NAN;
  const ext_gamma_t gamma = ext_gamma(x);
  return f64_unless_nan(x, ext_multiply(gamma.factor, ext_exp2(gamma.power)));
}

static ulong2 f64_lgamma_r(ulong x) {
  if (f64_isnan(x) | f64_is_gamma_pole(x)) return (ulong2)(f64_isnan(x) ? F64_NAN : F64_INFINITY, 0);
  if ((x == F64_ONE) | (x == F64_ONE + (1UL << 52))) return (ulong2)(0, 1);
  const ext_gamma_t gamma = ext_gamma(x);
  const ext_t logarithm = ext_multiply(ext_add(gamma.power, ext_log2(gamma.factor)), EXT_LN_2);
  return (ulong2)(ext_round(logarithm), gamma.factor.minus ? UINT_MAX : 1);
}
CLP_INLINE ulong f64_lgamma(ulong x) { return f64_lgamma_r(x).x; }

// Geometry. A shorter vector is given with zeros in the other lanes.

CLP_INLINE ext_t ext_length(ulong4 v) {
  const ext_t first = ext_add(ext_square(ext_of(v.x)), ext_square(ext_of(v.y)));
  return ext_sqrt(ext_add(first, ext_add(ext_square(ext_of(v.z)), ext_square(ext_of(v.w)))));
}
CLP_INLINE ulong f64_largest_size(ulong4 v) {
  return max(max(f64_fabs(v.x), f64_fabs(v.y)), max(f64_fabs(v.z), f64_fabs(v.w)));
}

static ulong f64_length(ulong4 v) {
  const ulong largest = f64_largest_size(v);
  return f64_isfinite(largest) ? ext_round(ext_length(v)) : largest;
}

CLP_INLINE ulong f64_direction(ulong x) { return f64_copysign(f64_isinf(x) ? F64_ONE : 0, x); }
static ulong4 f64_normalize(ulong4 v) {
  const ulong largest = f64_largest_size(v);
  if (f64_isnan(largest)) return (ulong4)(F64_NAN);
  if (f64_isinf(largest)) v = (ulong4)(f64_direction(v.x), f64_direction(v.y), f64_direction(v.z), f64_direction(v.w));
  const ext_t scale = ext_choose(largest == 0, ext_of_int(1), ext_divide(ext_of_int(1), ext_length(v)));
  return (ulong4)(ext_round(ext_multiply(ext_of(v.x), scale)), ext_round(ext_multiply(ext_of(v.y), scale)),
                  ext_round(ext_multiply(ext_of(v.z), scale)), ext_round(ext_multiply(ext_of(v.w), scale)));
}

CLP_INLINE ulong f64_determinant(ulong2 a, ulong2 b) {
  return f64_subtract(f64_multiply(a.x, b.y), f64_multiply(a.y, b.x));
}
static ulong4 f64_cross(ulong4 a, ulong4 b) {
  return (ulong4)(f64_determinant(a.yz, b.yz), f64_determinant(a.zx, b.zx), f64_determinant(a.xy, b.xy), 0);
}
