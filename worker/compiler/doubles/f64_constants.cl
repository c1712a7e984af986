// Written by f64_constants.py. A polynomial is given t * 2^64.

#define EXT_PI ext_exactly(0xc90fdaa22168c235UL, 1, 0)
#define EXT_2_OVER_PI ext_exactly(0xa2f9836e4e44152aUL, -1, 0)
#define EXT_DEGREES ext_exactly(0xe52ee0d31e0fbdc3UL, 5, 0)
#define EXT_RADIANS ext_exactly(0x8efa351294e9c8aeUL, -6, 0)
#define EXT_THIRD ext_exactly(0xaaaaaaaaaaaaaaabUL, -2, 0)
#define EXT_SQRT_2 ext_exactly(0xb504f333f9de6484UL, 0, 0)
#define EXT_LN_2 ext_exactly(0xb17217f7d1cf79acUL, -1, 0)
#define EXT_LOG2_E ext_exactly(0xb8aa3b295c17f0bcUL, 0, 0)
#define EXT_LOG2_10 ext_exactly(0xd49a784bcd1b8afeUL, 1, 0)
#define EXT_LOG10_2 ext_exactly(0x9a209a84fbcff799UL, -2, 0)
#define EXT_LN_SQRT_2_PI ext_exactly(0xeb3f8e4325f5a535UL, -1, 0)

// The bits of 2/pi, after 128 zeros.
__constant ulong fit_two_over_pi[20] = {
    0x0000000000000000UL, 0x0000000000000000UL, 0xa2f9836e4e441529UL, 0xfc2757d1f534ddc0UL, 0xdb6295993c439041UL,
    0xfe5163abdebbc561UL, 0xb7246e3a424dd2e0UL, 0x06492eea09d1921cUL, 0xfe1deb1cb129a73eUL, 0xe88235f52ebb4484UL,
    0xe99c7026b45f7e41UL, 0x3991d639835339f4UL, 0x9c845f8bbdf9283bUL, 0x1ff897ffde05980fUL, 0xef2f118b5a0a6d1fUL,
    0x6d367ecf27cb09b7UL, 0x4f463f669e5fea2dUL, 0x7527bac7ebe5f17bUL, 0x3d0739f78a5292eaUL, 0x6bfb5fb11f8d5d08UL,
};

// 2^t, for t from -0.5 to 0.5.
static ext_t fit_exp2(long t) {
  long p = 0x712d6c1L;
  p = mul_hi(p, t) + 0x7a811090UL;
  p = mul_hi(p, t) + 0x7933c0eebUL;
  p = mul_hi(p, t) + 0x6d4936ce66UL;
  p = mul_hi(p, t) + 0x58b00891806UL;
  p = mul_hi(p, t) + 0x3ff97f8ebe57UL;
  p = mul_hi(p, t) + 0x2861225f0d58bUL;
  p = mul_hi(p, t) + 0x15d87fe78a2293UL;
  p = mul_hi(p, t) + 0x9d955b7dd273d4UL;
  p = mul_hi(p, t) + 0x38d611ae0941a16UL;
  p = mul_hi(p, t) + 0xf5fdeffc162c754UL;
  p = mul_hi(p, t) + 0x2c5c85fdf473de66UL;
  p = mul_hi(p, t) + 0x4000000000000000UL;
  return ext_of_fixed(p, 62);
}

// (e^t - 1) / t, for t from -0.5 to 0.5.
static ext_t fit_expm1(long t) {
  long p = 0x32a2143L;
  p = mul_hi(p, t) + 0x2c53b9a4UL;
  p = mul_hi(p, t) + 0x23dda1a6eUL;
  p = mul_hi(p, t) + 0x1ae6352dadUL;
  p = mul_hi(p, t) + 0x127e4fba3ccUL;
  p = mul_hi(p, t) + 0xb8ef1d56fb9UL;
  p = mul_hi(p, t) + 0x6806806802a1UL;
  p = mul_hi(p, t) + 0x34034033ff606UL;
  p = mul_hi(p, t) + 0x16c16c16c16c40UL;
  p = mul_hi(p, t) + 0x88888888888b1eUL;
  p = mul_hi(p, t) + 0x2aaaaaaaaaaaaaaUL;
  p = mul_hi(p, t) + 0xaaaaaaaaaaaaaa0UL;
  p = mul_hi(p, t) + 0x2000000000000000UL;
  p = mul_hi(p, t) + 0x4000000000000000UL;
  return ext_of_fixed(p, 62);
}

