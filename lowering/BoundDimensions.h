// Which dimensions have a value, and where.
#pragma once

#include "dialects/Ops.h"

#include "llvm/ADT/StringSet.h"

namespace ingot {

/// Fails with a diagnostic if `entry` uses a dimension that is not `known` when a call begins, and
/// that no op has bound by then.
mlir::LogicalResult checkDimensionsAreBound(mlir::func::FuncOp entry,
                                            const llvm::StringSet<> &known);

} // namespace ingot
