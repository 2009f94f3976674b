// The transcendental functions, as arithmetic that vectorises.
#pragma once

#include "lowering/cpu/Target.h"

#include "mlir/IR/Builders.h"

namespace ingot::cpu {

/// Replaces `math.exp`, `log`, `erf` and `tanh` on f32 scalars and 1-D vectors under `root` by
/// branch-free arithmetic, whose errors docs/numerics.md states. A lane's result does not depend on
/// the vector's length. Sigmoid, swish and GELU, as lowering/ScalarOps.h spells them, are each
/// approximated as a whole.
///
/// On f64, `erf` and `tanh` become calls to libm, declared in the enclosing module.
void expandMath(mlir::Operation *root, const Target &target);

/// A relative error of 2e-7, or of 1e-4, beyond what the rounding of its arguments causes.
enum class DecayError : uint8_t { Float32, BFloat16 };

/// `2 ^ (x * factor)` on f32, for `x <= 0 < factor`. It costs less than exp, since it cannot
/// overflow and gives 0 for most results that would be denormal. It is 1 at 0, and passes NaN on.
mlir::Value emitDecay(mlir::ImplicitLocOpBuilder &builder, const Target &target, mlir::Value x,
                      float factor, DecayError error);

} // namespace ingot::cpu
