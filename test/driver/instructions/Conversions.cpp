// cvt and cvta.
#include "test/driver/instructions/Lanewise.h"

#include <algorithm>
#include <cmath>

namespace standin {
namespace {

double roundToIntegral(double value, Rounding rounding) {
  switch (rounding) {
  case Rounding::TowardZero:
    return std::trunc(value);
  case Rounding::Down:
    return std::floor(value);
  case Rounding::Up:
    return std::ceil(value);
  default:
    return std::nearbyint(value);
  }
}

uint64_t clampTo(Type type, __int128_t value) {
  __int128_t greatest = type.mask() >> type.isSigned();
  return std::clamp<__int128_t>(value, type.isSigned() ? -greatest - 1 : 0, greatest);
}

__int128_t widen(Type type, uint64_t extended) {
  return type.isSigned() ? __int128_t{static_cast<int64_t>(extended)} : __int128_t{extended};
}

std::optional<Rounding> takeIntegralRounding(Decoder &decoder) {
  std::optional<int> index = decoder.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  return index ? std::optional(static_cast<Rounding>(*index)) : std::nullopt;
}

OperationPtr integerFromInteger(Decoder &decoder, Type to, Type from) {
  if (decoder.take("sat"))
    return eachLane(
        decoder, to, {from}, [=](const Values &v) { return clampTo(to, widen(from, v[0])); },
        Width::AtLeast);
  Register result = decoder.destination(0, to, Width::AtLeast);
  Register source = decoder.source(1, from, Width::AtLeast);
  // Extends in arithmetic alone, which vectorizes.
  auto extender = [](Type type) {
    uint64_t mask = type.mask(), sign = uint64_t{type.isSigned()} << (type.bits - 1);
    return [=](uint64_t value) { return ((value & mask) ^ sign) - sign; };
  };
  return withWord(from, [&]<class T>(T) {
    return mapLanes<T>(
        [read = extender(from), write = extender(to)](T x) { return write(read(x)); }, result,
        source);
  });
}

OperationPtr integerFromFloat(Decoder &decoder, Type to, Type from) {
  std::optional<Rounding> rounding = takeIntegralRounding(decoder);
  decoder.require(rounding.has_value());
  bool flushes = from == types::f32 && decoder.take("ftz");
  decoder.take("sat");
  // NaN gives zero, except for the top bit alone where either side has 64 bits.
  uint64_t forNan = from.bits == 64 || to.bits == 64 ? uint64_t{1} << (to.bits - 1) : 0;
  return eachLane(
      decoder, to, {from},
      [=](const Values &v) {
        double value = from.format.decode(flushes ? from.format.flush(v[0]) : v[0]);
        if (std::isnan(value))
          return forNan;
        value = std::clamp(roundToIntegral(value, *rounding), -0x1p64, 0x1p64);
        return clampTo(to, static_cast<__int128_t>(value));
      },
      Width::AtLeast);
}

OperationPtr floatFromInteger(Decoder &decoder, Type to, Type from) {
  std::optional<Rounding> rounding = decoder.takeRounding();
  decoder.require(rounding.has_value() && to.elements == 1);
  decoder.take("ftz");
  bool saturates = decoder.take("sat");
  return eachLane(
      decoder, to, {from},
      [=](const Values &v) {
        bool negative = from.isSigned() && v[0] >> 63;
        if (saturates)
          return to.format.encode(negative || v[0] == 0 ? 0.0 : 1.0);
        return to.format.encode(negative, negative ? -v[0] : v[0], 0, *rounding);
      },
      Width::AtLeast);
}

OperationPtr floatFromFloat(Decoder &decoder, Type to, Type from) {
  std::optional<Rounding> integral = takeIntegralRounding(decoder);
  std::optional<Rounding> rounding =
      to == types::tf32 && decoder.take("rna") ? Rounding::NearestAway : decoder.takeRounding();
  decoder.require(rounding || to.format.bits() >= from.format.bits());
  bool flushes = decoder.take("ftz"), saturates = decoder.take("sat");
  bool relu = decoder.take("relu"), finite = decoder.take("satfinite");
  if (to == types::f32 && from.bits == 16 && !flushes && !saturates && !relu && !integral) {
    Register result = decoder.destination(0, to), source = decoder.source(1, from, Width::AtLeast);
    if (from == types::f16)
      return mapLanes<uint16_t>([](uint16_t x) { return canonical(halfToFloat(x)); }, result,
                                source);
    return mapLanes<uint16_t>([](uint16_t x) { return bfloatToFloat(x); }, result, source);
  }
  auto convert = [=](uint64_t pattern) {
    double value =
        from.format.decode(flushes && from == types::f32 ? from.format.flush(pattern) : pattern);
    value = integral ? roundToIntegral(value, *integral) : value;
    value = saturates ? saturate(value) : relu && value <= 0 ? 0 : value;
    uint64_t result = to.format.encode(value, rounding.value_or(Rounding::NearestEven));
    if (finite && std::isinf(to.format.decode(result)))
      --result;
    if (flushes && to == types::f32)
      result = to.format.flush(result);
    return to == types::tf32 ? result << 13 : result;
  };
  if (to.elements == 2)
    return eachLane(decoder, to, {from, from},
                    [=](const Values &v) { return convert(v[0]) << 16 | convert(v[1]); });
  return eachLane(
      decoder, to, {from}, [=](const Values &v) { return convert(v[0]); }, Width::AtLeast);
}

OperationPtr decodeAddressConversion(Decoder &decoder) {
  bool toSpace = decoder.take("to");
  Space space = decoder.takeSpace();
  decoder.require(space != Space::Generic && space != Space::Parameter && decoder.take("u64"));
  uint64_t shift = toSpace ? -windowOf(space) : windowOf(space);
  Type type{Kind::Unsigned, 64};
  return mapLanes<uint64_t>([=](uint64_t address) { return address + shift; },
                            decoder.destination(0, type), decoder.source(1, type));
}

} // namespace

OperationPtr decodeConversion(Decoder &decoder) {
  if (decoder.opcode == "cvta")
    return decodeAddressConversion(decoder);
  if (decoder.opcode != "cvt")
    return nullptr;
  Type to = decoder.takeType(), from = decoder.takeType();
  decoder.require(to.kind > Kind::Bits && from.kind > Kind::Bits && from.elements == 1 &&
                  from != types::tf32);
  if (to.isFloat())
    return (from.isFloat() ? floatFromFloat : floatFromInteger)(decoder, to, from);
  return (from.isFloat() ? integerFromFloat : integerFromInteger)(decoder, to, from);
}

} // namespace standin
