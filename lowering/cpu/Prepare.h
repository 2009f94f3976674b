// What the files of the pass ingot-prepare-for-cpu share.
#pragma once

#include "lowering/PrepareAnchors.h"
#include "lowering/Tuning.h"

namespace ingot {

mlir::Value packIntoPanels(GraphBuilder &g, mlir::Value rhs);
/// `[batch..., rows..., depth...]` times `[batch..., K, N]`.
mlir::Value multiplyPacked(GraphBuilder &g, mlir::Value lhs, mlir::Value rhs,
                           int64_t depthRank = 1);

mlir::Value prepareDenseConv(GraphBuilder &g, ConvOp op, const Tuning &tuning, bool allowsWinograd);
} // namespace ingot
