// One thread for each element, with several results from each thread.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>
#include <type_traits>

template <class T>
__device__ void integers(const T *left, const T *right, T *out) {
  using Unsigned = std::make_unsigned_t<T>;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  T a = left[i], b = right[i];
  uint64_t wideA = a, wideB = b;
  int shift = b & (8 * sizeof(T) - 1);
  T divisor = b == 0 || b == T(-1) ? 3 : b;
  T results[] = {T(wideA + wideB),       T(wideA - wideB),  T(wideA * wideB),
                 T(a / divisor),         T(a % divisor),    T(a / 7),
                 T(a >> shift),          T(wideA << shift), T((a & b) ^ ~a),
                 a < b ? a : b,          T(a >= b),         T(__popcll(Unsigned(a))),
                 T(__clzll(Unsigned(a)))};
  for (int k = 0; k < 13; ++k)
    out[i * 13 + k] = results[k];
}

#define INTEGERS(type)                                                                             \
  extern "C" __global__ void integers_##type(type##_t *a, type##_t *b, type##_t *out) {            \
    integers(a, b, out);                                                                           \
  }
INTEGERS(int8)
INTEGERS(uint8)
INTEGERS(int16)
INTEGERS(uint16)
INTEGERS(int32)
INTEGERS(uint32)
INTEGERS(int64)
INTEGERS(uint64)

template <class T, int count>
__device__ void put(T *out, const T (&results)[count]) {
  for (int k = 0; k < count; ++k)
    out[threadIdx.x * count + k] = results[k];
}

extern "C" __global__ void bit_fields(const uint32_t *in, uint32_t *out) {
  uint32_t a = in[threadIdx.x], b = in[threadIdx.x ^ 1];
  put(out, {__byte_perm(a, b, 0x0635), __brev(a), __funnelshift_l(a, b, 5),
            __funnelshift_r(a, b, 37), __umulhi(a, b), uint32_t(__dp4a(int(a), int(b), 1)),
            uint32_t(__ffs(a)), uint32_t(((unsigned __int128)a << 40) * b >> 64)});
}

extern "C" __global__ void floats(const float *left, const float *right, float *out) {
  float a = left[threadIdx.x], b = right[threadIdx.x];
  put(out, {a + b, a - b, a * b, a / b, sqrtf(a), fminf(a, b), fmaxf(a, b), copysignf(a, b),
            floorf(a), ceilf(a), rintf(a), truncf(a), float(a < b), float(!(a >= b)),
            __saturatef(a), float(double(a) / b)});
}

extern "C" __global__ void directed(const float *left, const float *right, float *out) {
  float a = left[threadIdx.x], b = right[threadIdx.x];
  put(out, {__fadd_rd(a, b), __fadd_ru(a, b), __fmul_rd(a, b), __fmul_ru(a, b), __fdiv_rd(a, b),
            __fdiv_ru(a, b), __fmaf_rd(a, b, a), __fmaf_ru(a, b, a)});
}

extern "C" __global__ void library(const float *in, float *out) {
  float x = in[threadIdx.x];
  put(out, {expf(x), logf(x), tanhf(x), sinf(x * 1e6f), rsqrtf(x), powf(x, 1.5f),
            float(exp(double(x)))});
}

extern "C" __global__ void narrow(const float *in, uint16_t *out) {
  float x = in[threadIdx.x];
  __half half = __float2half_rn(x);
  __half2 pair = __floats2half2_rn(x, 3.0f);
  __half2 product = __hmul2(pair, __lowhigh2highlow(pair));
  put(out,
      {__half_as_ushort(half), __half_as_ushort(__hadd(half, __float2half(0.1f))),
       __half_as_ushort(product.y), __half_as_ushort(pair.x),
       __bfloat16_as_ushort(__float2bfloat16_rn(x)), __bfloat16_as_ushort(__float2bfloat16_rz(x))});
}

extern "C" __global__ void widen(const __half *in, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = __half2float(in[i]);
}

extern "C" __global__ void to_integers(const float *in, int *out) {
  float x = in[threadIdx.x];
  put(out, {__float2int_rn(x), __float2int_rz(x), __float2int_rd(x), __float2int_ru(x)});
}

extern "C" __global__ void from_integers(const int64_t *in, float *out) {
  int64_t x = in[threadIdx.x];
  put(out, {float(x), float(uint64_t(x)), float(int(x)), float(double(x))});
}
