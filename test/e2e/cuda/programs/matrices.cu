// Products of row-major matrices: c = a b, or c += a b.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>
#include <stdint.h>

using namespace nvcuda;

// One warp for each 16 x 16 tile of c. This b is stored transposed.
template <class Element, int depth, class Stored>
__device__ void wmmaProduct(const Stored *a, const Stored *b, float *c, int n, int k) {
  wmma::fragment<wmma::matrix_a, 16, 16, depth, Element, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, depth, Element, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, depth, float> total;
  float *tile = c + blockIdx.y * 16 * n + blockIdx.x * 16;
  wmma::load_matrix_sync(total, tile, n, wmma::mem_row_major);
  for (int step = 0; step < k; step += depth) {
    wmma::load_matrix_sync(left, a + blockIdx.y * 16 * k + step, k);
    wmma::load_matrix_sync(right, b + blockIdx.x * 16 * k + step, k);
    wmma::mma_sync(total, left, right, total);
  }
  wmma::store_matrix_sync(tile, total, n, wmma::mem_row_major);
}

extern "C" __global__ void wmma_f16(__half *a, __half *b, float *c, int n, int k) {
  wmmaProduct<__half, 16>(a, b, c, n, k);
}
extern "C" __global__ void wmma_bf16(__nv_bfloat16 *a, __nv_bfloat16 *b, float *c, int n, int k) {
  wmmaProduct<__nv_bfloat16, 16>(a, b, c, n, k);
}
extern "C" __global__ void wmma_tf32(float *a, float *b, float *c, int n, int k) {
  wmmaProduct<wmma::precision::tf32, 8>(a, b, c, n, k);
}

#define MMA(variant, d, a, b)                                                                      \
  asm volatile("mma.sync.aligned." variant " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "              \
               "{%0,%1,%2,%3};"                                                                    \
               : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)                                        \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))

// The caller deals the elements out to the lanes.
#define DEALT(name, variant)                                                                       \
  extern "C" __global__ void name(const uint4 *a, const uint2 *b, float4 *c) {                     \
    MMA(variant, c[threadIdx.x], a[threadIdx.x], b[threadIdx.x]);                                  \
  }
DEALT(mma_f16, "m16n8k16.row.col.f32.f16.f16.f32")
DEALT(mma_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32")
DEALT(mma_tf32, "m16n8k8.row.col.f32.tf32.tf32.f32")

// 16 x 16 by 16 x 8, by way of cp.async and ldmatrix.
extern "C" __global__ void staged_mma(const __half *a, const __half *b, float *c, int wait) {
  __shared__ __align__(16) __half left[16 * 16], right[16 * 8];
  int lane = threadIdx.x;
  __pipeline_memcpy_async(left + lane * 8, a + lane * 8, 16);
  __pipeline_memcpy_async(right + lane * 4, b + lane * 4, 8);
  __pipeline_commit();
  if (wait)
    __pipeline_wait_prior(0);
  __syncthreads();
  uint4 x;
  uint2 y;
  uint32_t rowOfA = __cvta_generic_to_shared(left + lane % 16 * 16 + lane / 16 * 8);
  uint32_t rowOfB = __cvta_generic_to_shared(right + lane % 16 * 8);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)
               : "r"(rowOfA));
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
               : "=r"(y.x), "=r"(y.y)
               : "r"(rowOfB));
  float4 d = {};
  MMA("m16n8k16.row.col.f32.f16.f16.f32", d, x, y);
  reinterpret_cast<float2 *>(c)[lane] = {d.x, d.y};
  reinterpret_cast<float2 *>(c)[32 + lane] = {d.z, d.w};
}

// 256 threads for each 64 x 64 tile of c, with all sides of length n.
extern "C" __global__ void tiled_product(const float *a, const float *b, float *c, int n) {
  __shared__ __align__(16) float left[16][64], right[16][64];
  int t = threadIdx.x, x = t % 16 * 4, y = t / 16 * 4;
  int top = blockIdx.y * 64, first = blockIdx.x * 64;
  float total[4][4] = {};
  for (int step = 0; step < n; step += 16) {
    float4 four = *reinterpret_cast<const float4 *>(a + (top + t / 4) * n + step + t % 4 * 4);
    left[t % 4 * 4][t / 4] = four.x;
    left[t % 4 * 4 + 1][t / 4] = four.y;
    left[t % 4 * 4 + 2][t / 4] = four.z;
    left[t % 4 * 4 + 3][t / 4] = four.w;
    *reinterpret_cast<float4 *>(&right[t / 16][x]) =
        *reinterpret_cast<const float4 *>(b + (step + t / 16) * n + first + x);
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j)
          total[i][j] += left[k][y + i] * right[k][x + j];
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j)
      c[(top + y + i) * n + first + x + j] = total[i][j];
}
