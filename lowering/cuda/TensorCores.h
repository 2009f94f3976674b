// The part of a block's product that one warp sums with `mma.sync`.
#pragma once

#include "lowering/cuda/Staging.h"
#include "lowering/cuda/ThreadTile.h"

namespace ingot::cuda {

/// Rounds a float32 vector to f16 or bf16, or to tf32 in the bits of `i32`.
mlir::Value roundForTensorCores(Kernel &k, mlir::Value vector, mlir::Type operands);

class WarpTile {
public:
  /// `operands` is f16, bf16 or tf32. The sums are float32.
  WarpTile(Kernel &k, BlockTile tile, mlir::Type operands);

  /// How deep a staged tile is: two instructions' worth.
  [[nodiscard]] int64_t stagedDepth() const { return 2 * depth; }
  Emitter::Values multiply(StagedOperand &left, StagedOperand &right, const Extent &slot,
                           mlir::ValueRange before);

  SumPlaces places;

private:
  /// The registers for a piece of an operand that is 16 along its side and one instruction deep, as
  /// its quarters: `[first 8, last 8][first half of the depth, second half]`.
  using Quarters = std::array<std::array<mlir::Value, 2>, 2>;
  Quarters load(StagedOperand &operand, const Buffer &tile, const Extent &side, int64_t start);
  void accumulate(const Quarters &left, mlir::ValueRange right, mlir::Value &upper,
                  mlir::Value &lower);

  Kernel &k;
  mlir::Type operands;
  int64_t depth;
  Extent lane;
  Extent firstRow;
  Extent firstColumn;
};

} // namespace ingot::cuda
