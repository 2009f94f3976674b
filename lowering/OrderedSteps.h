// The steps of cumulation, scatter and sorting that are the same on every target.
#pragma once

#include "lowering/KernelBuilder.h"

namespace ingot {

/// Finishes the running totals along the axis of `op`, at `indices` on the others.
void cumulateInOrder(KernelBuilder &k, CumulateOp op, Shape indices, const Lanes &lanes);

/// Combines the updates at `indices` into the result, or reports a bad index. The lanes go to
/// neighbouring places.
void applyUpdate(KernelBuilder &k, ScatterOp op, const Shape &indices, const Lanes &lanes);

/// An unsigned 64-bit integer for each lane of `values`, which rises in the order that `op` sorts
/// them.
mlir::Value emitSortKey(KernelBuilder &k, ArgSortOp op, mlir::Value values);

} // namespace ingot
