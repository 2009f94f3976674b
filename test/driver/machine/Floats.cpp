#include "test/driver/machine/Floats.h"

#include <algorithm>
#include <cmath>

namespace standin {

double FloatFormat::decode(uint64_t pattern) const {
  if (*this == doubleFormat)
    return std::bit_cast<double>(pattern);
  if (*this == halfFormat)
    return halfToFloat(pattern);
  return std::bit_cast<float>(static_cast<uint32_t>(pattern << (32 - bits())));
}

uint64_t FloatFormat::encode(double value, Rounding rounding) const {
  if (std::isnan(value))
    return signBit() - 1;
  bool negative = std::signbit(value);
  if (std::isinf(value))
    return infinity() | (negative ? signBit() : 0);
  auto pattern = std::bit_cast<uint64_t>(value);
  constexpr uint64_t leadingOne = uint64_t{1} << 52;
  int biased = pattern >> 52 & 0x7ff;
  uint64_t significand = (pattern & (leadingOne - 1)) | (biased ? leadingOne : 0);
  return encode(negative, significand, std::max(biased, 1) - 1075, rounding);
}

uint64_t FloatFormat::encode(bool negative, uint64_t significand, int exponent,
                             Rounding rounding) const {
  uint64_t sign = negative ? signBit() : 0;
  if (significand == 0)
    return sign;
  int leastExponent = 2 - (1 << (exponentBits - 1));
  int leading = std::max(exponent + 63 - std::countl_zero(significand), leastExponent);
  int dropped = std::min(leading - fractionBits - exponent, 66);
  // The upper half holds the bits that stay, the lower half those that are rounded away.
  __uint128_t split = __uint128_t{significand} << 64;
  split = dropped < 0 ? split << -dropped : split >> dropped;
  auto kept = static_cast<uint64_t>(split >> 64);
  auto rest = static_cast<uint64_t>(split);

  constexpr uint64_t half = uint64_t{1} << 63;
  bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  bool nearest = rounding == Rounding::NearestEven || rounding == Rounding::NearestAway;
  bool tieGoesOut = rounding == Rounding::NearestAway || (kept & 1);
  kept += nearest ? rest > half || (rest == half && tieGoesOut) : outward && rest;
  uint64_t magnitude = (static_cast<uint64_t>(leading - leastExponent) << fractionBits) + kept;
  return sign | std::min(magnitude, nearest || outward ? infinity() : infinity() - 1);
}

} // namespace standin
