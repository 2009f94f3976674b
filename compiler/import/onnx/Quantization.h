// The arithmetic of quantised tensors, which operators of several domains share.
#pragma once

#include "compiler/import/onnx/Node.h"

namespace ingot::onnx {

/// Integers that stand for `(values - zeroPoint) * scale`. The scale and the zero point broadcast
/// to the values, and either may be null.
struct Quantized {
  mlir::Value values;
  mlir::Value scale;
  mlir::Value zeroPoint;

  /// `values - zeroPoint` in int32, where products add up exactly.
  [[nodiscard]] mlir::Value centred(Node &n) const;
  /// In float32 at least.
  [[nodiscard]] mlir::Value real(Node &n) const;
  /// With one scale and zero point for all, or with one for each position on `axis`.
  [[nodiscard]] Quantized perAxis(Node &n, int64_t axis) const;
  [[nodiscard]] Quantized perTensor(Node &n) const;
  /// As the left or the right side of a matrix product, scaled by row or by column.
  [[nodiscard]] Quantized perRow(Node &n) const;
  [[nodiscard]] Quantized perColumn(Node &n) const;
};

/// The input `first`, with the next two for its scale and zero point.
Quantized quantizedInput(Node &n, size_t first);

/// Quantises `x * factor` for the scale in the input `scaleInput` and the zero point in the next.
/// Without a zero point, the result has the type `element`.
mlir::Value quantizeResult(Node &n, mlir::Value x, size_t scaleInput, mlir::Type element,
                           mlir::Value factor = {});

/// To uint8, over the range that holds `x` and 0.
Quantized quantizeDynamically(Node &n, mlir::Value x);

/// The exact sums of `lhs` times `rhs`, and the scale of each.
Quantized multiply(Node &n, const Quantized &lhs, const Quantized &rhs);

} // namespace ingot::onnx
