// The function that a reader builds: its inputs, its outputs, and the types that messages name.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot {

/// Adds `main` without arguments, and leaves `builder` inside it.
mlir::func::FuncOp startMain(mlir::OpBuilder &builder, mlir::ModuleOp module);
mlir::Value addInput(mlir::func::FuncOp function, llvm::StringRef name, mlir::Type type);
/// Returns `results` under `names`, and removes what building left unused.
void finishMain(mlir::OpBuilder &builder, mlir::func::FuncOp function, mlir::ValueRange results,
                llvm::ArrayRef<std::string> names);

/// What `--const` gives for `input`, or null.
const ConstantOption *constantFor(llvm::StringRef input, const ImportOptions &options);

/// More than any memory holds, and far enough from overflow for sizes in bytes.
constexpr double mostElements = 0x1p48;

/// Throws `ModelError` for a tensor that no memory could hold.
void checkElementCount(mlir::Type type);

/// As ` on float32[2, 3], int64[1]`. Null operands are left out.
std::string describeOperands(llvm::ArrayRef<mlir::Value> operands);

} // namespace ingot
