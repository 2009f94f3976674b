// Threads that part, meet and exchange values.

extern "C" __global__ void collatz(int *steps) {
  int count = 0;
  for (int n = threadIdx.x + 1; n != 1; ++count)
    n = n % 2 ? 3 * n + 1 : n / 2;
  steps[threadIdx.x] = count;
}

__constant__ int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};

// The array is indexed by data, so it lives in local memory.
extern "C" __global__ void sort_rows(int *rows) {
  int row[8];
  for (int i = 0; i < 8; ++i) {
    int value = rows[threadIdx.x * 8 + i] * primes[threadIdx.x % 8], j = i;
#pragma unroll 1
    for (; j > 0 && row[j - 1] > value; --j)
      row[j] = row[j - 1];
    row[j] = value;
  }
  for (int i = 0; i < 8; ++i)
    rows[threadIdx.x * 8 + i] = row[i];
}

extern "C" __global__ void sum(const int *in, int *total) {
  extern __shared__ int partial[];
  partial[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (int half = blockDim.x / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half)
      partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0)
    atomicAdd(total, partial[0]);
}

extern "C" __global__ void transpose(const float *in, float *out, int rows, int columns,
                                     int synchronize) {
  __shared__ float tile[16][17];
  int top = blockIdx.y * 16, left = blockIdx.x * 16, x = threadIdx.x, y = threadIdx.y;
  if (top + y < rows && left + x < columns)
    tile[y][x] = in[(top + y) * columns + left + x];
  if (synchronize)
    __syncthreads();
  if (left + y < columns && top + x < rows)
    out[(left + y) * rows + top + x] = tile[x][y];
}

extern "C" __global__ void shuffles(const int *in, int *out, int width) {
  int lane = threadIdx.x, value = in[lane];
  out[lane] = __shfl_sync(~0u, value, 3, width);
  out[32 + lane] = __shfl_up_sync(~0u, value, 2, width);
  out[64 + lane] = __shfl_down_sync(~0u, value, 3, width);
  out[96 + lane] = __shfl_xor_sync(~0u, value, 5, width);
  out[128 + lane] = __ballot_sync(~0u, value & 1);
  if (lane % 2)
    out[160 + lane] = __shfl_xor_sync(0xaaaaaaaa, value, 2);
}
