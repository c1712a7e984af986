// An RGBA picture of the Mandelbrot set around `center`, `span` wide. Points that stay bounded for `iterations` steps
// are black. The grid is the picture's width,height.
kernel void mandelbrot(global uchar4* image, float2 center, float span, uint iterations) {
  const size_t x = get_global_id(0);
  const size_t y = get_global_id(1);
  const size_t width = get_global_size(0);
  const float pixel = span / width;
  const float real = center.x + (x + 0.5f - 0.5f * width) * pixel;
  const float imaginary = center.y - (y + 0.5f - 0.5f * get_global_size(1)) * pixel;

  float u = 0;
  float v = 0;
  uint steps = 0;
  for (; steps < iterations && u * u + v * v <= 256.0f; ++steps) {
    const float next_u = u * u - v * v + real;
    v = 2.0f * u * v + imaginary;
    u = next_u;
  }

  float3 color = 0;
  if (steps < iterations) {
    // How far the point overshot makes the count continuous, which hides its bands.
    const float escape = max(steps + 2.0f - log2(log2(u * u + v * v)), 0.0f);
    color = 0.5f + 0.5f * cos(0.9f * sqrt(escape) + (float3)(1.6f, 2.2f, 2.8f));
  }
  image[y * width + x] = convert_uchar4_sat_rte((float4)(color, 1.0f) * 255.0f);
}
