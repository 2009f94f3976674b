// Writes tensor ops as the formula for one element.
#pragma once

#include "lowering/FusionPlan.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "llvm/ADT/SetVector.h"

namespace ingot {

/// What the maps of one group share.
struct GroupContents {
  std::unique_ptr<mlir::Block> body = std::make_unique<mlir::Block>();
  /// The tensors that the body's arguments stand for.
  llvm::SetVector<mlir::Value> inputs;
  llvm::SetVector<mlir::Location> sources;
};

/// Adds one `ingot.map` to a group.
class MapBuilder {
public:
  /// `source` is the anchor's result, for an epilogue.
  MapBuilder(GroupContents &group, const FusionPlan &plan, mlir::Location loc,
             mlir::RankedTensorType type, mlir::Value source = {});

  /// An element of `tensor`: computed here if the plan inlines it, and loaded if not. Where `guard`
  /// is false the indices may be out of range, and the value is unspecified.
  mlir::Value read(mlir::Value tensor, llvm::ArrayRef<Extent> indices, mlir::Value guard = {});
  /// An element of `op`'s result, computed here.
  mlir::Value compute(mlir::Operation *op, llvm::ArrayRef<Extent> indices, mlir::Value guard = {});
  /// An element that is loaded from behind `views` views.
  mlir::Value loadThrough(mlir::Value tensor, unsigned views, Shape indices);
  /// Runs the epilogue on the anchor's element.
  mlir::Value apply(const Epilogue &epilogue);

  mlir::Value finish(mlir::Value element);

private:
  mlir::Value load(mlir::Value tensor, const Extent &offset, mlir::Value shift, mlir::Value guard);
  mlir::Value index(const Extent &value);
  mlir::Value both(mlir::Value guard, mlir::Value condition);
  mlir::Value readBroadcast(mlir::Value tensor, mlir::Operation *user,
                            llvm::ArrayRef<Extent> indices, mlir::Value guard);
  mlir::Value computePad(PadOp pad, llvm::ArrayRef<Extent> indices, mlir::Value guard);
  mlir::Value computeGather(GatherOp gather, llvm::ArrayRef<Extent> indices, mlir::Value guard);
  mlir::Value computeExtents(ExtentsOp extents, llvm::ArrayRef<Extent> indices);

  struct Element {
    Shape indices;
    mlir::Value guard;
    mlir::Value value;
  };

  GroupContents &group;
  const FusionPlan &plan;
  mlir::ImplicitLocOpBuilder b;
  MapOp map;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Element, 1>> known;
  /// The values of an epilogue, which exist only at the anchor's element.
  llvm::DenseMap<mlir::Value, mlir::Value> carried;
};

/// `extent` as the IR holds it: its indices have no limits, since a map's shape gives those.
Extent withoutLimits(const Extent &extent);

} // namespace ingot
