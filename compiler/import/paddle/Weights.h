// Finds the stored values of a program's parameters.
#pragma once

#include "compiler/import/paddle/Program.h"

namespace ingot::paddle {

/// Throws `ModelError` for a type that the dialect does not have.
mlir::Type elementNamed(llvm::StringRef name, mlir::MLIRContext *context);

/// A complex tensor has a last axis of 2.
struct StoredTensor {
  mlir::RankedTensorType type;
  /// Null unless a file holds the bytes as they are.
  BytesAttr place;
  /// Lives as long as the `Weights`.
  llvm::StringRef bytes;
  bool isMissing = false;
};

/// Throws `ModelError` for files that are missing, truncated or another model's.
class Weights {
public:
  Weights(const Program &program, llvm::StringRef programFile, mlir::MLIRContext &context)
      : program(program), programFile(programFile), context(context) {}

  StoredTensor find(const std::string &parameter, bool mayBeMissing);
  /// Only the type, for a parameter whose stored value is of no use.
  StoredTensor declared(const std::string &parameter);
  [[nodiscard]] llvm::SmallVector<llvm::StringRef> openedFiles() const {
    return llvm::map_to_vector(files, [](auto &file) { return file->getBufferIdentifier(); });
  }

private:
  void read(llvm::StringRef file, llvm::ArrayRef<std::string> parameters);
  void readCheckpoint(llvm::StringRef file);
  /// Null for bytes that lie outside the file that was opened last.
  BytesAttr placeOf(llvm::StringRef bytes);
  llvm::StringRef open(llvm::StringRef file);

  const Program &program;
  llvm::StringRef programFile;
  /// The .pdiparams and .pdparams files, which are looked for once and need not exist.
  std::string usual, checkpoint;
  mlir::MLIRContext &context;
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> files;
  llvm::BumpPtrAllocator decoded;
  llvm::StringMap<StoredTensor> tensors;
};

} // namespace ingot::paddle
