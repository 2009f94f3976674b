// Geometry of the boxes that detectors work with. A box is x1, y1, x2, y2 on a tensor's last axis.
#pragma once

#include "compiler/import/RuntimeSizes.h"

namespace ingot {

/// A constant of floats with `columns` on its last axis: a vector, or else a matrix.
mlir::Value realTable(IdiomBuilder &b, llvm::ArrayRef<double> values, int64_t columns,
                      mlir::Type element);

/// `count` of the numbers on the last axis, from `first` on.
mlir::Value fields(IdiomBuilder &b, mlir::Value x, int64_t first, int64_t count = 2);
/// Broadcasts the two together and joins them on the last axis.
mlir::Value joinFields(IdiomBuilder &b, mlir::Value first, mlir::Value second);

/// The column and the row of each cell of a grid, as `[rows, columns, 1, 2]`.
mlir::Value gridCells(IdiomBuilder &b, const Extent &rows, const Extent &columns,
                      mlir::Type element);

// `margin` is 1 where x2 and y2 are the last pixels inside a box, and 0 where they are its edge.

/// Width and height.
mlir::Value sidesOf(IdiomBuilder &b, mlir::Value boxes, double margin = 0);
/// Width times height, keeping the last axis. It is 0 for a box that is inside out.
mlir::Value areaOf(IdiomBuilder &b, mlir::Value boxes, double margin = 0);
mlir::Value boxAround(IdiomBuilder &b, mlir::Value centres, mlir::Value sides, double margin = 0);

/// Moves each anchor's centre by its first two `deltas` times its sides, and multiplies those by
/// the exponential of the other two, which count as `mostGrowth` at most.
mlir::Value decodeBoxes(IdiomBuilder &b, mlir::Value anchors, mlir::Value deltas, double margin = 0,
                        std::optional<double> mostGrowth = {});

/// Fast R-CNN's pooling: the largest element in each of the `bins` (rows, columns) of each region,
/// or 0 for an empty bin. The operands are those of `roiAlign`.
mlir::Value roiPool(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value images, mlir::Value regions,
                    mlir::Value owners, std::array<int64_t, 2> bins, double scale);

} // namespace ingot
