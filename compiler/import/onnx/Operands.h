// Checks and steps on attributes and operands that several families share.
#pragma once

#include "compiler/import/onnx/Node.h"

namespace ingot::onnx {

/// A positive integer attribute, which must be there unless it has a `fallback`.
int64_t countAttribute(Node &n, llvm::StringRef name, std::optional<int64_t> fallback = {});
/// `count` values of at least `least`, which is the default too.
Integers listAttribute(Node &n, llvm::StringRef name, size_t count, int64_t least);
/// Refuses any other value of an integer attribute than its default.
void requireDefault(Node &n, llvm::StringRef attribute, int64_t value = 0);

/// Requires that `x` has `shape`, and spells its extents that way.
mlir::Value withShape(Node &n, mlir::Value x, llvm::ArrayRef<Extent> shape, llvm::StringRef what);

/// Adds the vector in the input `number`, if there is one, along the last axis of `x`.
mlir::Value withBias(Node &n, mlir::Value x, size_t number);
/// Cuts `axis` into parts of `sizes`, which must add up to its extent.
llvm::SmallVector<mlir::Value> listedParts(Node &n, mlir::Value x, int64_t axis,
                                           llvm::ArrayRef<Extent> sizes);

} // namespace ingot::onnx
