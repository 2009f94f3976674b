// The transcendental functions, as arithmetic that vectorises.
#pragma once

#include "lowering/cpu/Target.h"

#include "mlir/IR/Builders.h"

namespace ingot::cpu {

enum class Function : uint8_t { Exp, Log, Erf, Tanh, Sigmoid, Swish, Gelu };

/// `x` is an f32 scalar or vector.
mlir::Value emitApproximation(mlir::ImplicitLocOpBuilder &builder, const Target &target,
                              Function function, mlir::Value x);

/// A relative error of 2e-7, or of 1e-4, beyond what the rounding of its arguments causes.
enum class DecayError : uint8_t { Float32, BFloat16 };

/// `2 ^ (x * factor)` on f32, for `x <= 0 < factor`. It costs less than exp, since it cannot
/// overflow and gives 0 for most results that would be denormal. It is 1 at 0, and passes NaN on.
mlir::Value emitDecay(mlir::ImplicitLocOpBuilder &builder, const Target &target, mlir::Value x,
                      float factor, DecayError error);

} // namespace ingot::cpu
