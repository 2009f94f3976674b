// Reads the values that a source op needs at compile time, such as its axes or a shape.
#pragma once

#include "dialects/SmallTensor.h"

namespace ingot {

/// `bytes` holds the little-endian elements of `type`, and a boolean takes a byte.
mlir::DenseElementsAttr decodeTensor(mlir::RankedTensorType type, llvm::StringRef bytes);

/// The elements of `value`, if constants, extents and frozen tables settle them. Unlike folding,
/// this looks through tensors that are too large to be constants.
std::optional<SmallTensor> knownValue(GraphBuilder &builder, mlir::Value value);

/// The one element of `value`, if it has exactly one and that is a known number.
std::optional<double> knownNumber(GraphBuilder &builder, mlir::Value value);

} // namespace ingot
