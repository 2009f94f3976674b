// Loads, stores, atomics and asynchronous copies.
#include "test/driver/instructions/Lanewise.h"

#include <cstring>

namespace standin {
namespace {

/// Threads run one at a time here, so ordering and caching change nothing.
void takeHints(Decoder &decoder) {
  decoder.takeOneOf({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel"});
  decoder.takeOneOf({"cta", "gpu", "sys"});
  decoder.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  decoder.takeOneOf({"L1::evict_normal", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  decoder.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
}

/// What a load and a store have in common.
struct Transfer {
  explicit Transfer(Decoder &decoder)
      : space(decoder.takeSpace()), type(decoder.takeType()),
        count(1 << (decoder.takeOneOf({"v2", "v4"}).value_or(-1) + 1)),
        size(count * type.bits / 8) {
    takeHints(decoder);
    decoder.require(type.bits >= 8 && size <= 16);
  }

  Space space;
  Type type;
  int count;
  uint32_t size;
};

/// The load that products spend their time in.
void loadFourWords(Warp &warp, const PerLane<uint8_t *> &from, const std::vector<Register> &to) {
  Row *rows[4];
  for (int index = 0; index < 4; ++index)
    rows[index] = warp.rows + to[index].row;
  for (int lane = 0; lane < warpSize; ++lane) {
    uint32_t words[4];
    std::memcpy(words, from[lane], sizeof words);
#pragma unroll
    for (int index = 0; index < 4; ++index)
      (*rows[index])[lane] = words[index];
  }
}

template <class T>
OperationPtr load(const Transfer &transfer, Address address, const std::vector<Register> &to) {
  return operation([=](Warp &warp) {
    auto from = resolve(warp, {transfer.space, Intent::Load, transfer.size, warp.active},
                        address.evaluate(warp));
    if (sizeof(T) == 4 && warp.active == allLanes && to.size() == 4 && to[0].bits == 32)
      return loadFourWords(warp, from, to);
    for (int index = 0; index < transfer.count; ++index) {
      Register element = to[index];
      Row *rows = warp.rows + element.row;
      forEachLane(warp.active, [&](int lane) {
        T value;
        std::memcpy(&value, from[lane] + index * sizeof value, sizeof value);
        auto extended = int64_t{0} + value;
        rows[0][lane] = extended;
        if (element.bits == 64)
          rows[1][lane] = extended >> 32;
      });
    }
  });
}

OperationPtr decodeLoad(Decoder &decoder) {
  Transfer transfer(decoder);
  if (transfer.space == Space::Global)
    decoder.take("nc");
  Address address = decoder.address(1, transfer.space);
  Type type = transfer.type;
  auto to = decoder.destinations(0, transfer.count, type, Width::AtLeast);
  if (type.bits == 8)
    return (type.isSigned() ? load<int8_t> : load<uint8_t>)(transfer, address, to);
  return withInteger(type, [&]<class T>(T) { return load<T>(transfer, address, to); });
}

template <class T>
OperationPtr store(const Transfer &transfer, Address address, const std::vector<Register> &from) {
  return operation([=](Warp &warp) {
    T values[warpSize * 4];
    int count = transfer.count;
    for (int index = 0; index < count; ++index)
      for (int lane = 0; lane < warpSize; ++lane)
        values[lane * count + index] = warp.read<T>(from[index], lane);
    Request request{transfer.space, Intent::Store, transfer.size, warp.active,
                    reinterpret_cast<const uint8_t *>(values)};
    auto to = resolve(warp, request, address.evaluate(warp));
    for (int index = 0; index < count; ++index)
      forEachLane(warp.active, [&](int lane) {
        std::memcpy(to[lane] + index * sizeof(T), &values[lane * count + index], sizeof(T));
      });
  });
}

OperationPtr decodeStore(Decoder &decoder) {
  Transfer transfer(decoder);
  decoder.require(transfer.space != Space::Constant && transfer.space != Space::Parameter);
  constexpr std::array bySize{store<uint8_t>, store<uint16_t>, store<uint32_t>, store<uint64_t>};
  return bySize[std::countr_zero(transfer.type.bits / 8u)](
      transfer, decoder.address(0, transfer.space),
      decoder.sources(1, transfer.count, transfer.type, Width::AtLeast));
}

enum class Update { Add, Minimum, Maximum, And, Or, Xor, Increment, Decrement, Exchange, Swap };

uint64_t addFloats(Type type, uint64_t a, uint64_t b, bool flushes) {
  auto flush = [&](uint64_t pattern) { return flushes ? type.format.flush(pattern) : pattern; };
  uint64_t packed = 0;
  for (int element = 0; element < type.elements; ++element) {
    double sum = type.format.decode(flush(type.element(a, element))) +
                 type.format.decode(flush(type.element(b, element)));
    packed |= flush(type.format.encode(sum)) << 16 * element;
  }
  return packed;
}

uint64_t updated(Update update, Type type, uint64_t old, uint64_t b, uint64_t c) {
  bool less = type.isSigned()
                  ? static_cast<int64_t>(type.extend(old)) < static_cast<int64_t>(type.extend(b))
                  : old < b;
  switch (update) {
  case Update::Add:
    return old + b;
  case Update::Minimum:
    return less ? old : b;
  case Update::Maximum:
    return less ? b : old;
  case Update::And:
    return old & b;
  case Update::Or:
    return old | b;
  case Update::Xor:
    return old ^ b;
  case Update::Increment:
    return less ? old + 1 : 0;
  case Update::Decrement:
    return old == 0 || old > b ? b : old - 1;
  case Update::Exchange:
    return b;
  case Update::Swap:
    return old == b ? c : old;
  }
  return old;
}

OperationPtr decodeAtomic(Decoder &decoder) {
  auto update = static_cast<Update>(
      decoder.requireOneOf({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"}));
  Transfer transfer(decoder);
  Type type = transfer.type;
  decoder.take("noftz");
  decoder.require(transfer.count == 1 && (!type.isFloat() || update == Update::Add));
  bool flushes = type == types::f32 && transfer.space != Space::Shared;
  size_t first = decoder.opcode == "atom";
  Register to = first ? decoder.destination(0, type) : decoder.symbols.temporary(type.bits);
  Address address = decoder.address(first, transfer.space);
  Register b = decoder.source(first + 1, type);
  Register c = update == Update::Swap ? decoder.source(first + 2, type) : b;
  return operation([=](Warp &warp) {
    auto at = resolve(warp, {transfer.space, Intent::Atomic, transfer.size, warp.active},
                      address.evaluate(warp));
    forEachLane(warp.active, [&](int lane) {
      uint64_t old = 0, operand = warp.readBits(b, lane);
      std::memcpy(&old, at[lane], transfer.size);
      uint64_t value = type.isFloat() ? addFloats(type, old, operand, flushes)
                                      : updated(update, type, old, operand, warp.readBits(c, lane));
      std::memcpy(at[lane], &value, transfer.size);
      warp.writeBits(to, lane, old);
    });
  });
}

/// The destination holds poison until the thread waits for the copy.
OperationPtr decodeStartCopy(Decoder &decoder) {
  bool onlySixteen = decoder.requireOneOf({"ca", "cg"});
  decoder.require(decoder.takeSpace() == Space::Shared && decoder.takeSpace() == Space::Global);
  takeHints(decoder);
  Address to = decoder.address(0, Space::Shared), from = decoder.address(1, Space::Global);
  uint32_t size = decoder.integer(2);
  decoder.require(size == 16 || (!onlySixteen && (size == 4 || size == 8)));
  Register length = decoder.source(decoder.operandCount() > 3 ? 3 : 2, types::u32);
  return operation([=](Warp &warp) {
    const PerLane<uint32_t> &lengths = warp.rows[length.row];
    Lanes reading = 0;
    forEachLane(warp.active, [&](int lane) {
      if (lengths[lane] > size)
        failLane(lane, Status::IllegalInstruction, "a copy of ", size, " bytes cannot read ",
                 lengths[lane]);
      reading |= Lanes{lengths[lane] != 0} << lane;
    });
    auto sources = resolve(warp, {Space::Global, Intent::Load, size, reading, nullptr, &lengths},
                           from.evaluate(warp));
    PerLane<uint64_t> offsets = to.evaluate(warp);
    auto targets = resolve(warp, {Space::Shared, Intent::Store, size, warp.active}, offsets);
    forEachLane(warp.active, [&](int lane) {
      PendingCopy copy{lane, warp.committedGroups[lane], static_cast<uint32_t>(offsets[lane]),
                       size};
      if (lengths[lane])
        std::memcpy(copy.bytes.data(), sources[lane], lengths[lane]);
      std::memset(targets[lane], poison, size);
      warp.pendingCopies.push_back(copy);
    });
  });
}

/// Completes the copies of the active lanes, but for the `spared` newest committed groups.
void completeCopies(Warp &warp, uint32_t spared) {
  PerLane<uint64_t> offsets{};
  std::erase_if(warp.pendingCopies, [&](const PendingCopy &copy) {
    if (!(warp.active >> copy.lane & 1) || warp.committedGroups[copy.lane] - copy.group <= spared)
      return false;
    offsets[copy.lane] = copy.destination;
    auto to = resolve(warp, {Space::Shared, Intent::Store, copy.size, 1u << copy.lane}, offsets);
    std::memcpy(to[copy.lane], copy.bytes.data(), copy.size);
    return true;
  });
}

OperationPtr decodeAsynchronousCopy(Decoder &decoder) {
  enum Step { Commit, WaitForGroups, WaitForAll };
  decoder.require(decoder.take("async"));
  std::optional<int> step = decoder.takeOneOf({"commit_group", "wait_group", "wait_all"});
  if (!step)
    return decodeStartCopy(decoder);
  uint32_t spared = step == WaitForGroups ? decoder.integer(0) : 0;
  return operation([=](Warp &warp) {
    if (step != WaitForGroups)
      forEachLane(warp.active, [&](int lane) { ++warp.committedGroups[lane]; });
    if (step != Commit)
      completeCopies(warp, spared);
  });
}

OperationPtr decodeFence(Decoder &decoder) {
  decoder.takeOneOf({"sc", "acq_rel"});
  decoder.requireOneOf({"cta", "gl", "gpu", "sys"});
  return operation([](Warp &) {});
}

} // namespace

OperationPtr decodeTransfer(Decoder &decoder) {
  std::string_view name = decoder.opcode;
  if (name == "ld" || name == "ldu")
    return decodeLoad(decoder);
  if (name == "st")
    return decodeStore(decoder);
  if (name == "atom" || name == "red")
    return decodeAtomic(decoder);
  if (name == "cp")
    return decodeAsynchronousCopy(decoder);
  if (name == "membar" || name == "fence")
    return decodeFence(decoder);
  return nullptr;
}

} // namespace standin