// log2(1 + t) / t, for t from -0.293 to 0.415.
static ext_t fit_log2(long t) {
  long p = -0x1deec24066b3f3cL;
  p = mul_hi(p, t) + 0x4b0fc338ba94a5dUL;
  p = mul_hi(p, t) - 0x56a330bd62559b0UL;
  p = mul_hi(p, t) + 0x4a32df631d94f14UL;
  p = mul_hi(p, t) - 0x4658ba727f70d1bUL;
  p = mul_hi(p, t) + 0x4c541553c35ec32UL;
  p = mul_hi(p, t) - 0x5259dbdc2f8d8c1UL;
  p = mul_hi(p, t) + 0x571a0c05378beb8UL;
  p = mul_hi(p, t) - 0x5c53b71d35bf44fUL;
  p = mul_hi(p, t) + 0x6278df0415a594eUL;
  p = mul_hi(p, t) - 0x6985a8eb242294cUL;
  p = mul_hi(p, t) + 0x71a408169ec5671UL;
  p = mul_hi(p, t) - 0x7b1c2baea1d00a2UL;
  p = mul_hi(p, t) + 0x864d40c08f29078UL;
  p = mul_hi(p, t) - 0x93bb625ebf0999eUL;
  p = mul_hi(p, t) + 0xa42589f3687353cUL;
  p = mul_hi(p, t) - 0xb8aa3b2a2b7ec51UL;
  p = mul_hi(p, t) + 0xd30bb153c173ed6UL;
  p = mul_hi(p, t) - 0xf6384ee1cdfd1daUL;
  p = mul_hi(p, t) + 0x12776c50ef9dfeb6UL;
  p = mul_hi(p, t) - 0x171547652b832602UL;
  p = mul_hi(p, t) + 0x1ec709dc3a03fc43UL;
  p = mul_hi(p, t) - 0x2e2a8eca5705fc22UL;
  p = mul_hi(p, t) + 0x5c551d94ae0bf85eUL;
  return ext_of_fixed(p, 62);
}

// ln(1 + t) / t, for t from -0.25 to 0.25.
static ext_t fit_log1p(long t) {
  long p = 0x424283dce676604L;
  p = mul_hi(p, t) - 0x457b24ecee5d636UL;
  p = mul_hi(p, t) + 0x334a7626b88c573UL;
  p = mul_hi(p, t) - 0x362b44cd04a1b9dUL;
  p = mul_hi(p, t) + 0x3c722c2f079706cUL;
  p = mul_hi(p, t) - 0x403855b163c8ce4UL;
  p = mul_hi(p, t) + 0x44419f151535ae0UL;
  p = mul_hi(p, t) - 0x4921cf0a84a0a84UL;
  p = mul_hi(p, t) + 0x4ec50128160e90eUL;
  p = mul_hi(p, t) - 0x55556b1b5fc5945UL;
  p = mul_hi(p, t) + 0x5d17456acfa43a4UL;
  p = mul_hi(p, t) - 0x666665fb34e6b12UL;
  p = mul_hi(p, t) + 0x71c71c72f63221aUL;
  p = mul_hi(p, t) - 0x800000013c83b1eUL;
  p = mul_hi(p, t) + 0x9249249247396dcUL;
  p = mul_hi(p, t) - 0xaaaaaaaaa8a9c45UL;
  p = mul_hi(p, t) + 0xccccccccccce395UL;
  p = mul_hi(p, t) - 0x10000000000017caUL;
  p = mul_hi(p, t) + 0x1555555555555550UL;
  p = mul_hi(p, t) - 0x1ffffffffffffffbUL;
  p = mul_hi(p, t) + 0x4000000000000000UL;
  return ext_of_fixed(p, 62);
}

// sin(x pi/2) / x, where t = x^2, for t from 0 to 0.25.
static ext_t fit_sin(long t) {
  long p = -0xb62dc3afL;
  p = mul_hi(p, t) + 0x3d1dda25dcUL;
  p = mul_hi(p, t) - 0xf183a5a7f98UL;
  p = mul_hi(p, t) + 0x2a0f0690b97b0UL;
  p = mul_hi(p, t) - 0x4cb4b3398ab089UL;
  p = mul_hi(p, t) + 0x519af19dd6ab648UL;
  p = mul_hi(p, t) - 0x295779cc4b7ca577UL;
  p = mul_hi(p, t) + 0x6487ed5110b4611aUL;
  return ext_of_fixed(p, 62);
}

// cos(x pi/2), where t = x^2, for t from 0 to 0.25.
static ext_t fit_cos(long t) {
  long p = -0x6c992e855L;
  p = mul_hi(p, t) + 0x1f9cc41140cUL;
  p = mul_hi(p, t) - 0x69b47b1e41b0UL;
  p = mul_hi(p, t) + 0xf0fa8341aaf0aUL;
  p = mul_hi(p, t) - 0x155d3c7e3c90f7eUL;
  p = mul_hi(p, t) + 0x103c1f081b5aac33UL;
  p = mul_hi(p, t) - 0x4ef4f326f9177922UL;
  p = mul_hi(p, t) + 0x4000000000000000UL;
  return ext_of_fixed(p, 62);
}

