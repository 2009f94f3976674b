// Products as NumPy has them.
#pragma once

#include "compiler/import/Idioms.h"

namespace ingot {

/// A vector is a row on the left and a column on the right, and that axis leaves the result.
mlir::Value matrixProduct(IdiomBuilder &b, mlir::Value lhs, mlir::Value rhs);
/// `written` is the equation.
mlir::Value einsum(IdiomBuilder &builder, llvm::StringRef written, mlir::ValueRange inputs);

} // namespace ingot
