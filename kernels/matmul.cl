#define TILE_SIDE 64
#define TILE_DEPTH 16

// c = a b, where a has m rows and k columns, and b has k rows and n columns. The grid is n,m.
//
// A group shares tiles of a and b in local memory. Groups of any shape give the same sums; square ones are fastest.
kernel void matmul(global const float* a, global const float* b, global float* c, uint m, uint n, uint k) {
  local float a_tile[TILE_SIDE][TILE_DEPTH];
  local float b_tile[TILE_DEPTH][TILE_SIDE];
  const size_t column = get_global_id(0);
  const size_t row = get_global_id(1);
  const uint x = get_local_id(0);
  const uint y = get_local_id(1);
  const uint width = get_local_size(0);
  const uint height = get_local_size(1);

  float sum = 0;
  if (width <= TILE_SIDE && height <= TILE_SIDE) {
    for (size_t start = 0; start < k; start += TILE_DEPTH) {
      for (uint i = x; i < TILE_DEPTH; i += width) {
        a_tile[y][i] = row < m && start + i < k ? a[row * k + start + i] : 0.0f;
      }
      for (uint i = y; i < TILE_DEPTH; i += height) {
        b_tile[i][x] = column < n && start + i < k ? b[(start + i) * n + column] : 0.0f;
      }
      barrier(CLK_LOCAL_MEM_FENCE);
      for (uint i = 0; i < TILE_DEPTH; ++i) sum += a_tile[y][i] * b_tile[i][x];
      barrier(CLK_LOCAL_MEM_FENCE);
    }
  } else if (row < m && column < n) {
    for (size_t i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + column];
  }
  if (row < m && column < n) c[row * n + column] = sum;
}
