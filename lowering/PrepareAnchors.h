// Simpler spellings of anchors, which every target's preparation starts from.
#pragma once

#include "dialects/GraphBuilder.h"

#include "mlir/IR/PatternMatch.h"

namespace ingot {

/// The anchors under `root` that are in no group yet, in program order.
llvm::SmallVector<mlir::Operation *> looseAnchorsIn(mlir::Operation *root);
/// `value` has the elements of `anchor`, in any shape. `g` builds with `rewriter`.
void replaceAnchor(mlir::RewriterBase &rewriter, GraphBuilder &g, mlir::Operation *anchor,
                   mlir::Value value);
/// Makes `anchor` sum in f32 if it has 16-bit floats, and plain if it is a transposed convolution.
/// Returns the anchor that is left, before which `rewriter` then inserts.
mlir::Operation *simplifyAnchor(mlir::RewriterBase &rewriter, GraphBuilder &g,
                                mlir::Operation *anchor);

/// Pads one axis at its end, with zeros unless given a `fill`.
mlir::Value extendAxis(GraphBuilder &g, mlir::Value input, int64_t axis, const Extent &amount,
                       mlir::Value fill = {});
/// Reshapes the `count` axes from `axis` on to `extents`.
mlir::Value regroupAxes(GraphBuilder &g, mlir::Value input, int64_t axis, int64_t count,
                        llvm::ArrayRef<Extent> extents);
/// A product's right side without the last batch axes that it does not vary over. On the left those
/// are more rows.
mlir::Value dropSharedBatch(GraphBuilder &g, mlir::Value rhs);

/// Whether each group has one input channel.
bool isDepthwise(ConvOp op);
/// Repeating each channel makes a convolution with several filters for each plainly depthwise.
mlir::Value prepareDepthwise(GraphBuilder &g, ConvOp op);
/// `input` as `[N, positions..., taps..., C]`, padded with zeros unless given a `fill`.
mlir::Value windowsOf(GraphBuilder &g, mlir::Value input, const Window &window,
                      mlir::Value fill = {});

} // namespace ingot
