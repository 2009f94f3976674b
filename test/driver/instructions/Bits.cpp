// Moves, logic, shifts and bit fields.
#include "test/driver/instructions/Lanewise.h"

#include <algorithm>

namespace standin {
namespace {

using types::b32;
using types::u32;

Type takeBitsType(Decoder &decoder) {
  Type type = decoder.takeType();
  decoder.require(!type.isFloat() && type.bits != 8);
  return type;
}

uint64_t lowBits(uint64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

OperationPtr decodeMove(Decoder &decoder) {
  Type type = decoder.takeType();
  size_t unpacked = decoder.operand(0).parts.size(), packed = decoder.operand(1).parts.size();
  if (!unpacked && !packed) {
    Register to = decoder.destination(0, type), from = decoder.source(1, type);
    return withWord(type, [&]<class T>(T) { return mapLanes<T>([](T x) { return x; }, to, from); });
  }
  int count = std::max(unpacked, packed);
  Type part{Kind::Bits, type.bits / count};
  decoder.require(type.kind == Kind::Bits && count != 3 && part.bits >= 8);
  Register whole = packed ? decoder.destination(0, type) : decoder.source(1, type);
  std::vector<Register> parts =
      packed ? decoder.sources(1, count, part) : decoder.destinations(0, count, part);
  return vectorized([=](Warp &warp) {
    Row words[2] = {};
    for (int index = 0; index < count; ++index) {
      int word = index * part.bits / 32, shift = index * part.bits % 32;
      uint32_t mask = part.mask();
      Row piece = warp.rows[packed ? parts[index].row : whole.row + word];
      for (int lane = 0; lane < warpSize; ++lane) {
        words[word][lane] |= (piece[lane] & mask) << shift;
        piece[lane] >>= shift;
      }
      if (!packed)
        warp.writeActive(parts[index].row, piece);
    }
    for (int word = 0; packed && word * 32 < type.bits; ++word)
      warp.writeActive(whole.row + word, words[word]);
  });
}

OperationPtr decodeLogic(Decoder &decoder) {
  std::string_view name = decoder.opcode;
  Type type = takeBitsType(decoder);
  Register to = decoder.destination(0, type), a = decoder.source(1, type);
  Register b =
      name == "not" ? decoder.symbols.literal(type.mask(), type.bits) : decoder.source(2, type);
  return withWord(type, [&]<class T>(T) {
    if (name == "and")
      return mapLanes<T, T>([](T x, T y) { return x & y; }, to, a, b);
    if (name == "or")
      return mapLanes<T, T>([](T x, T y) { return x | y; }, to, a, b);
    return mapLanes<T, T>([](T x, T y) { return x ^ y; }, to, a, b);
  });
}

/// Amounts beyond the width shift everything out.
OperationPtr decodeShift(Decoder &decoder) {
  Type type = takeBitsType(decoder);
  Register to = decoder.destination(0, type);
  Register a = decoder.source(1, type), b = decoder.source(2, u32);
  if (decoder.opcode == "shl")
    return withWord(type, [&]<class T>(T) {
      return mapLanes<T, uint32_t>([](T x, uint32_t n) { return n < 8 * sizeof x ? x << n : 0; },
                                   to, a, b);
    });
  return withInteger(type, [&]<class T>(T) {
    return mapLanes<T, uint32_t>(
        [](T x, uint32_t n) -> T {
          constexpr uint32_t last = 8 * sizeof x - 1;
          return n <= last || std::is_signed_v<T> ? x >> std::min(n, last) : 0;
        },
        to, a, b);
  });
}

OperationPtr decodeFunnelShift(Decoder &decoder) {
  bool right = decoder.requireOneOf({"l", "r"}), clamps = decoder.requireOneOf({"wrap", "clamp"});
  decoder.require(decoder.take("b32"));
  return eachLane(decoder, b32, {b32, b32, u32}, [=](const Values &v) {
    uint64_t amount = clamps ? std::min<uint64_t>(v[2], 32) : v[2] & 31, both = v[1] << 32 | v[0];
    return right ? both >> amount : both << amount >> 32;
  });
}

OperationPtr decodePermute(Decoder &decoder) {
  decoder.require(decoder.take("b32"));
  return eachLane(decoder, b32, {b32, b32, b32}, [](const Values &v) {
    uint64_t bytes = v[1] << 32 | v[0], result = 0;
    for (int index = 0; index < 4; ++index) {
      uint64_t selector = v[2] >> 4 * index, byte = bytes >> 8 * (selector & 7) & 0xff;
      result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * index;
    }
    return result;
  });
}

OperationPtr decodeTruthTable(Decoder &decoder) {
  decoder.require(decoder.take("b32"));
  return eachLane(decoder, b32, {b32, b32, b32, b32}, [](const Values &v) {
    uint64_t result = 0;
    for (int entry = 0; entry < 8; ++entry)
      if (v[3] >> entry & 1)
        result |=
            (entry & 4 ? v[0] : ~v[0]) & (entry & 2 ? v[1] : ~v[1]) & (entry & 1 ? v[2] : ~v[2]);
    return result;
  });
}

OperationPtr decodeExtract(Decoder &decoder) {
  Type type = takeBitsType(decoder);
  return eachLane(decoder, type, {type, u32, u32}, [=](const Values &v) -> uint64_t {
    uint64_t start = v[1] & 0xff, length = v[2] & 0xff;
    if (length == 0)
      return 0;
    if (!type.isSigned())
      return start < 64 ? v[0] >> start & lowBits(length) : 0;
    Type field{Kind::Signed, std::min<int>(length, 64)};
    return field.extend(static_cast<int64_t>(v[0]) >> std::min<uint64_t>(start, 63));
  });
}

OperationPtr decodeInsert(Decoder &decoder) {
  Type type = takeBitsType(decoder);
  return eachLane(decoder, type, {type, type, u32, u32}, [](const Values &v) {
    uint64_t start = v[2] & 0xff;
    if (start >= 64)
      return v[1];
    uint64_t field = lowBits(v[3] & 0xff) << start;
    return (v[1] & ~field) | (v[0] << start & field);
  });
}

OperationPtr decodeCount(Decoder &decoder) {
  Type type = takeBitsType(decoder);
  if (decoder.opcode == "popc")
    return eachLane(decoder, u32, {type}, [](const Values &v) { return std::popcount(v[0]); });
  if (decoder.opcode == "clz")
    return eachLane(decoder, u32, {type},
                    [=](const Values &v) { return type.bits - std::bit_width(v[0]); });
  bool asShift = decoder.take("shiftamt");
  return eachLane(decoder, u32, {type}, [=](const Values &v) {
    int width = std::bit_width(type.isSigned() && v[0] >> 63 ? ~v[0] : v[0]);
    return asShift && width ? type.bits - width : width - 1;
  });
}

OperationPtr decodeReverse(Decoder &decoder) {
  Type type = takeBitsType(decoder);
  return eachLane(decoder, type, {type}, [=](const Values &v) {
    return __builtin_bitreverse64(v[0]) >> (64 - type.bits);
  });
}

OperationPtr decodeExtend(Decoder &decoder) {
  bool clamps = decoder.requireOneOf({"wrap", "clamp"});
  Type type = takeBitsType(decoder);
  return eachLane(decoder, type, {type, u32}, [=](const Values &v) {
    int width = clamps ? std::min<uint64_t>(v[1], 32) : v[1] & 31;
    return width ? Type{type.kind, width}.extend(v[0]) : 0;
  });
}

} // namespace

OperationPtr decodeBits(Decoder &decoder) {
  static constexpr std::pair<std::string_view, OperationPtr (*)(Decoder &)> table[] = {
      {"mov", decodeMove},        {"and", decodeLogic},       {"or", decodeLogic},
      {"xor", decodeLogic},       {"not", decodeLogic},       {"shl", decodeShift},
      {"shr", decodeShift},       {"shf", decodeFunnelShift}, {"prmt", decodePermute},
      {"lop3", decodeTruthTable}, {"bfe", decodeExtract},     {"bfi", decodeInsert},
      {"popc", decodeCount},      {"clz", decodeCount},       {"bfind", decodeCount},
      {"brev", decodeReverse},    {"szext", decodeExtend}};
  for (auto [name, decode] : table)
    if (name == decoder.opcode)
      return decode(decoder);
  return nullptr;
}

} // namespace standin