// atan(x) / (x pi/4), where t = x^2, for t from 0 to 0.25.
static ext_t fit_atan(long t) {
  long p = 0x8f7d1a11c2e09cL;
  p = mul_hi(p, t) - 0x1a8609ffa36e502UL;
  p = mul_hi(p, t) + 0x2af8e6ab799dd49UL;
  p = mul_hi(p, t) - 0x35f04def7512347UL;
  p = mul_hi(p, t) + 0x3d7dd568e7744f7UL;
  p = mul_hi(p, t) - 0x4486fd68e502445UL;
  p = mul_hi(p, t) + 0x4caee5ff0235a68UL;
  p = mul_hi(p, t) - 0x56eb3e9ec35e28dUL;
  p = mul_hi(p, t) + 0x644ac390eaadfe8UL;
  p = mul_hi(p, t) - 0x7686eb14d12fd69UL;
  p = mul_hi(p, t) + 0x90ddca2832aa7d7UL;
  p = mul_hi(p, t) - 0xba41bac730e9198UL;
  p = mul_hi(p, t) + 0x104c26be3b0645cbUL;
  p = mul_hi(p, t) - 0x1b2995e7b7b60312UL;
  p = mul_hi(p, t) + 0x517cc1b727220a95UL;
  return ext_of_fixed(p, 62);
}

// erf(x) / x, where t = x^2, for t from 0 to 0.25.
static ext_t fit_erf(long t) {
  long p = -0x9cfda9274eL;
  p = mul_hi(p, t) + 0x6ddd910b7ccUL;
  p = mul_hi(p, t) - 0x3e9773ee603cUL;
  p = mul_hi(p, t) + 0x1f9a2a6635fe8UL;
  p = mul_hi(p, t) - 0xe016d91ea089cUL;
  p = mul_hi(p, t) + 0x5596f342a98d23UL;
  p = mul_hi(p, t) - 0x1b82ce3127f7396UL;
  p = mul_hi(p, t) + 0x738bc86810aca32UL;
  p = mul_hi(p, t) - 0x1812746b0379e669UL;
  p = mul_hi(p, t) + 0x48375d410a6db447UL;
  return ext_of_fixed(p, 62);
}

// erfc(x) e^(x^2) / (t + 1/2), where t + 1/2 = 4 / (x + 4), for t from -0.375 to 0.39.
static ext_t fit_erfc(long t) {
  long p = 0x37a092568ebaL;
  p = mul_hi(p, t) + 0xf1a0ca6262a97UL;
  p = mul_hi(p, t) - 0x24f3f96ae7a80UL;
  p = mul_hi(p, t) - 0x25977a29e1ba82UL;
  p = mul_hi(p, t) + 0x207e34dedbb7UL;
  p = mul_hi(p, t) + 0x43ec6d7fa5daf2UL;
  p = mul_hi(p, t) + 0x13fb5733c028f8UL;
  p = mul_hi(p, t) - 0x71c92c01bcc6caUL;
  p = mul_hi(p, t) - 0x5f8779ccc125deUL;
  p = mul_hi(p, t) + 0x9d8a657eb6006eUL;
  p = mul_hi(p, t) + 0x13c6db13875a5e4UL;
  p = mul_hi(p, t) - 0x1e7edc92ae7d1dUL;
  p = mul_hi(p, t) - 0x2e59b3de6849003UL;
  p = mul_hi(p, t) - 0x3ba5088451e64e5UL;
  p = mul_hi(p, t) + 0x1269b51717968e6UL;
  p = mul_hi(p, t) + 0xc847a391ae57c6eUL;
  p = mul_hi(p, t) + 0x1b00c052c7b92da2UL;
  p = mul_hi(p, t) + 0x271b7a591c456dc2UL;
  p = mul_hi(p, t) + 0x2c8bfb149772ee72UL;
  p = mul_hi(p, t) + 0x2a595846e202e4f7UL;
  p = mul_hi(p, t) + 0x229d59635a068fb5UL;
  p = mul_hi(p, t) + 0x18be202d26c70552UL;
  p = mul_hi(p, t) + 0xf9ff18f65a4df92UL;
  p = mul_hi(p, t) + 0x8c4995f8470aa21UL;
  return ext_of_fixed(p, 61);
}

// y times what Stirling's formula lacks of ln gamma(y), where t = 16 / y^2, for t from 0 to 0.25.
static ext_t fit_stirling(long t) {
  long p = 0x70a7ea61L;
  p = mul_hi(p, t) - 0x1c6897db5UL;
  p = mul_hi(p, t) + 0x689597df0UL;
  p = mul_hi(p, t) - 0x1f69af4ceeUL;
  p = mul_hi(p, t) + 0xdca8db8335UL;
  p = mul_hi(p, t) - 0x9c09c08b46aUL;
  p = mul_hi(p, t) + 0xd00d00d00686UL;
  p = mul_hi(p, t) - 0x2d82d82d82d81eUL;
  p = mul_hi(p, t) + 0x5555555555555555UL;
  return ext_of_fixed(p, 66);
}
