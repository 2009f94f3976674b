// Simpler spellings of anchors, which every target's preparation starts from.
#pragma once

#include "dialects/GraphBuilder.h"

namespace ingot {

/// Pads one axis with zeros at its end.
mlir::Value extendAxis(GraphBuilder &g, mlir::Value input, int64_t axis, const Extent &amount);
/// Reshapes the `count` axes from `axis` on to `extents`.
mlir::Value regroupAxes(GraphBuilder &g, mlir::Value input, int64_t axis, int64_t count,
                        llvm::ArrayRef<Extent> extents);
/// `anchor` in f32, in which sums of 16-bit floats are kept.
mlir::Value widenNarrowFloats(GraphBuilder &g, mlir::Operation *anchor);

/// Whether each group has one input channel.
bool isDepthwise(ConvOp op);
/// Repeating each channel makes a convolution with several filters for each plainly depthwise.
mlir::Value prepareDepthwise(GraphBuilder &g, ConvOp op);
/// The padded input as `[N, positions..., taps..., C]`.
mlir::Value windowsOf(GraphBuilder &g, ConvOp op);
/// Returns the result, and the plain convolution in it.
std::pair<mlir::Value, mlir::Operation *> prepareConvTranspose(GraphBuilder &g, ConvTransposeOp op);

} // namespace ingot
