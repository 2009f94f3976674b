// Ops that sort, search or go step by step, as every source format has them.
#pragma once

#include "compiler/import/RuntimeSizes.h"

namespace ingot {

/// `x` with `axis` in reverse order.
mlir::Value flip(IdiomBuilder &b, mlir::Value x, int64_t axis);
/// Moves the elements of `axis` one place on. The last drops out, and `fill` comes first.
mlir::Value shiftOn(IdiomBuilder &b, mlir::Value x, int64_t axis, double fill);

/// Running sums or products. An `exclusive` one leaves out the element in its own place.
mlir::Value runningTotal(IdiomBuilder &b, BinaryKind kind, mlir::Value x, int64_t axis,
                         bool exclusive, bool reverse);

/// Fails the call unless the integers `x` all lie from 0 to `most`. `what` is a plural noun.
void requireWithin(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value x, const Extent &most,
                   const llvm::Twine &what);

/// Reverses the first `lengths[i]` steps of each sequence `i`, and leaves the rest in place.
mlir::Value reverseSequences(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value x,
                             mlir::Value lengths, int64_t batchAxis, int64_t timeAxis);

using Tensors = llvm::SmallVector<mlir::Value>;

/// Runs `body` `count` times. It returns the next `carried` values, which keep their shapes, and
/// then any that are to be stacked along a new first axis. The results are in that order too.
Tensors repeat(IdiomBuilder &b, RuntimeSizes &sizes, const Extent &count, mlir::ValueRange initial,
               llvm::function_ref<Tensors(const Extent &round, mlir::ValueRange carried)> body);

/// `x[position]`, unchecked, for a position that a loop's count keeps in range.
mlir::Value rowAt(IdiomBuilder &b, mlir::Value x, const Extent &position);

} // namespace ingot
