// The register tile: a block of a matrix product whose sums stay in vector registers. Matmul,
// convolution, Winograd and attention all multiply with it.
#pragma once

#include "lowering/cpu/Kernel.h"

namespace ingot::cpu {

struct TileShape {
  int64_t rows = 1;
  int64_t vectors = 1;
};

/// The shape that multiplies `rows` by `columns` soonest with the target's registers.
TileShape chooseTile(const Kernel &k, mlir::Type element, const Extent &rows,
                     const Extent &columns);

/// One loop of a sum over the left side.
struct DepthAxis {
  Extent extent;
  Extent stride;
};

/// Memory to ask for while the sum runs, a little in every step.
struct Prefetch {
  mlir::Value start;
  /// How far to move on for each element of the depth, and a bound on that.
  Extent bytesPerElement;
  int64_t mostPerElement = 0;
};

struct TileOperands {
  /// Where each row of the left side starts.
  llvm::SmallVector<Buffer> rows;
  /// Where each vector of columns starts in its panel.
  llvm::SmallVector<Buffer> columns;
  /// Outermost first. The panels run through them in row-major order.
  llvm::SmallVector<DepthAxis> depth;
  Prefetch prefetch;
  /// Whether the panels come from memory and serve this tile alone, which then reads ahead in each.
  bool streamsPanels = false;
};

/// Where `column`, the first of a vector, starts in panels of the given depth.
Extent panelOffset(const Extent &column, const Extent &depth);

/// The sums, row by row.
Emitter::Values emitTile(Kernel &k, const TileOperands &operands);

/// Writes the sums of a tile with `vectors` in a row to rows `stride` apart.
void storeTile(Kernel &k, mlir::ValueRange sums, int64_t vectors, const Buffer &destination,
               const Extent &stride);

} // namespace ingot::cpu
