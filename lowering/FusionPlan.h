// Decides which values are stored, and which are computed inside the kernels that use them.
#pragma once

#include "dialects/ParameterAnalysis.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace ingot {

/// The ops that an anchor's result passes through before it is stored.
struct Epilogue {
  mlir::Operation *anchor = nullptr;
  /// In program order. Only the last one's result is used elsewhere.
  llvm::SmallVector<mlir::Operation *> ops;
  /// Where the anchor's element `(i0, i1, ...)` has moved to in each of their results.
  llvm::DenseMap<mlir::Value, Shape> places;

  [[nodiscard]] mlir::Operation *last() const { return ops.empty() ? anchor : ops.back(); }
  /// Whether neighbours in the anchor's vectors stay neighbours when stored at `offset`.
  [[nodiscard]] bool keepsVectors(const Extent &offset) const;
};

class FusionPlan {
public:
  /// Plans the ops of `block` itself, not those nested in them.
  explicit FusionPlan(mlir::Block &block);

  /// The epilogue that ends in `op`, if any does.
  [[nodiscard]] const Epilogue *epilogueEndingIn(mlir::Operation *op) const;
  /// Whether `op` is in no epilogue, and its result is stored.
  [[nodiscard]] bool isStored(mlir::Operation *op) const { return stored.contains(op); }
  /// Whether `op` is computed wherever its result is read.
  [[nodiscard]] bool isInlined(mlir::Operation *op) const { return inlined.contains(op); }
  /// How many of the views that lead to a product's left side it reads through.
  [[nodiscard]] unsigned viewsReadBy(PackedMatMulOp product) const {
    return viewCounts.lookup(product);
  }

private:
  /// How the kernels that compute an inlined op get to it.
  struct Access {
    /// Accesses with one path read at the same indices. Null stands for several paths.
    const void *path = nullptr;
    /// Whether an element is read more than once.
    bool repeats = false;
    unsigned depth = 0;
    /// Whether all paths end in a `matmul`, whose tiles pass through a GPU's shared memory.
    bool isStaged = false;
    /// The reshapes on the way that divide indices.
    unsigned divisions = 0;
  };

  void growEpilogue(mlir::Operation *anchor);
  void planProductInput(PackedMatMulOp product);
  void place(mlir::Operation *op);
  /// Nothing if this use needs the value in memory.
  std::optional<Access> accessThrough(mlir::OpOperand &use) const;
  /// Whether `op` costs little beside the many products that a staged element takes part in.
  bool isCheapToStage(mlir::Operation *op);
  [[nodiscard]] bool readsNothing(mlir::OpOperand &use) const;

  mlir::Block &block;
  ParameterAnalysis parameters;
  llvm::DenseMap<mlir::Operation *, Epilogue> epilogues;
  /// The last op of the epilogue that each op is in.
  llvm::DenseMap<mlir::Operation *, mlir::Operation *> claimed;
  llvm::DenseSet<mlir::Operation *> stored;
  llvm::DenseMap<mlir::Operation *, Access> inlined;
  llvm::DenseMap<mlir::Operation *, unsigned> viewCounts;
};

} // namespace ingot
