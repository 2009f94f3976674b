// Finds the transcendental functions in kernels, and gives each its approximation or a call.
#pragma once

#include "lowering/cpu/Target.h"

#include "mlir/IR/Operation.h"

namespace ingot::cpu {

/// Replaces `math.exp`, `log`, `erf` and `tanh` on f32 scalars and 1-D vectors under `root` by
/// branch-free arithmetic, whose errors docs/numerics.md states. A lane's result does not depend on
/// the vector's length. Sigmoid, swish and GELU, as lowering/ScalarOps.h spells them, are each
/// approximated as a whole.
///
/// On f64, `erf` and `tanh` become calls to libm, declared in the enclosing module.
void expandMath(mlir::Operation *root, const Target &target);

} // namespace ingot::cpu
