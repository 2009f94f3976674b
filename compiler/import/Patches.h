// Ops that need to know where the taps of a window fall.
#pragma once

#include "compiler/import/Idioms.h"

namespace ingot {

/// For each of `maxima`, the max pooling of `[N, spatial..., C]`, the row-major spatial offset of
/// the first element in its window that has that value. It is -1 for a window of padding alone.
mlir::Value offsetsOfMaxima(IdiomBuilder &b, mlir::Value x, mlir::Value maxima,
                            const Window &window);

/// Zeros in `shape`, but for each of `values` at its row-major offset.
mlir::Value placeAtOffsets(IdiomBuilder &b, mlir::Value values, mlir::Value offsets,
                           llvm::ArrayRef<Extent> shape);

/// How patches cover an image, for each spatial axis.
struct Patches {
  Shape image;
  Shape taps;
  Axes strides;
  Axes dilations;
  Shape low;
  Shape high;
};

/// Adds up `[N, C * taps, patches]` where they overlap, as `[N, C, image...]`.
mlir::Value sumPatches(IdiomBuilder &b, mlir::Value columns, const Patches &patches);

} // namespace ingot
