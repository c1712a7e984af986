// Kernels that make pictures. The grid of each is the picture's width,height.

// Colours values as iron glows: black at 0, then red and yellow, and white at `white`.
kernel void glow(global const float* values, global uchar4* image, float white) {
  const size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
  const float heat = 3.0f * values[i] / white;
  image[i] = convert_uchar4_sat_rte(255.0f * (float4)(heat, heat - 1.0f, heat - 2.0f, 1.0f));
}

// Past the border, the nearest pixel stands in.
float brightness(global const uchar4* image, int x, int y) {
  const int width = get_global_size(0);
  const int height = get_global_size(1);
  const float4 pixel = convert_float4(image[(long)clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)]);
  return (0.299f * pixel.x + 0.587f * pixel.y + 0.114f * pixel.z) / 255.0f;
}

// Darkens each pixel by the slope of the brightness there, as Sobel's operator measures it.
kernel void ink_edges(global const uchar4* src, global uchar4* dst, float strength) {
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  float2 slope = 0;
  for (int side = -1; side <= 1; ++side) {
    const float weight = side == 0 ? 2.0f : 1.0f;
    slope.x += weight * (brightness(src, x + 1, y + side) - brightness(src, x - 1, y + side));
    slope.y += weight * (brightness(src, x + side, y + 1) - brightness(src, x + side, y - 1));
  }
  const size_t i = y * get_global_size(0) + x;
  const float4 pixel = convert_float4(src[i]);
  dst[i] = convert_uchar4_sat_rte((float4)(pixel.xyz * (1.0f - strength * length(slope)), pixel.w));
}
