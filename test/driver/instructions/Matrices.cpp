// mma, wmma and ldmatrix.
#include "test/driver/instructions/Lanewise.h"
#include "test/driver/machine/Counters.h"

#include <cstring>

namespace standin {
namespace {

using types::b32;

/// No matrix has a longer side.
constexpr int side = 16;
using Matrix = std::array<float, side * side>;

/// How a matrix is spread over the registers of a warp.
struct Fragment {
  /// `place(lane, index)` gives the row and the column of a lane's `index`th element.
  template <class Place>
  Fragment(Type type, std::vector<Register> held, Place place)
      : type(type), registers(std::move(held)) {
    for (int index = 0; index < elementsPerLane(); ++index)
      for (int lane = 0; lane < warpSize; ++lane) {
        auto [row, column] = place(lane, index);
        positions[index][lane] = row * side + column;
      }
  }

  int perRegister() const { return 32 / type.bits; }
  int elementsPerLane() const { return registers.size() * perRegister(); }

  [[gnu::always_inline]] void gather(const Warp &warp, Matrix &matrix) const {
    bool half = type == types::f16;
    // A tf32 operand is a float whose 13 low bits are ignored.
    uint32_t mask = type.bits == 16 ? ~0xffffu : type == types::tf32 ? ~0x1fffu : ~0u;
    int per = perRegister();
    for (int index = 0, count = elementsPerLane(); index < count; ++index) {
      const Row &words = warp.rows[registers[index / per].row];
      int shift = per == 2 && index % 2 == 0 ? 16 : 0;
      PerLane<float> values;
      for (int lane = 0; lane < warpSize; ++lane) {
        uint32_t top = words[lane] << shift & mask;
        values[lane] = half ? halfToFloat(top >> 16) : std::bit_cast<float>(top);
      }
      for (int lane = 0; lane < warpSize; ++lane)
        matrix[positions[index][lane]] = values[lane];
    }
  }

