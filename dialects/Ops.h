// The `ingot` dialect. The .td files beside this one say what each op means.
#pragma once

#include "dialects/Tensors.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace ingot {

class GraphBuilder;

template <typename Op>
struct Elementwise : mlir::OpTrait::TraitBase<Op, Elementwise> {};
template <typename Op>
struct Indexing : mlir::OpTrait::TraitBase<Op, Indexing> {};
template <typename Op>
struct Anchor : mlir::OpTrait::TraitBase<Op, Anchor> {};

mlir::LogicalResult verifyShapeRule(mlir::Operation *op);

/// On arguments and results: the model's name for the tensor.
constexpr llvm::StringLiteral nameAttribute = "ingot.name";
/// On functions: `{dimension = array<i64: min, opt, max>}`.
constexpr llvm::StringLiteral rangesAttribute = "ingot.ranges";
/// On the parameters that users can read or write: the name that they do it by.
constexpr llvm::StringLiteral publicNameAttribute = "ingot.public_name";

} // namespace ingot

#include "dialects/Dialect.h.inc"
#include "dialects/Enums.h.inc"
#include "dialects/Interfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Attributes.h.inc"
#define GET_OP_CLASSES
#include "dialects/Ops.h.inc"

namespace ingot {

/// The number that every element of `tensor` is known to be, seen through reshapes, transposes and
/// broadcasts.
mlir::TypedAttr splatOf(mlir::Value tensor);
/// The same, for a float tensor.
std::optional<double> floatSplatOf(mlir::Value tensor);

} // namespace ingot
