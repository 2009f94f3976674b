// Where an op's element comes from, or goes to, as index arithmetic.
#pragma once

#include "dialects/Ops.h"

namespace ingot {

/// Whether `op` only rearranges one tensor: reshape, transpose, slice, broadcast or windows.
bool isView(mlir::Operation *op);

/// The element of `view`'s input that its result has at `indices`.
Shape sourceIndices(mlir::Operation *view, llvm::ArrayRef<Extent> indices);

/// The element of a tensor of shape `from` that lies at `indices` once it is broadcast to `to`.
Shape broadcastIndices(llvm::ArrayRef<Extent> indices, llvm::ArrayRef<Extent> from,
                       llvm::ArrayRef<Extent> to);

/// The indices in shape `to` of the element that lies at `indices` in shape `from`.
Shape reshapeIndices(llvm::ArrayRef<Extent> indices, llvm::ArrayRef<Extent> from,
                     llvm::ArrayRef<Extent> to);

/// The axis that kernels vectorise: the last that is longer than 1.
std::optional<size_t> vectorAxis(llvm::ArrayRef<Extent> shape);

} // namespace ingot
