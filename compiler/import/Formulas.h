// Functions that have no op of their own, and that several source formats have.
#pragma once

#include "compiler/import/RuntimeSizes.h"

namespace ingot {

// These two stay accurate near zero.
mlir::Value logOfOnePlus(IdiomBuilder &b, mlir::Value x);
mlir::Value expMinusOne(IdiomBuilder &b, mlir::Value x);

mlir::Value truncated(IdiomBuilder &b, mlir::Value x);
/// Takes halves away from zero.
mlir::Value roundedAway(IdiomBuilder &b, mlir::Value x);
/// Holds for -0 too.
mlir::Value hasSignBit(IdiomBuilder &b, mlir::Value x);
/// C's `atan2`.
mlir::Value arcTangent(IdiomBuilder &b, mlir::Value y, mlir::Value x);
/// The result has the type of `base`, which may be an integer.
mlir::Value power(IdiomBuilder &b, mlir::Value base, mlir::Value exponent);
/// GELU's approximation by tanh.
mlir::Value tanhGelu(IdiomBuilder &b, mlir::Value x);
/// Keeps `axes` with extent 1.
mlir::Value logSumExp(IdiomBuilder &b, mlir::Value x, llvm::ArrayRef<int64_t> axes);

/// Column minus row, over the last two axes of `x`.
mlir::Value diagonalNumbers(IdiomBuilder &b, mlir::Value x);
/// `start`, `start + step`, ... short of `limit`. Each has one element, and all have one type.
mlir::Value rangeOf(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value start, mlir::Value limit,
                    mlir::Value step);

} // namespace ingot
