// Reads images, `[N, C, spatial...]`, at coordinates that other tensors hold.
#pragma once

#include "compiler/import/Interpolation.h"
#include "compiler/import/RuntimeSizes.h"

namespace ingot {

/// What lies outside an image.
enum class Surround : uint8_t {
  Zeros,
  Border,
  Reflection,
  /// Element `i` reaches from `i` to `i + 1`. Outside them all is 0, with no blending towards it.
  ZerosBeyondCells,
};

struct GridSampling {
  Interpolation mode = Interpolation::Linear;
  Surround surround = Surround::Zeros;
  /// Whether -1 and 1 are the outer elements' centres, and not their edges.
  bool alignsCorners = false;
  /// Rounds a coordinate on an axis for `Interpolation::Nearest`. By default halves go to even.
  llvm::function_ref<mlir::Value(mlir::Value place, const Extent &extent)> round;
};

/// `grid` is `[N, positions..., coordinates]`, from -1 to 1 and the last axis's first.
mlir::Value gridSample(IdiomBuilder &b, mlir::Value images, mlir::Value grid,
                       const GridSampling &method);

/// The grid of `[N, sizes...]` points that the matrices `[N, rank, rank + 1]` map.
mlir::Value affineGrid(IdiomBuilder &b, mlir::Value matrices, llvm::ArrayRef<Extent> sizes,
                       bool alignsCorners);

struct RegionPooling {
  /// Rows and columns of the result.
  std::array<int64_t, 2> bins;
  /// On each axis of a bin; with 0, about one for each element that it covers.
  int64_t samples = 0;
  double scale = 1;
  /// Whether an element's centre is at 1/2. If not, a region is at least one element large.
  bool halfPixel = true;
  /// The largest weighted element of any sample, instead of the samples' mean.
  bool takesMax = false;
};

/// `regions` is `[R, 4]` as x1, y1, x2, y2, and `owners` says which image each lies in.
mlir::Value roiAlign(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value images, mlir::Value regions,
                     mlir::Value owners, const RegionPooling &method);

/// A convolution with `[O, C / groups, taps...]` whose taps are moved by `offsets`, which is
/// `[N, offsetGroups * taps * rank, positions...]`, and weighted by `mask` unless that is null.
mlir::Value deformableConv(IdiomBuilder &b, mlir::Value images, mlir::Value filter,
                           mlir::Value offsets, mlir::Value mask, const Window &window,
                           int64_t groups, int64_t offsetGroups,
                           Surround surround = Surround::Zeros);

} // namespace ingot
