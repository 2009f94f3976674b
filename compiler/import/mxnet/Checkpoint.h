// Finds and parses the two files of a checkpoint.
#pragma once

#include "compiler/import/mxnet/Parameters.h"
#include "compiler/import/mxnet/Symbol.h"

namespace ingot::mxnet {

struct Checkpoint {
  /// `file` is either of the two. Throws `ModelError`.
  Checkpoint(std::unique_ptr<llvm::MemoryBuffer> file, mlir::MLIRContext &context);

  /// Null if no tensor has that name.
  [[nodiscard]] mlir::RankedTensorType typeOf(llvm::StringRef name) const {
    auto found = stored.find(name);
    return found == stored.end() ? mlir::RankedTensorType() : found->second.type;
  }

  Symbol symbol;
  std::string symbolName;
  /// Null if there is no such file.
  std::unique_ptr<llvm::MemoryBuffer> weights;
  std::string weightsName;
  llvm::StringMap<StoredTensor> stored;
};

} // namespace ingot::mxnet
