// What the files of the pass ingot-prepare-for-cpu share.
#pragma once

#include "dialects/GraphBuilder.h"
#include "lowering/Tuning.h"

namespace ingot {

/// Pads one axis with zeros at its end.
mlir::Value extendAxis(GraphBuilder &g, mlir::Value input, int64_t axis, const Extent &amount);
/// Reshapes the `count` axes from `axis` on to `extents`.
mlir::Value regroupAxes(GraphBuilder &g, mlir::Value input, int64_t axis, int64_t count,
                        llvm::ArrayRef<Extent> extents);
mlir::Value packIntoPanels(GraphBuilder &g, mlir::Value rhs);
/// `[batch..., rows..., depth...]` times `[batch..., K, N]`.
mlir::Value multiplyPacked(GraphBuilder &g, mlir::Value lhs, mlir::Value rhs,
                           int64_t depthRank = 1);

mlir::Value prepareDenseConv(GraphBuilder &g, ConvOp op, const Tuning &tuning, bool allowsWinograd);
/// Returns the result, and the plain convolution in it.
std::pair<mlir::Value, mlir::Operation *> prepareConvTranspose(GraphBuilder &g, ConvTransposeOp op);

} // namespace ingot
