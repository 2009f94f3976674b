// The transforms around Winograd's products, for one tile at a time.
#pragma once

#include "lowering/cpu/Kernel.h"
#include "lowering/cpu/WinogradPlan.h"

namespace ingot::cpu {

/// `matrix` times a column of vectors, with the terms that opposite points share computed once.
Emitter::Values applyMatrix(Kernel &k, Matrix matrix, Emitter::Values values);

class WinogradTransforms {
public:
  /// Where the vector of a plane starts, for the first channel that is given.
  using Place = llvm::function_ref<Buffer(int64_t plane, const Extent &channel)>;

  /// An output transform takes up to `mostOutputs` channels, a whole number of vectors.
  WinogradTransforms(Kernel &k, WinogradConvOp op, int64_t mostOutputs);

  void transformInput(const Extent &tile, Place planes);
  /// Takes `count` channels to the result's from `first` on, through the epilogue.
  void transformOutput(const Extent &tile, const Extent &first, int64_t count, Place planes);

private:
  /// The inputs of a tile, in memory.
  struct Patch {
    Buffer start;
    Extent rowStride;
    Extent columnStride;
  };

  /// The image, row and column of a tile's first output.
  Shape originOf(const Extent &tile);
  Patch patchAt(const Extent &image, const Extent &top, const Extent &left);
  void gatherPatch(const Extent &image, const Extent &top, const Extent &left);
  /// `down * load * across^T`
  void transform(const Matrix &down, const Matrix &across,
                 llvm::function_ref<mlir::Value(int64_t, int64_t)> load,
                 llvm::function_ref<void(int64_t, int64_t, mlir::Value)> store);

  Kernel &k;
  WinogradConvOp op;
  WinogradPlan plan;
  WinogradMatrices vertical;
  WinogradMatrices horizontal;
  Shape input;
  Shape result;
  mlir::Type operand;
  mlir::Type sum;
  int64_t mostOutputs;
  Buffer gathered;
  Buffer outputs;
};

} // namespace ingot::cpu
