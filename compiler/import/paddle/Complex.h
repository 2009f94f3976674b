// Complex tensors, which exist only during import. The dialect sees floats with a last axis of 2.
#pragma once

#include "dialects/Ops.h"

namespace ingot::paddle {

/// The type of each half of `complex64` or `complex128`, and null for any other name.
mlir::Type partOfComplex(llvm::StringRef element, mlir::MLIRContext *context);

/// A placeholder that no op takes.
mlir::Value complexOf(mlir::OpBuilder &builder, mlir::Value pairs);
inline bool isComplex(mlir::Value value) { return llvm::isa<mlir::ComplexType>(value.getType()); }
inline mlir::Value pairsOf(mlir::Value complex) { return complex.getDefiningOp()->getOperand(0); }

} // namespace ingot::paddle
