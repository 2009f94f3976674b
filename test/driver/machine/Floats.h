// Binary floating-point formats and their rounding, in integer arithmetic.
#pragma once

#include <bit>
#include <cstdint>

namespace standin {

enum class Rounding { NearestEven, TowardZero, Down, Up, NearestAway };

struct FloatFormat {
  int exponentBits;
  int fractionBits;

  bool operator==(const FloatFormat &) const = default;
  int bits() const { return 1 + exponentBits + fractionBits; }
  uint64_t signBit() const { return uint64_t{1} << (bits() - 1); }
  uint64_t infinity() const { return signBit() - (uint64_t{1} << fractionBits); }

  double decode(uint64_t pattern) const;
  /// Every NaN becomes the canonical one.
  uint64_t encode(double value, Rounding rounding = Rounding::NearestEven) const;
  /// Rounds `significand` times two to the power of `exponent`.
  uint64_t encode(bool negative, uint64_t significand, int exponent, Rounding rounding) const;
  /// Replaces a subnormal by the zero of its sign.
  uint64_t flush(uint64_t pattern) const {
    return pattern & infinity() ? pattern : pattern & signBit();
  }
};

constexpr FloatFormat halfFormat{5, 10};
constexpr FloatFormat bfloatFormat{8, 7};
constexpr FloatFormat tf32Format{8, 10};
constexpr FloatFormat singleFormat{8, 23};
constexpr FloatFormat doubleFormat{11, 52};

/// Free of branches, so that loops over it vectorize.
inline float halfToFloat(uint16_t pattern) {
  uint32_t magnitude = pattern & 0x7fff;
  uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 255u - 31 : 127u - 15) << 23);
  auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(pattern & 0x3ff) * 0x1p-24f);
  return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (pattern & 0x8000u) << 16);
}

inline float bfloatToFloat(uint16_t pattern) {
  return std::bit_cast<float>(uint32_t{pattern} << 16);
}

/// The device does not keep the sign or the payload of a single-precision NaN.
inline float canonical(float value) {
  return __builtin_isnan(value) ? std::bit_cast<float>(0x7fffffff) : value;
}

/// What `.sat` does: clamps to [0, 1], and takes NaN to zero.
inline double saturate(double value) { return value > 1 ? 1 : value > 0 ? value : 0; }

} // namespace standin
