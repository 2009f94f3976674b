// Which of Winograd's algorithms a convolution uses, and their matrices.
#pragma once

#include "dialects/Ops.h"

namespace ingot {

/// Row by row.
using Matrix = llvm::SmallVector<llvm::SmallVector<double, 8>, 8>;

/// `tile` neighbouring outputs along one axis, as `output * ((filter * g) . (input * d))`.
///
/// With a stride, every stride-th tap meets every stride-th input, and each such phase is a plain
/// convolution with an algorithm and planes of its own. A tile of 1 is the direct sum.
struct WinogradAxis {
  int64_t tile = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;

  /// Beyond this many interpolation points, float32 loses too much.
  static constexpr int64_t mostPoints = 8;
  /// Beyond this many, transformed bytes do not fit in 16 bits.
  static constexpr int64_t mostExactPoints = 6;

  [[nodiscard]] int64_t points() const { return tile + llvm::divideCeil(taps, stride) - 1; }
  /// The products for one tile.
  [[nodiscard]] int64_t planes() const { return taps + ((tile - 1) * std::min(stride, taps)); }
  /// The inputs that one tile reads.
  [[nodiscard]] int64_t span() const { return taps + ((tile - 1) * stride); }
  /// What an exact plan multiplies the sums by: the common denominator of its interpolation.
  [[nodiscard]] int64_t multiple() const {
    if (tile == 1)
      return 1;
    return points() <= 4 ? 2 : 12 * (points() - 4);
  }
  /// A dilated tile's outputs are `dilation` apart, so that many tiles interleave.
  [[nodiscard]] Extent tilesFor(const Extent &outputs) const {
    return ceilDiv(outputs, tile * dilation) * dilation;
  }
  [[nodiscard]] Extent firstOutput(const Extent &number) const {
    return floorDiv(number, dilation) * (tile * dilation) + floorMod(number, dilation);
  }
};

struct WinogradMatrices {
  Matrix input;
  Matrix filter;
  Matrix output;
};

struct WinogradPlan {
  WinogradAxis rows;
  WinogradAxis columns;
  /// Whether the kernel transforms the filter as it multiplies, for a few tiles at a time. Then the
  /// weights are no larger than the model's, and are read from memory that much sooner.
  bool plainFilter = false;
  /// Whether it multiplies integers. The matrices then hold only integers, and each axis gives a
  /// multiple of its sums, modulo 2^32.
  bool exact = false;

  /// How many tiles share a transform of a plain filter, and how many channels pass at a time.
  static constexpr int64_t plainTiles = 4;
  static constexpr int64_t plainChannels = 32;

  static WinogradPlan of(WinogradConvOp op);
  [[nodiscard]] llvm::SmallVector<mlir::NamedAttribute> attributes(mlir::Builder &builder) const;

  /// A row of taps that is summed directly is contiguous, and so counts as more channels.
  [[nodiscard]] int64_t tapsInDepth() const {
    return columns.tile == 1 && columns.dilation == 1 ? columns.taps : 1;
  }
  /// The columns' algorithm, without the taps that count as channels.
  [[nodiscard]] WinogradAxis across() const { return tapsInDepth() > 1 ? WinogradAxis() : columns; }
  [[nodiscard]] int64_t planes() const { return rows.planes() * across().planes(); }
  [[nodiscard]] int64_t multiple() const { return rows.multiple() * across().multiple(); }
  [[nodiscard]] WinogradMatrices matricesOf(const WinogradAxis &axis) const;
};

} // namespace ingot
