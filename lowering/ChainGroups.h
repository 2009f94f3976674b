// Joins a depthwise convolution or a pool with the products around it, so that the wide tensors
// between them never leave the cache.
#pragma once

#include "dialects/Ops.h"
#include "lowering/Tuning.h"

namespace ingot {

/// On a chained group: a task takes all pixels of a block of channels, and not all channels of a
/// band of rows.
constexpr llvm::StringLiteral byChannelsAttribute = "by_channels";

/// The anchors of a chained group. One of the products may be missing.
struct Chain {
  PackedMatMulOp before;
  mlir::Operation *window = nullptr;
  /// Its left side is the window's result, a row for each pixel.
  PackedMatMulOp after;

  /// Nothing if the group has fewer than two anchors.
  static std::optional<Chain> of(GroupOp group);
};

/// The window of a depthwise convolution or a pool, and nothing for any other op.
std::optional<Window> channelwiseWindowOf(mlir::Operation *op);

/// Chains the groups of `block` where the typical sizes make that worthwhile.
void chainGroups(mlir::Block &block, const Tuning &tuning);

} // namespace ingot
