// The parts of image layers that every source format has.
#pragma once

#include "compiler/import/Idioms.h"

namespace ingot {

mlir::Value channelsLast(IdiomBuilder &b, mlir::Value x);
mlir::Value channelsFirst(IdiomBuilder &b, mlir::Value x);

/// The dialect's filter for a transposed convolution, from `[taps..., outputs / groups, inputs]`.
mlir::Value withGroupedOutputs(IdiomBuilder &b, mlir::Value filter, int64_t groups);

/// The mean of each `window` of `x`, whose channels are last. `window` may have more padding at the
/// high ends than was `declared`, and that never counts. Half precision comes back as float32.
mlir::Value averageWindows(IdiomBuilder &b, mlir::Value x, const Window &declared, Window window,
                           bool countsPadding);

/// Local response normalisation, over `size` neighbours on axis 1.
mlir::Value normaliseLocally(IdiomBuilder &b, mlir::Value x, int64_t size, double alpha,
                             double beta, double bias);

/// Pads one axis with its own elements. `mode` is `edge`, `wrap` or `reflect`.
mlir::Value padFromInput(IdiomBuilder &b, mlir::Value x, int64_t axis, const Extent &low,
                         const Extent &high, llvm::StringRef mode);

} // namespace ingot
