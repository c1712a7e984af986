// The two hard cases for bounds checks: little but loads, and indices that come from memory.

kernel void naive_matmul(global const float* a, global const float* b, global float* c, int n) {
  const int column = get_global_id(0);
  const int row = get_global_id(1);
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += a[row * n + i] * b[i * n + column];
  c[row * n + column] = sum;
}

// y = A x, with A in compressed rows.
kernel void sparse_product(global const int* starts, global const int* columns, global const float* values,
                           global const float* x, global float* y) {
  const int row = get_global_id(0);
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; ++i) sum += values[i] * x[columns[i]];
  y[row] = sum;
}
