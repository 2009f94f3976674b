// The attributes that describe mutable parameters with dimensions.
#pragma once

#include "dialects/Ops.h"

namespace ingot {

/// On an entry: `[[@state, type], ...]`, the shapes that states have when a call begins. A
/// dimension in them that no argument has takes its value from the states.
constexpr llvm::StringLiteral statesAttribute = "ingot.states";
/// On an entry: `{dimension = extent}`, that value for as long as no state has one.
constexpr llvm::StringLiteral freshAttribute = "ingot.fresh";
/// On a parameter that has dimensions and an initial value: `array<i64: ...>`, that value's shape.
constexpr llvm::StringLiteral startShapeAttribute = "ingot.start_shape";

/// As for inputs and outputs.
constexpr int64_t mostStateAxes = 16;

struct HeldState {
  mlir::FlatSymbolRefAttr symbol;
  mlir::RankedTensorType type;
};

/// Fails with a diagnostic if `statesAttribute` is malformed, or does not suit the parameters.
mlir::FailureOr<llvm::SmallVector<HeldState>> heldStatesOf(mlir::func::FuncOp entry);

/// The type that a parameter has before any write. A dimension that remains can be any size.
mlir::RankedTensorType startTypeOf(GlobalOp global);

/// The parameter that a `set_parameter` or an `append` changes; null for other ops.
mlir::FlatSymbolRefAttr writtenBy(mlir::Operation *op);

} // namespace ingot
