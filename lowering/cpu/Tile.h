// The register tile: a block of a matrix product whose sums stay in vector registers. Matmul,
// convolution, Winograd and attention all multiply with it.
#pragma once

#include "lowering/cpu/Kernel.h"

#include <functional>

namespace ingot::cpu {

struct TileShape {
  int64_t rows = 1;
  int64_t vectors = 1;
};

/// One step of a tile's sum. By default it multiplies one element of the depth, in the operands'
/// own type.
struct TileStep {
  /// Adds the products of the elements at `rows` and `columns` to `sums`, which go row by row.
  using Emit =
      std::function<void(Kernel &, llvm::ArrayRef<Buffer> rows, llvm::ArrayRef<Buffer> columns,
                         llvm::MutableArrayRef<mlir::Value> sums)>;
  Emit emit;
  /// The type of the sums.
  mlir::Type sum;
  /// How many neighbouring elements of each row it takes.
  int64_t depth = 1;
  /// How many of a panel's elements it takes for each column.
  int64_t weights = 1;
  /// Vector registers that it needs beside the sums, one for each column, and one broadcast.
  int64_t spareRegisters = 0;
  /// How many of a panel's elements lie between neighbouring columns.
  int64_t columnStride = 1;
  /// How many steps make a round of the loop, or 0 to leave that to the tile.
  int64_t unroll = 0;
};

/// The shape that multiplies `rows` by `columns` soonest with the target's registers.
TileShape chooseTile(const Kernel &k, mlir::Type element, const Extent &rows, const Extent &columns,
                     int64_t spareRegisters = 0);

/// One loop of a sum over the left side.
struct DepthAxis {
  Extent extent;
  Extent stride;
};

/// Memory to ask for while the sum runs, a little in every step.
struct Prefetch {
  mlir::Value start;
  /// How far to move on for each step of the sum, and a bound on that.
  Extent bytesPerStep;
  int64_t mostPerStep = 0;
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
  /// Its depth divides the innermost axis, whose stride is then 1.
  TileStep step;
  /// What the sums start from, if not from zero.
  Emitter::Values initial;
  /// A second stretch of memory to ask for.
  Prefetch nextRows;
};

constexpr llvm::StringLiteral pairedAttribute = "paired";

/// Whether `op` has the rescaled panels of PairedProduct.h, which no other step may multiply.
bool isPaired(PackedMatMulOp op);

/// The loops over the depth of `op`. Neighbouring axes that are contiguous, as a row of taps and
/// the channels are, become one.
llvm::SmallVector<DepthAxis> depthAxesOf(Kernel &k, PackedMatMulOp op);

/// Hides how `pointer` was computed. LLVM's strength reduction would otherwise do that again in
/// every step of the sum.
mlir::Value pinned(Kernel &k, mlir::Value pointer);

/// Leaves no vector in a register. Around a tile, this keeps LLVM from holding an epilogue's
/// constants there and spilling the sums instead.
void vacateRegisters(Kernel &k);

/// `a * b + sum`, left in the register of `sum`.
mlir::Value accumulate(Kernel &k, mlir::Value a, mlir::Value b, mlir::Value sum);

/// Where `column`, the first of a vector, starts in panels of the given depth.
Extent panelOffset(const Extent &column, const Extent &depth);

/// The sums, row by row.
Emitter::Values emitTile(Kernel &k, const TileOperands &operands);

/// Writes the sums of a tile with `vectors` in a row to rows `stride` apart.
void storeTile(Kernel &k, mlir::ValueRange sums, int64_t vectors, const Buffer &destination,
               const Extent &stride);

} // namespace ingot::cpu
