// What each elementwise op does to one element, in `arith` and `math`.
#pragma once

#include "dialects/Ops.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace ingot {

/// On a float `mul` and the `add` that uses it: they may round once, as one instruction.
constexpr llvm::StringLiteral contractAttribute = "contract";

/// The type that holds one of a tensor's elements in a map: `arith` has no unsigned types.
mlir::Type scalarTypeOf(mlir::Type element);

/// `operands` are the elements of `op`'s operands.
mlir::Value emitElementwise(mlir::ImplicitLocOpBuilder &b, mlir::Operation *op,
                            mlir::ValueRange operands);

/// These take scalars or vectors. `element` is the tensor's element type, which tells the sign.
mlir::Value emitBinary(mlir::ImplicitLocOpBuilder &b, BinaryKind kind, mlir::Type element,
                       mlir::Value lhs, mlir::Value rhs);
mlir::Value emitCast(mlir::ImplicitLocOpBuilder &b, mlir::Value value, mlir::Type from,
                     mlir::Type to);

/// A scalar index as an `i64` that counts from the start, and whether it is below `extent`.
std::pair<mlir::Value, mlir::Value> emitResolvedIndex(mlir::ImplicitLocOpBuilder &b,
                                                      mlir::Value index, mlir::Type element,
                                                      mlir::Value extent);

/// `number` as a scalar or a vector of the given type.
mlir::Value emitNumber(mlir::ImplicitLocOpBuilder &b, mlir::Type type, double number);
/// The value that `kind`, which is add, mul, min or max, leaves any other unchanged by.
mlir::TypedAttr identityOf(BinaryKind kind, mlir::Type element);

BinaryKind combinerOf(ReduceKind kind);

} // namespace ingot
