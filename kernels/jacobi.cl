// One Jacobi step of Laplace's equation on an n x n plate: each inner cell becomes the mean of its four neighbours, and
// the border keeps its values. The grid is n,n.
kernel void jacobi(global const float* src, global float* dst, uint n) {
  const size_t x = get_global_id(0);
  const size_t y = get_global_id(1);
  if (x >= n || y >= n) return;

  const size_t i = y * n + x;
  float value = src[i];
  if (x > 0 && y > 0 && x + 1 < n && y + 1 < n) value = 0.25f * (src[i - n] + src[i + n] + src[i - 1] + src[i + 1]);
  dst[i] = value;
}