  Type type;
  std::vector<Register> registers;
  std::array<PerLane<uint8_t>, 16> positions;
};

/// d = a b + c for 16 rows, with exact products and one rounding to single precision.
template <int columns>
OperationPtr multiply(const Fragment &d, const Fragment &a, const Fragment &b, const Fragment &c,
                      int depth) {
  return vectorized([=](Warp &warp) {
    Matrix left, right, total;
    a.gather(warp, left);
    b.gather(warp, right);
    c.gather(warp, total);
    using Floats = float __attribute__((ext_vector_type(columns)));
    using Doubles = double __attribute__((ext_vector_type(columns)));
    Floats narrow;
    Doubles rightRows[side];
    for (int k = 0; k < depth; ++k) {
      std::memcpy(&narrow, &right[k * side], sizeof narrow);
      rightRows[k] = __builtin_convertvector(narrow, Doubles);
    }
    for (int row = 0; row < side; ++row) {
      std::memcpy(&narrow, &total[row * side], sizeof narrow);
      Doubles sums = __builtin_convertvector(narrow, Doubles);
      for (int k = 0; k < depth; ++k)
        sums += double{left[row * side + k]} * rightRows[k];
      narrow = __builtin_convertvector(sums, Floats);
      std::memcpy(&total[row * side], &narrow, sizeof narrow);
    }
    for (size_t index = 0; index < d.registers.size(); ++index) {
      Row &to = warp.rows[d.registers[index].row];
      for (int lane = 0; lane < warpSize; ++lane)
        to[lane] = std::bit_cast<uint32_t>(canonical(total[d.positions[index][lane]]));
    }
    counters.multiplyAdds += side * columns * depth;
    counters.tensorMultiplyAdds += side * columns * depth;
  });
}

bool isFactorType(Type type) {
  return type == types::f16 || type == types::bf16 || type == types::tf32;
}

/// A lane belongs to a group of four. The group picks a row of A, C and D or a column of B, and
/// the place in the group picks the elements along the other axis.
OperationPtr decodeMma(Decoder &decoder) {
  int depth = 4 << decoder.requireOneOf({"m16n8k4", "m16n8k8", "m16n8k16"});
  decoder.require(decoder.requireOneOf({"row", "col"}) == 0 && decoder.take("col"));
  decoder.require(decoder.takeType() == types::f32);
  Type type = decoder.takeType();
  decoder.require(isFactorType(type) && decoder.takeType() == type &&
                  decoder.takeType() == types::f32);
  int per = 32 / type.bits, steps = depth / (4 * per);
  decoder.require(steps == 1 || steps == 2);
  auto inA = [=](int lane, int index) {
    int word = index / per;
    return std::pair(lane / 4 + word % 2 * 8, (word / 2 * 4 + lane % 4) * per + index % per);
  };
  auto inB = [=](int lane, int index) {
    return std::pair((index / per * 4 + lane % 4) * per + index % per, lane / 4);
  };
  auto inC = [](int lane, int index) {
    return std::pair(lane / 4 + index / 2 * 8, lane % 4 * 2 + index % 2);
  };
  return multiply<8>({types::f32, decoder.destinations(0, 4, types::f32), inC},
                     {type, decoder.sources(1, 2 * steps, b32), inA},
                     {type, decoder.sources(2, steps, b32), inB},
                     {types::f32, decoder.sources(3, 4, types::f32), inC}, depth);
}

enum Role { LeftFactor, RightFactor, Accumulator };

/// The ISA hides the layout of wmma fragments. Here lanes hold consecutive elements, twice over
/// where the fragment has room.
Fragment wmmaFragment(Decoder &decoder, size_t operand, int role, Type type, int depth,
                      bool written) {
  decoder.require(role == Accumulator ? type == types::f32
                                      : isFactorType(type) && depth * type.bits == 256);
  int rows = role == RightFactor ? depth : side, columns = role == LeftFactor ? depth : side;
  int count = role == Accumulator || type == types::f16 ? 8 : 4, perLane = count * 32 / type.bits;
  return {type,
          written ? decoder.destinations(operand, count, b32)
                  : decoder.sources(operand, count, b32),
          [=](int lane, int index) {
            int element = lane * perLane + index;
            return std::pair(element / columns % rows, element % columns);
          }};
}

OperationPtr decodeWmmaTransfer(Decoder &decoder, bool loads, int depth) {
  int role = loads ? decoder.requireOneOf({"a", "b", "c"}) : Accumulator;
  decoder.require(loads || decoder.take("d"));
  bool columnMajor = decoder.requireOneOf({"row", "col"});
  Space space = decoder.takeSpace();
  Fragment fragment = wmmaFragment(decoder, !loads, role, decoder.takeType(), depth, loads);
  Address address = decoder.address(loads, space);
  Register stride = decoder.operandCount() > 2
                        ? decoder.source(2, types::u32)
                        : decoder.symbols.literal(
                              role == (columnMajor ? RightFactor : LeftFactor) ? depth : side, 32);
  uint32_t size = fragment.type.bits / 8;
  return operation([=](Warp &warp) {
    PerLane<uint64_t> bases = address.evaluate(warp), addresses;
    PerLane<uint32_t> strides = warp.rows[stride.row];
    if (bases[0] % 32 || strides[0] * size % 16)
      fail(Status::MisalignedAddress, "misaligned matrix at ", hex(bases[0]), " with stride ",
           strides[0]);
    for (int index = 0; index < fragment.elementsPerLane(); ++index) {
      for (int lane = 0; lane < warpSize; ++lane) {
        int position = fragment.positions[index][lane];
        uint64_t row = position / side, column = position % side;
        addresses[lane] = bases[lane] + size * (columnMajor ? column * strides[lane] + row
                                                            : row * strides[lane] + column);
      }
      auto at =
          resolve(warp, {space, loads ? Intent::Load : Intent::Store, size, allLanes}, addresses);
      Row &words = warp.rows[fragment.registers[index / fragment.perRegister()].row];
      for (int lane = 0; lane < warpSize; ++lane) {
        auto *held = reinterpret_cast<uint8_t *>(&words[lane]) + index * size % 4;
        std::memcpy(loads ? held : at[lane], loads ? at[lane] : held, size);
      }
    }
  });
}

OperationPtr decodeWmma(Decoder &decoder) {
  enum Step { Load, Store, Multiply };
  int step = decoder.requireOneOf({"load", "store", "mma"});
  int depth = 8 << decoder.requireOneOf({"m16n16k8", "m16n16k16"});
  if (step != Multiply)
    return decodeWmmaTransfer(decoder, step == Load, depth);
  // The loads have already undone the layouts of both factors.
  decoder.requireOneOf({"row", "col"});
  decoder.requireOneOf({"row", "col"});
  Type result = decoder.takeType(), factor = decoder.takeType(), addend = factor;
  // Half-precision factors go unnamed.
  if (factor == types::bf16 || factor == types::tf32) {
    decoder.require(decoder.takeType() == factor);
    addend = decoder.takeType();
  } else {
    factor = types::f16;
  }
  return multiply<side>(wmmaFragment(decoder, 0, Accumulator, result, depth, true),
                        wmmaFragment(decoder, 1, LeftFactor, factor, depth, false),
                        wmmaFragment(decoder, 2, RightFactor, factor, depth, false),
                        wmmaFragment(decoder, 3, Accumulator, addend, depth, false), depth);
}

/// Lanes 8i to 8i + 7 give the addresses of the rows of matrix i. A group of four lanes receives
/// one row, or one column if transposed.
OperationPtr decodeLoadMatrix(Decoder &decoder) {
  int count = 1 << decoder.requireOneOf({"x1", "x2", "x4"});
  bool transposed = decoder.take("trans");
  Space space = decoder.takeSpace();
  decoder.require(decoder.take("m8n8") && decoder.take("b16") &&
                  (space == Space::Shared || space == Space::Generic));
  std::vector<Register> to = decoder.destinations(0, count, b32);
  Address address = decoder.address(1, space);
  address.offset -= space == Space::Generic ? windowOf(Space::Shared) : 0;
  return operation([=](Warp &warp) {
    auto rows = resolve(warp, {Space::Shared, Intent::Load, 16, allLanes >> (32 - 8 * count)},
                        address.evaluate(warp));
    for (int matrix = 0; matrix < count; ++matrix) {
      uint16_t tile[8][8];
      for (int row = 0; row < 8; ++row)
        std::memcpy(tile[row], rows[8 * matrix + row], sizeof tile[row]);
      Row &words = warp.rows[to[matrix].row];
      for (int lane = 0; lane < warpSize; ++lane) {
        int group = lane / 4, first = lane % 4 * 2;
        words[lane] = transposed ? tile[first][group] | uint32_t{tile[first + 1][group]} << 16
                                 : tile[group][first] | uint32_t{tile[group][first + 1]} << 16;
      }
    }
  });
}

} // namespace

OperationPtr decodeMatrix(Decoder &decoder) {
  auto *decode = decoder.opcode == "mma"        ? decodeMma
                 : decoder.opcode == "wmma"     ? decodeWmma
                 : decoder.opcode == "ldmatrix" ? decodeLoadMatrix
                                                : nullptr;
  if (!decode)
    return nullptr;
  decoder.require(decoder.take("sync") && decoder.take("aligned"));
  decoder.synchronizeWholeWarp();
  return decode(decoder);
}

} // namespace standin
