// Finds the stored values of a program's parameters.
#pragma once

#include "compiler/import/paddle/Program.h"

namespace ingot::paddle {

/// Throws `ModelError` for a type that the dialect does not have.
mlir::Type elementNamed(llvm::StringRef name, mlir::MLIRContext *context);

struct StoredTensor {
  mlir::RankedTensorType type;
  BytesAttr place;
  /// Lives as long as the `Weights`.
  llvm::StringRef bytes;
};

/// Throws `ModelError` for files that are missing, truncated or another model's.
class Weights {
public:
  Weights(const Program &program, llvm::StringRef programFile, mlir::MLIRContext &context)
      : program(program), programFile(programFile), context(context) {}

  StoredTensor find(const std::string &parameter);

private:
  void read(llvm::StringRef file, llvm::ArrayRef<std::string> parameters);

  const Program &program;
  llvm::StringRef programFile;
  mlir::MLIRContext &context;
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> files;
  llvm::StringMap<StoredTensor> tensors;
};

} // namespace ingot::paddle
