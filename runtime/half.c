/* The conversions of 16-bit floats that LLVM calls where an x86-64 processor has no instruction.
 * They use integers only, so they round to nearest even in any floating-point mode. */
#ifdef __x86_64__
#include <stdint.h>

union bits16 {
  uint16_t bits;
  _Float16 half;
  __bf16 brain;
};

union bits32 {
  uint32_t bits;
  float value;
};

union bits64 {
  uint64_t bits;
  double value;
};

/* Rounds a float of `width` bits, `fraction` of them its fraction, to 16 bits of which
 * `short_fraction` are. */
static inline uint16_t narrow(uint64_t bits, int width, int fraction, int short_fraction) {
  const uint64_t one = 1;
  uint64_t sign = bits >> (width - 1) << 15;
  uint64_t magnitude = bits & ((one << (width - 1)) - 1);
  int top_exponent = (1 << (width - 1 - fraction)) - 1;
  int short_top_exponent = (1 << (15 - short_fraction)) - 1;
  uint64_t infinity = (uint64_t)short_top_exponent << short_fraction;
  if (magnitude > (uint64_t)top_exponent << fraction)
    return sign | infinity | one << (short_fraction - 1);

  int exponent = (int)(magnitude >> fraction);
  uint64_t significand = magnitude & ((one << fraction) - 1);
  if (exponent > 0)
    significand |= one << fraction;
  else
    exponent = 1;
  exponent += (short_top_exponent / 2) - (top_exponent / 2);
  int shift = fraction - short_fraction;
  if (exponent < 1) {
    shift += 1 - exponent;
    exponent = 1;
  }
  if (shift > fraction + 1)
    return sign;

  uint64_t rounded = (significand + (one << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
  /* The leading bit adds one to the exponent, and a carry out of the fraction another. */
  uint64_t result = ((uint64_t)(exponent - 1) << short_fraction) + rounded;
  return sign | (result < infinity ? result : infinity);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): LLVM's names. */
_Float16 __truncsfhf2(float value) {
  return (union bits16){narrow((union bits32){.value = value}.bits, 32, 23, 10)}.half;
}

_Float16 __truncdfhf2(double value) {
  return (union bits16){narrow((union bits64){.value = value}.bits, 64, 52, 10)}.half;
}

__bf16 __truncsfbf2(float value) {
  return (union bits16){narrow((union bits32){.value = value}.bits, 32, 23, 7)}.brain;
}

__bf16 __truncdfbf2(double value) {
  return (union bits16){narrow((union bits64){.value = value}.bits, 64, 52, 7)}.brain;
}

float __extendhfsf2(_Float16 value) {
  uint32_t bits = (union bits16){.half = value}.bits;
  uint32_t sign = bits >> 15 << 31;
  uint32_t magnitude = bits & 0x7fff;
  if (magnitude >= 0x7c00)
    return (union bits32){sign | 0x7f800000 | magnitude << 13}.value;
  if (magnitude == 0)
    return (union bits32){sign}.value;
  /* Moves a denormal's leading bit up to where the exponent starts. */
  int shift = magnitude < 0x400 ? __builtin_clz(magnitude) - 21 : 0;
  return (union bits32){sign | ((magnitude << shift << 13) + ((127U - 15 - shift) << 23))}.value;
}
/* NOLINTEND(bugprone-reserved-identifier) */
#endif
