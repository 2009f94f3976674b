// The state that instructions work on.
#pragma once

#include "test/driver/machine/DeviceMemory.h"

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace standin {

constexpr int warpSize = 32;

/// A set of lanes, one bit each.
using Lanes = uint32_t;
constexpr Lanes allLanes = ~Lanes{0};

template <class T>
using PerLane = std::array<T, warpSize>;

/// One 32-bit word of every lane.
struct alignas(64) Row : PerLane<uint32_t> {};

/// A register, a literal or a special register. 64 bits take two rows, low words first. The bits
/// of a row above a narrower register's mean nothing, and a predicate is 0 or 1.
struct Register {
  uint32_t row = 0;
  int bits = 0;
};

template <class Visit>
[[gnu::always_inline]] inline void forEachLane(Lanes lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1)
    visit(std::countr_zero(lanes));
}

/// What the warps of a thread block have in common.
struct Block {
  const DeviceMemory &global;
  int device;
  const std::vector<uint8_t> &parameters;
  std::vector<uint8_t> shared;
  /// For each byte of `shared`, the `SharedUse` flags since the last barrier.
  std::vector<uint8_t> sharedUse;
};

/// A `cp.async` that its thread has not waited for.
struct PendingCopy {
  int lane;
  uint32_t group;
  uint32_t destination;
  uint32_t size;
  std::array<uint8_t, 16> bytes;
};

struct Warp {
  Block *block = nullptr;
  Row *rows = nullptr;
  /// The lanes that execute the current instruction.
  Lanes active = 0;
  /// `localBytes` for each lane.
  std::vector<uint8_t> local;
  uint32_t localBytes = 0;
  std::vector<PendingCopy> pendingCopies;
  PerLane<uint32_t> committedGroups{};

  template <class T>
  [[gnu::always_inline]] T read(Register from, int lane) const {
    if constexpr (sizeof(T) == 8)
      return std::bit_cast<T>(rows[from.row][lane] | uint64_t{rows[from.row + 1][lane]} << 32);
    else if constexpr (std::is_same_v<T, float>)
      return std::bit_cast<T>(rows[from.row][lane]);
    else
      return static_cast<T>(rows[from.row][lane]);
  }

  /// The register's bits, extended with zeros.
  uint64_t readBits(Register from, int lane) const {
    if (from.bits == 64)
      return read<uint64_t>(from, lane);
    return rows[from.row][lane] & (~0u >> (32 - from.bits));
  }

  void writeBits(Register to, int lane, uint64_t value) {
    rows[to.row][lane] = value;
    if (to.bits == 64)
      rows[to.row + 1][lane] = value >> 32;
  }

  [[gnu::always_inline]] void writeActive(uint32_t row, const Row &values) {
    Row &to = rows[row];
    Lanes lanes = active;
    if (lanes == allLanes) {
      to = values;
      return;
    }
    for (int lane = 0; lane < warpSize; ++lane) {
      uint32_t chosen = -(lanes >> lane & 1);
      to[lane] = (values[lane] & chosen) | (to[lane] & ~chosen);
    }
  }

  [[gnu::always_inline]] Lanes lanesWhere(Register predicate) const {
    Lanes lanes = 0;
    for (int lane = 0; lane < warpSize; ++lane)
      lanes |= (rows[predicate.row][lane] & 1) << lane;
    return lanes;
  }
};

} // namespace standin
