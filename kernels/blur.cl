// A box blur of an RGBA image: each pixel becomes the rounded mean of the pixels that are at most `radius` away in x and
// in y, and inside the image. The grid is the image's width,height.
kernel void blur(global const uchar4* src, global uchar4* dst, uchar radius) {
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  const int width = get_global_size(0);
  const int height = get_global_size(1);

  uint4 sum = 0;
  uint count = 0;
  for (int row = y - radius; row <= y + radius; ++row) {
    for (int column = x - radius; column <= x + radius; ++column) {
      if (row >= 0 && row < height && column >= 0 && column < width) {
        sum += convert_uint4(src[(long)row * width + column]);
        ++count;
      }
    }
  }
  dst[(long)y * width + x] = convert_uchar4((sum + count / 2) / count);
}
