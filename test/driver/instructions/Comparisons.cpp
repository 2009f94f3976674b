// setp, set, selp and testp.
#include "test/driver/instructions/Lanewise.h"

#include <cmath>

namespace standin {
namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <class T>
uint32_t compare(T a, T b) {
  return a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered;
}

uint32_t takeComparison(Decoder &decoder, Type type) {
  // Each name stands at the place that its set of outcomes gives, counting from one.
  if (auto index = decoder.takeOneOf({"lt", "eq", "le", "gt", "ne", "ge"}))
    return *index + 1;
  if (type.isFloat())
    return decoder.requireOneOf({"num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"}) + 7;
  decoder.require(type.kind == Kind::Unsigned);
  constexpr uint32_t outcomes[] = {Less, Less | Equal, Greater, Greater | Equal};
  return outcomes[decoder.requireOneOf({"lo", "ls", "hi", "hs"})];
}

/// Any comparison, with the optional logic that joins it to a third operand.
struct GeneralComparison {
  GeneralComparison(Decoder &decoder, Type type, uint32_t outcomes)
      : type(type), outcomes(outcomes), flushes(type.isFloat() && decoder.take("ftz")),
        logic(decoder.takeOneOf({"and", "or", "xor"})), a(decoder.source(1, type)),
        b(decoder.source(2, type)) {
    if (logic)
      std::tie(third, thirdNegated) = decoder.condition(3);
  }

  bool holds(const Warp &warp, int lane, int element) const {
    uint64_t x = type.extend(warp.readBits(a, lane)), y = type.extend(warp.readBits(b, lane));
    if (!type.isFloat())
      return outcomes & (type.isSigned() ? compare<int64_t>(x, y) : compare(x, y));
    auto value = [&](uint64_t whole) {
      uint64_t pattern = type.element(whole, element);
      return type.format.decode(flushes ? type.format.flush(pattern) : pattern);
    };
    return outcomes & compare(value(x), value(y));
  }

  bool join(const Warp &warp, int lane, bool truth) const {
    if (!logic)
      return truth;
    bool other = (warp.readBits(third, lane) != 0) != thirdNegated;
    return *logic == 0 ? truth && other : *logic == 1 ? truth || other : truth != other;
  }

  Type type;
  uint32_t outcomes;
  bool flushes;
  std::optional<int> logic;
  Register a, b, third;
  bool thirdNegated = false;
};

OperationPtr decodeSetPredicate(Decoder &decoder) {
  Type type = decoder.takeType();
  decoder.require(type.bits >= 16);
  uint32_t outcomes = takeComparison(decoder, type);
  GeneralComparison comparison(decoder, type, outcomes);
  if (decoder.operand(0).form == Operand::Form::Name && !comparison.logic && !comparison.flushes &&
      (!type.isFloat() || type == types::f32)) {
    Register to = decoder.destination(0, types::pred);
    auto build = [&]<class T>(T) {
      return mapLanes<T, T>([=](T x, T y) { return (outcomes & compare(x, y)) != 0; }, to,
                            comparison.a, comparison.b);
    };
    return type.isFloat() ? build(float{}) : withInteger(type, build);
  }
  auto [first, second] = decoder.destinationPair(0, types::pred);
  return operation([=](Warp &warp) {
    forEachLane(warp.active, [&](int lane) {
      bool truth = comparison.holds(warp, lane, 0);
      bool other = type.elements == 2 ? comparison.holds(warp, lane, 1) : !truth;
      other = comparison.join(warp, lane, other);
      warp.writeBits(first, lane, comparison.join(warp, lane, truth));
      warp.writeBits(second, lane, other);
    });
  });
}

OperationPtr decodeSet(Decoder &decoder) {
  Type result = decoder.takeType(), type = decoder.takeType();
  GeneralComparison comparison(decoder, type, takeComparison(decoder, type));
  Register to = decoder.destination(0, result);
  uint64_t yes = result.isFloat() ? result.format.encode(1.0) : result.mask();
  return operation([=](Warp &warp) {
    forEachLane(warp.active, [&](int lane) {
      uint64_t value = 0;
      for (int element = 0; element < type.elements; ++element)
        if (comparison.join(warp, lane, comparison.holds(warp, lane, element)))
          value |= (type.elements == 2 ? yes & 0xffff : yes) << 16 * element;
      warp.writeBits(to, lane, value);
    });
  });
}

OperationPtr decodeSelect(Decoder &decoder) {
  Type type = decoder.takeType();
  Register to = decoder.destination(0, type), condition = decoder.source(3, types::pred);
  Register a = decoder.source(1, type), b = decoder.source(2, type);
  return withWord(type, [&]<class T>(T) {
    return mapLanes<T, T, uint32_t>([](T x, T y, uint32_t p) { return p & 1 ? x : y; }, to, a, b,
                                    condition);
  });
}

OperationPtr decodeTest(Decoder &decoder) {
  int test =
      decoder.requireOneOf({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  Type type = decoder.takeType();
  decoder.require(type == types::f32 || type == types::f64);
  return eachLane(decoder, types::pred, {type}, [=](const Values &v) {
    double x = type.format.decode(v[0]);
    bool subnormal = type.format.flush(v[0]) != v[0];
    // The ISA counts zero as normal.
    return std::array{std::isfinite(x),
                      std::isinf(x),
                      !std::isnan(x),
                      std::isnan(x),
                      std::isfinite(x) && !subnormal,
                      subnormal}[test];
  });
}

} // namespace

OperationPtr decodeComparison(Decoder &decoder) {
  if (decoder.opcode == "setp")
    return decodeSetPredicate(decoder);
  if (decoder.opcode == "set")
    return decodeSet(decoder);
  if (decoder.opcode == "selp")
    return decodeSelect(decoder);
  if (decoder.opcode == "testp")
    return decodeTest(decoder);
  return nullptr;
}

} // namespace standin
