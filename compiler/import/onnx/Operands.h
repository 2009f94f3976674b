// Checks on attributes and operands that attention and the quantised operators share.
#pragma once

#include "compiler/import/onnx/Node.h"

namespace ingot::onnx {

/// An integer attribute that must be there, and be positive.
int64_t countAttribute(Node &n, llvm::StringRef name);

/// Refuses any other value of an integer attribute than its default.
void requireDefault(Node &n, llvm::StringRef attribute, int64_t value = 0);

/// Requires that `x` has `shape`, and spells its extents that way.
mlir::Value withShape(Node &n, mlir::Value x, llvm::ArrayRef<Extent> shape, llvm::StringRef what);

/// Adds the vector in the input `number`, if there is one, along the last axis of `x`.
mlir::Value withBias(Node &n, mlir::Value x, size_t number);

} // namespace ingot::onnx
