#include "test/driver/instructions/Lanewise.h"

#include <algorithm>
#include <limits>

namespace standin {
namespace {

Type takeIntegerType(Decoder &decoder) {
  Type type = decoder.takeType();
  decoder.require((type.kind == Kind::Signed || type.kind == Kind::Unsigned) && type.bits >= 16);
  return type;
}

/// Takes operands that are already extended to 64 bits.
uint64_t productHigh(Type type, uint64_t a, uint64_t b) {
  if (type.isSigned())
    return __int128_t{static_cast<int64_t>(a)} * static_cast<int64_t>(b) >> type.bits;
  return __uint128_t{a} * b >> type.bits;
}

/// add, sub and mad that read or write the carry flag.
OperationPtr decodeCarrying(Decoder &decoder) {
  bool multiplies = decoder.opcode.starts_with("mad"), subtracts = decoder.opcode[0] == 's';
  bool carryIn = decoder.opcode.ends_with('c'), carryOut = decoder.take("cc");
  bool high = multiplies && decoder.requireOneOf({"lo", "hi"});
  Type type = takeIntegerType(decoder);
  Register to = decoder.destination(0, type), carry = decoder.symbols.carry();
  Register a = decoder.source(1, type), b = decoder.source(2, type);
  Register addend = multiplies ? decoder.source(3, type) : b;
  return operation([=](Warp &warp) {
    forEachLane(warp.active, [&](int lane) {
      uint64_t first = type.extend(warp.readBits(a, lane));
      if (multiplies) {
        uint64_t factor = type.extend(warp.readBits(b, lane));
        first = high ? productHigh(type, first, factor) : first * factor;
      }
      __uint128_t left = first & type.mask();
      __uint128_t right =
          __uint128_t{warp.readBits(addend, lane)} + (carryIn ? warp.readBits(carry, lane) : 0);
      __uint128_t result = subtracts ? left - right : left + right;
      warp.writeBits(to, lane, result);
      if (carryOut)
        warp.writeBits(carry, lane, result >> type.bits & 1);
    });
  });
}

OperationPtr decodeSum(Decoder &decoder) {
  bool subtracts = decoder.opcode == "sub";
  Type type = takeIntegerType(decoder);
  if (type == types::s32 && decoder.take("sat"))
    return eachLane(decoder, type, {type, type}, [=](const Values &v) {
      return std::clamp<int64_t>(subtracts ? v[0] - v[1] : v[0] + v[1], INT32_MIN, INT32_MAX);
    });
  Register to = decoder.destination(0, type);
  Register a = decoder.source(1, type), b = decoder.source(2, type);
  return withWord(type, [&]<class T>(T) {
    return subtracts ? mapLanes<T, T>([](T x, T y) { return x - y; }, to, a, b)
                     : mapLanes<T, T>([](T x, T y) { return x + y; }, to, a, b);
  });
}

OperationPtr decodeProduct(Decoder &decoder) {
  enum Part { Low, High, Wide };
  int part = decoder.requireOneOf({"lo", "hi", "wide"});
  Type type = takeIntegerType(decoder);
  Type result{type.kind, part == Wide ? 2 * type.bits : type.bits};
  decoder.require(result.bits <= 64);
  Register to = decoder.destination(0, result);
  Register a = decoder.source(1, type), b = decoder.source(2, type);
  Register c =
      decoder.opcode == "mad" ? decoder.source(3, result) : decoder.symbols.literal(0, result.bits);
  if (part == Low)
    return withWord(type, [&]<class T>(T) {
      return mapLanes<T, T, T>([](T x, T y, T z) { return x * y + z; }, to, a, b, c);
    });
  return withInteger(type, [&]<class T>(T) {
    using Double = std::conditional_t<sizeof(T) == 2, uint32_t, uint64_t>;
    auto product = [](T x, T y) { return static_cast<Double>(x) * static_cast<Double>(y); };
    if constexpr (sizeof(T) == 8)
      return mapLanes<T, T, T>([=](T x, T y, T z) { return productHigh(type, x, y) + z; }, to, a, b,
                               c);
    else if (part == High)
      return mapLanes<T, T, T>(
          [=](T x, T y, T z) { return static_cast<T>((product(x, y) >> 8 * sizeof(T)) + z); }, to,
          a, b, c);
    else
      return mapLanes<T, T, Double>([=](T x, T y, Double z) { return product(x, y) + z; }, to, a, b,
                                    c);
  });
}

/// Division by zero does not trap, and gives a value that the ISA leaves open.
OperationPtr decodeDivision(Decoder &decoder) {
  bool remainder = decoder.opcode == "rem";
  Type type = takeIntegerType(decoder);
  return eachLane(decoder, type, {type, type}, [=](const Values &v) -> uint64_t {
    if (v[1] == 0)
      return ~uint64_t{0};
    if (!type.isSigned())
      return remainder ? v[0] % v[1] : v[0] / v[1];
    auto x = static_cast<int64_t>(v[0]), y = static_cast<int64_t>(v[1]);
    if (y == -1)
      return remainder ? 0 : -v[0];
    return remainder ? x % y : x / y;
  });
}

OperationPtr decodeExtremum(Decoder &decoder) {
  bool maximum = decoder.opcode == "max";
  Type type = takeIntegerType(decoder);
  bool relu = type == types::s32 && decoder.take("relu");
  Register to = decoder.destination(0, type);
  Register a = decoder.source(1, type), b = decoder.source(2, type);
  return withInteger(type, [&]<class T>(T) {
    T least = relu ? 0 : std::numeric_limits<T>::min();
    return mapLanes<T, T>([=](T x, T y) { return std::max<T>((x > y) == maximum ? x : y, least); },
                          to, a, b);
  });
}

OperationPtr decodeSign(Decoder &decoder) {
  bool always = decoder.opcode == "neg";
  Type type = takeIntegerType(decoder);
  decoder.require(type.isSigned());
  return eachLane(decoder, type, {type},
                  [=](const Values &v) { return always || v[0] >> 63 ? -v[0] : v[0]; });
}

OperationPtr decodeDotProduct(Decoder &decoder) {
  int count = decoder.opcode == "dp4a" ? 4 : 2;
  int firstByte = count == 2 ? 2 * decoder.requireOneOf({"lo", "hi"}) : 0;
  Type left{takeIntegerType(decoder).kind, 32 / count}, right{takeIntegerType(decoder).kind, 8};
  return eachLane(decoder, types::b32, {types::b32, types::b32, types::b32}, [=](const Values &v) {
    uint64_t sum = v[2];
    for (int index = 0; index < count; ++index)
      sum += left.extend(v[0] >> index * left.bits) * right.extend(v[1] >> (firstByte + index) * 8);
    return sum;
  });
}

OperationPtr decodeAbsoluteDifference(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  return eachLane(decoder, type, {type, type, type}, [=](const Values &v) {
    uint64_t bias = uint64_t{type.isSigned()} << 63;
    return v[2] + ((v[0] ^ bias) < (v[1] ^ bias) ? v[1] - v[0] : v[0] - v[1]);
  });
}

} // namespace

OperationPtr decodeIntegerArithmetic(Decoder &decoder) {
  std::string_view name = decoder.opcode;
  if (name == "addc" || name == "subc" || name == "madc" ||
      (decoder.has("cc") && (name == "add" || name == "sub" || name == "mad")))
    return decodeCarrying(decoder);
  if (name == "add" || name == "sub")
    return decodeSum(decoder);
  if (name == "mul" || name == "mad")
    return decodeProduct(decoder);
  if (name == "div" || name == "rem")
    return decodeDivision(decoder);
  if (name == "min" || name == "max")
    return decodeExtremum(decoder);
  if (name == "neg" || name == "abs")
    return decodeSign(decoder);
  if (name == "dp4a" || name == "dp2a")
    return decodeDotProduct(decoder);
  if (name == "sad")
    return decodeAbsoluteDifference(decoder);
  return nullptr;
}

} // namespace standin
