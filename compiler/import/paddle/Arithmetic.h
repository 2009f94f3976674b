// The rules for types and ranks that Paddle's mathematical ops share.
#pragma once

#include "compiler/import/paddle/Node.h"

namespace ingot::paddle {

/// The element type that the file declares for `Out`, or else `fallback`.
mlir::Type declaredElement(Node &n, mlir::Type fallback);
/// Before Paddle 2.5 there were no scalars, and files declare a vector of one element instead.
mlir::Value withDeclaredRank(Node &n, mlir::Value result);
/// Integers become float32.
mlir::Value asReal(Node &n, mlir::Value x);

} // namespace ingot::paddle
