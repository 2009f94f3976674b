// Reads the values that a source op needs at compile time, such as its axes or a shape.
#pragma once

#include "compiler/import/Idioms.h"
#include "dialects/SmallTensor.h"

namespace ingot {

/// `bytes` holds the little-endian elements of `type`, and a boolean takes a byte.
mlir::DenseElementsAttr decodeTensor(mlir::RankedTensorType type, llvm::StringRef bytes);

/// The elements of `value`, if constants, extents and frozen tables settle them. Unlike folding,
/// this looks through tensors that are too large to be constants.
std::optional<SmallTensor> knownValue(IdiomBuilder &builder, mlir::Value value);

/// The one element of `value`, if it has exactly one and that is a known number.
std::optional<double> knownNumber(IdiomBuilder &builder, mlir::Value value);
/// The same for a caller that has a way without the number. It freezes nothing, and so gives
/// nothing for what depends on a settable parameter.
std::optional<double> frozenNumber(IdiomBuilder &builder, mlir::Value value);

} // namespace ingot
