// Turns the addresses of a warp's request into host pointers, checking and counting on the way.
#pragma once

#include "test/driver/machine/Warp.h"

namespace standin {

enum class Space { Generic, Global, Constant, Shared, Local, Parameter };
enum class Intent { Load, Store, Atomic };

/// Where a space appears among generic addresses.
constexpr uint64_t windowOf(Space space) {
  return space >= Space::Shared ? static_cast<uint64_t>(space) << 56 : 0;
}

/// Between two barriers the warps of a block run one after another, so a race shows as a conflict
/// between the running warp and those before it.
enum SharedUse : uint8_t {
  ReadNow = 1,
  WrittenNow = 2,
  ReadEarlier = ReadNow << 2,
  WrittenEarlier = WrittenNow << 2,
  OutsideVariables = 16,
};

struct Address {
  Register base;
  int64_t offset = 0;

  PerLane<uint64_t> evaluate(const Warp &warp) const;
};

struct Request {
  Space space;
  Intent intent;
  /// A power of two, and the alignment that each lane's address needs.
  uint32_t size;
  Lanes lanes;
  /// For a store, `size` bytes for each lane. Warps that store the same bytes do not race.
  const uint8_t *stored = nullptr;
  /// For a load that stops short of `size`, the bytes that each lane reads.
  const PerLane<uint32_t> *lengths = nullptr;
};

/// Only the entries of the request's lanes are set.
PerLane<uint8_t *> resolve(Warp &warp, const Request &request, const PerLane<uint64_t> &addresses);

} // namespace standin
