// The rules for types that Paddle's mathematical ops share.
#pragma once

#include "compiler/import/paddle/Node.h"

namespace ingot::paddle {

/// The element type that the file declares for `Out`, or else `fallback`.
mlir::Type declaredElement(Node &n, mlir::Type fallback);
/// Integers become float32.
mlir::Value asReal(Node &n, mlir::Value x);

} // namespace ingot::paddle
