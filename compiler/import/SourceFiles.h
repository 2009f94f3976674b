// Lets a reader say which files it read. Its parameters do not tell: small or converted tensors are
// copied, and no longer point into their file.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace ingot {

inline constexpr llvm::StringLiteral sourceFilesName = "import.files";

inline void setSourceFiles(mlir::ModuleOp module, llvm::ArrayRef<llvm::StringRef> files) {
  module->setAttr(sourceFilesName, mlir::Builder(module.getContext()).getStrArrayAttr(files));
}

inline llvm::SmallVector<llvm::StringRef> takeSourceFiles(mlir::ModuleOp module) {
  auto files = llvm::dyn_cast_or_null<mlir::ArrayAttr>(module->removeAttr(sourceFilesName));
  if (!files)
    return {};
  return llvm::to_vector(files.getAsValueRange<mlir::StringAttr>());
}

} // namespace ingot
