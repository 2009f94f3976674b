// The function that a reader builds, and how its types read in reports and messages.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot {

/// The attributes of an argument or a result that is called `name`.
mlir::DictionaryAttr naming(mlir::Builder builder, llvm::StringRef name);
/// Adds `main` without arguments, and leaves `builder` inside it.
mlir::func::FuncOp startMain(mlir::OpBuilder &builder, mlir::ModuleOp module);
/// Returns `results` under `names`, and removes what building left unused.
void finishMain(mlir::OpBuilder &builder, mlir::func::FuncOp function, mlir::ValueRange results,
                llvm::ArrayRef<std::string> names);

/// The public functions.
llvm::SmallVector<mlir::func::FuncOp> entriesOf(mlir::ModuleOp module);
/// Puts the arguments and results of the module's public functions in place of the report's.
void describeSignature(mlir::ModuleOp module, ModelReport &report);
/// `describeSignature` for `only` one entry, or without a name for all.
void describeEntrySignature(mlir::ModuleOp module, llvm::StringRef only, ModelReport &report);

/// The inverse of `elementName`, or null.
mlir::Type elementCalled(llvm::StringRef name, mlir::MLIRContext *context);

/// As ` on float32[2, 3], int64[1]`. Null operands are left out.
std::string describeOperands(llvm::ArrayRef<mlir::Value> operands);

} // namespace ingot
