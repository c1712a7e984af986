// Follows runtime.cl in a source that has images. Each check also moves its coordinates to where the access is safe.

// It mirrors ImageWindow in worker/launch_abi.hpp. An array's layers are the dimension after its last.
typedef struct {
  int4 size;
  int first;
  uint order, type, object;
} clp_image;

CLP_INLINE clp_image clp_image_of(ulong width, ulong height, ulong depth, ulong format, uint object) {
  clp_image image = {(int4)((int)width, (int)height, (int)depth, 1), (int)(depth >> 32), (uint)(format >> 32),
                     (uint)format, object};
  return image;
}

// They mirror ImageFault.
enum { CLP_FINE, CLP_OUTSIDE_X, CLP_OUTSIDE_Y, CLP_OUTSIDE_Z, CLP_WRONG_TYPE, CLP_WRONG_SAMPLER, CLP_NOT_FINITE };
enum { CLP_FLOATS, CLP_INTS, CLP_UINTS };

// A sampler's flags are clpool's own, as the driver's constants may differ.
#define CLP_NO_SAMPLER 0x100u
#define CLP_NORMALIZED(sampler) (((sampler) & 1) != 0)
#define CLP_UNADDRESSED(sampler) (((sampler) & 14) == 0)
#define CLP_BORDERED(sampler) (((sampler) & 14) == 4)
#define CLP_REPEATS(sampler) (((sampler) & 14) > 4)
#define CLP_LINEAR(sampler) (((sampler) & 0x20) != 0)

CLP_INLINE uint clp_channel_kind(clp_image image) {
  return image.type - 0x10D7u < 3 ? CLP_INTS : image.type - 0x10DAu < 3 ? CLP_UINTS : CLP_FLOATS;
}

// All bits set in the first `dimensions` lanes.
CLP_INLINE int4 clp_first_lanes(int dimensions) { return (int4)(0, 1, 2, 3) < (int4)(dimensions); }

CLP_INLINE bool clp_check_image(clp_item* item, clp_image image, uint kind, uint fault, int4 outside, int4 at,
                                uint site) {
  const uint stray = outside.x ? CLP_OUTSIDE_X : outside.y ? CLP_OUTSIDE_Y : outside.z ? CLP_OUTSIDE_Z : CLP_FINE;
  fault = clp_channel_kind(image) != kind ? CLP_WRONG_TYPE : fault != CLP_FINE ? fault : stray;
  const uint coordinate = outside.x ? at.x : outside.y ? at.y : at.z;
  return clp_check(item, fault == CLP_FINE, site, image.object, CLP_AT_LONG_INDEX, (ulong)fault << 32 | coordinate);
}

// A GPU's hardware addresses any coordinate. Other drivers do that with arithmetic, which must not overflow.
CLP_INLINE bool clp_check_int4(clp_item* item, clp_image image, uint kind, uint sampler, int dimensions, int4* at,
                               uint site, bool on_gpu) {
  const int4 given = *at, sampled = clp_first_lanes(dimensions);
  const int4 strict = sampler == CLP_NO_SAMPLER ? (int4)(-1) : CLP_UNADDRESSED(sampler) ? sampled : (int4)(0);
  const int4 border = CLP_BORDERED(sampler) ? sampled : (int4)(0);
  if (!on_gpu) *at = min(max(given, border), image.size - 1 - border);
  const bool undefined = CLP_NORMALIZED(sampler) | CLP_REPEATS(sampler) | CLP_LINEAR(sampler);
  return clp_check_image(item, image, kind, undefined ? CLP_WRONG_SAMPLER : CLP_FINE,
                         strict & (as_uint4(given) >= as_uint4(image.size)), given, site);
}

CLP_INLINE bool clp_check_float4(clp_item* item, clp_image image, uint kind, uint sampler, int dimensions, float4* at,
                                 uint site, bool on_gpu) {
  const int4 sampled = clp_first_lanes(dimensions), wild = (as_int4(*at) & 0x7f800000) == 0x7f800000;
  const float4 given = as_float4(as_int4(*at) & ~wild), size = convert_float4(image.size);
  const float4 pixel = CLP_NORMALIZED(sampler) ? given * size : given;
  if (!on_gpu) {
    // From 2^24 on all floats are even, so that they repeat alike.
    const float4 reach = CLP_REPEATS(sampler) ? (float4)(0x1p24f) : CLP_NORMALIZED(sampler) ? (float4)(2) : size + 2;
    *at = select(clamp(given, (float4)(0), size - 1), clamp(given, -reach, reach), sampled);
  }
  const int4 beyond = CLP_LINEAR(sampler) ? pixel > size : pixel >= size;
  const bool undefined = (CLP_REPEATS(sampler) & !CLP_NORMALIZED(sampler)) | (CLP_LINEAR(sampler) & (kind != CLP_FLOATS));
  return clp_check_image(
      item, image, kind, undefined ? CLP_WRONG_SAMPLER : (wild.x | wild.y | wild.z) ? CLP_NOT_FINITE : CLP_FINE,
      CLP_UNADDRESSED(sampler) ? sampled & ((pixel < 0) | beyond) : (int4)(0),
      convert_int4(floor(clamp(pixel, -0x1p30f, 0x1p30f))), site);
}

// For the report: the size of the dimension that the first fault left.
CLP_INLINE ulong clp_faulted_extent(clp_item* item, clp_image image) {
  const uint fault = item->fault_at_high;
  return fault == CLP_OUTSIDE_X ? image.size.x : fault == CLP_OUTSIDE_Y ? image.size.y : image.size.z;
}
