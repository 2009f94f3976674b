// Winograd's inner product of 1968, for cores that add in other pipes than they multiply in.
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms belong to a row and to a column alone, so a pair of the depth costs the tile
// two additions and one multiply-add. A third element is multiplied plainly, which gives both kinds
// of pipe equal work: three products in the time of two.
//
// Adding a to b is accurate only if they are of like size. So each row of the weights is divided by
// a power of two near its mean size, which the left side is multiplied by, and then the columns of
// the weights and the rows of the left side are scaled to about 1. No row touches another.
//
// Where the form would still be wrong, the term of the row or column is NaN, and its tiles multiply
// plainly: for infinities, and for sparse columns, whose results may be far below the rest of a
// row.
#pragma once

#include "lowering/cpu/Tile.h"

namespace ingot::cpu {

/// Pairs the products that gain from it. Their panels `[batch..., P, K, 16]` become the scaled
/// ones. Further panels follow those, and hold K factors for the left side, then a term for each of
/// the 16 P columns, then a scale for each.
void pairProducts(mlir::ModuleOp module);

/// A block of scaled rows in the thread's scratch, and their products with paired panels.
class PairedProduct {
public:
  /// How many elements of the depth one step of the tile takes.
  static constexpr int64_t stepDepth = 3;

  PairedProduct(Kernel &k, int64_t mostRows, int64_t depth, int64_t columns);

  static TileShape chooseTile(const Kernel &k, const Extent &rows);

  /// Fills `row` of the block from `source`, for the matrix whose first panel is `panels`.
  /// Meanwhile it asks for the row at `next`.
  void packRow(const Buffer &panels, const Extent &row, const Buffer &source,
               llvm::ArrayRef<DepthAxis> axes, const std::optional<Buffer> &next = {});

  /// Writes the scaled sums of the tile at `row` and `column` to rows `stride` apart. A step of
  /// `prefetch` is one element of the depth.
  void multiply(const Buffer &panels, const Extent &row, const Extent &column, TileShape tile,
                Prefetch prefetch, const Buffer &sums, const Extent &stride);

  /// The products that a vector of scaled sums stands for.
  mlir::Value unscale(const Buffer &panels, const Extent &row, const Extent &column,
                      mlir::Value sums);

private:
  [[nodiscard]] int64_t factorsOffset() const { return depth * columns; }
  [[nodiscard]] int64_t termsOffset() const { return factorsOffset() + depth; }
  [[nodiscard]] int64_t scalesOffset() const { return termsOffset() + columns; }
  void balance(const Extent &row);

  Kernel &k;
  int64_t lanes;
  int64_t depth;
  /// With those that fill the last panel.
  int64_t columns;
  int64_t rowStride;
  Buffer rows;
  Buffer rowTerms;
  Buffer rowScales;
};

} // namespace ingot::cpu
