// Lays a matmul or a dense convolution out as a packed product.
#pragma once

#include "dialects/GraphBuilder.h"

namespace ingot {

/// `[batch..., K, N]` as `[batch..., ceil(N / 16), K, 16]`.
mlir::Value packIntoPanels(GraphBuilder &g, mlir::Value rhs);

/// The methods take tensors that are shaped like the anchor's operands, with any element type.
class ProductLayout {
public:
  /// A step of the tile takes `group` elements, so the innermost axis of the sum is padded to a
  /// multiple of that.
  ProductLayout(GraphBuilder &g, mlir::Operation *anchor, int64_t group);

  /// The axes of the anchor's right side that are summed over.
  static llvm::SmallVector<int64_t> depthAxesOf(mlir::Operation *anchor);

  /// `[batch..., rows..., depth...]`, padded with `fill`, or if that is null with zeros.
  mlir::Value left(mlir::Value input, mlir::Value fill = {});
  /// `[batch..., K, N]`, padded with zeros.
  mlir::Value right(mlir::Value weights);
  /// The panels of `right(weights)`, with a group of each column side by side.
  mlir::Value panels(mlir::Value weights);
  /// The product, in the anchor's shape.
  mlir::Value multiply(mlir::Value lhs, mlir::Value panels, mlir::Type sum);
  /// The sum of all of `input` that each result multiplies. It broadcasts to the anchor's shape.
  mlir::Value sumsOfLeft(mlir::Value input);

private:
  mlir::Value padToGroups(mlir::Value tensor, int64_t axis, mlir::Value fill);
  mlir::Value splitChannels(mlir::Value tensor);

  GraphBuilder &g;
  mlir::Operation *anchor;
  /// Null for a matmul.
  ConvOp conv;
  int64_t group;
  /// Those of a convolution, which become a batch axis if there are several.
  int64_t channelGroups = 1;
};

} // namespace ingot
