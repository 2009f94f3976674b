// Reads the files that a model consists of, and notes which they are. Failures throw `ModelError`.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot {

/// The buffer's identifier is `file`.
std::unique_ptr<llvm::MemoryBuffer> mapFile(const llvm::Twine &file);
std::unique_ptr<llvm::MemoryBuffer> mapRange(BytesAttr place);
/// Absolute, with links resolved.
std::string realPathOf(const llvm::Twine &file);
/// Where `bytes`, which point into the mapped `file`, lie in it.
BytesAttr placeIn(const llvm::MemoryBuffer &file, llvm::StringRef bytes,
                  mlir::MLIRContext *context);
BytesAttr copyTo(SideFile &sideFile, llvm::StringRef bytes, mlir::MLIRContext *context);

/// Lets a reader say which files it read. Its parameters do not tell: small or converted tensors
/// are copied, and no longer point into their file.
void setSourceFiles(mlir::ModuleOp module, llvm::ArrayRef<llvm::StringRef> files);
llvm::SmallVector<llvm::StringRef> takeSourceFiles(mlir::ModuleOp module);

} // namespace ingot
