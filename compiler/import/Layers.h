// The parts of image layers that every source format has.
#pragma once

#include "compiler/import/Idioms.h"

namespace ingot {

mlir::Value channelsLast(IdiomBuilder &b, mlir::Value x);
mlir::Value channelsFirst(IdiomBuilder &b, mlir::Value x);

/// A filter `[A, B, taps...]` as `[taps..., B, A]`.
mlir::Value withTapsFirst(IdiomBuilder &b, mlir::Value filter);
/// The dialect's filter for a transposed convolution, from `[taps..., outputs / groups, inputs]`.
mlir::Value withGroupedOutputs(IdiomBuilder &b, mlir::Value filter, int64_t groups);

/// The mean of each `window` of `x`, whose channels are last. `window` may have more padding at the
/// high ends than was `declared`, and that never counts. Half precision comes back as float32.
mlir::Value averageWindows(IdiomBuilder &b, mlir::Value x, const Window &declared, Window window,
                           bool countsPadding);

/// What each of `cells` holds of `[N, spatial..., C]`, as `[N, cells, taps, cells, taps..., C]`. On
/// an axis, cell i reaches from floor(i * extent / cells) to ceil((i + 1) * extent / cells). A cell
/// with fewer elements than taps repeats its last.
mlir::Value elementsOfCells(IdiomBuilder &b, mlir::Value x, llvm::ArrayRef<Extent> cells);
/// Adaptive pooling: the `Mean`, `Min` or `Max` of each such cell.
mlir::Value poolCells(IdiomBuilder &b, ReduceKind kind, mlir::Value x,
                      llvm::ArrayRef<Extent> cells);

struct Moments {
  mlir::Value mean;
  /// The input less its mean.
  mlir::Value centred;
  mlir::Value variance;
};

/// Keeps `axes` with extent 1.
Moments momentsOver(IdiomBuilder &b, mlir::Value x, llvm::ArrayRef<int64_t> axes);
/// `[N, C, ...]` as `[N, groups, the rest]`.
mlir::Value inGroups(IdiomBuilder &b, mlir::Value x, const Extent &groups);
/// Zero mean and unit variance in each of those groups.
mlir::Value normaliseGroups(IdiomBuilder &b, mlir::Value x, const Extent &groups, double epsilon);

/// `indices` as `i64`, with each negative one moved past `extent`, so that reading there fails.
mlir::Value withoutWrapping(IdiomBuilder &b, mlir::Value indices, const Extent &extent);
/// The rows of `table` that `ids` name. A negative id fails the call, as a too large one does.
mlir::Value embeddingRows(IdiomBuilder &b, mlir::Value table, mlir::Value ids);

/// Local response normalisation, over `size` neighbours on axis 1.
mlir::Value normaliseLocally(IdiomBuilder &b, mlir::Value x, int64_t size, double alpha,
                             double beta, double bias);

/// Pads one axis with its own elements. `mode` is `edge`, `wrap` or `reflect`.
mlir::Value padFromInput(IdiomBuilder &b, mlir::Value x, int64_t axis, const Extent &low,
                         const Extent &high, llvm::StringRef mode);

} // namespace ingot
