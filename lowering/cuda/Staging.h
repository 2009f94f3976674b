// Brings the tiles of a product's operands into shared memory, one step ahead of their use.
#pragma once

#include "lowering/cuda/Kernel.h"

namespace ingot::cuda {

/// One operand as a matrix. Its side is the axis that the result keeps, and its depth the one that
/// is summed over.
struct Matrix {
  mlir::Value map;
  /// The indices of the axes before the last two.
  Shape batch;
  /// Whether the depth is the last axis, as in a left operand.
  bool isDepthLast = false;
};

struct TileFormat {
  int64_t side = 0;
  int64_t depth = 0;
  /// What the elements are stored as. A float32 operand is rounded to it.
  mlir::Type element;
  /// Whether neighbours along the side must be neighbours in shared memory. Otherwise the tile
  /// keeps the order that it has in global memory.
  bool needsDepthMajor = false;
};

class StagedOperand {
public:
  /// The tiles begin at `origin` along the side, a multiple of their size.
  StagedOperand(Kernel &k, Matrix operand, const Extent &origin, TileFormat format);

  /// This thread's share of the tile for `step`. Past the depth's end it is zeros.
  Emitter::Values fetch(const Extent &step);
  void store(mlir::ValueRange share, const Extent &slot);
  /// The types of what `fetch` gives.
  [[nodiscard]] llvm::SmallVector<mlir::Type> shareTypes() const;

  /// One of the two places that the tiles take turns in.
  Buffer tile(const Extent &slot);
  [[nodiscard]] Extent offsetOf(const Extent &side, const Extent &depth) const {
    return isDepthMajor ? depth * pitch + side : side * pitch + depth;
  }

  bool isDepthMajor = false;
  int64_t pitch = 0;

private:
  /// Where in the tile a thread's vector begins, along the side and the depth, in vectors along the
  /// axis that it lies on.
  [[nodiscard]] std::pair<Extent, Extent> placeOf(int64_t vector) const;
  [[nodiscard]] int64_t vectorCount() const {
    return format.side * format.depth / width / k.threads;
  }

  Kernel &k;
  Matrix matrix;
  Extent origin;
  TileFormat format;
  size_t sideAxis = 0;
  size_t depthAxis = 0;
  bool readsAlongDepth = false;
  int64_t width = 1;
  Buffer slots;
};

using MultiplyTiles =
    llvm::function_ref<Emitter::Values(const Extent &slot, const Extent &step, mlir::ValueRange)>;

/// Runs `multiply` on `count` tiles of each operand, from the tile `first` on. The next tiles are
/// on their way to registers meanwhile. It begins and ends with a barrier.
Emitter::Values pipeline(Kernel &k, llvm::ArrayRef<StagedOperand *> operands, const Extent &first,
                         const Extent &count, mlir::ValueRange sums, MultiplyTiles multiply);

} // namespace ingot::cuda
