// The stored tensors of an MXNet checkpoint.
#pragma once

#include "compiler/import/Reader.h"

#include "llvm/ADT/StringMap.h"

namespace ingot::mxnet {

/// Throws `ModelError` for a number that is none of MXNet's type flags.
mlir::Type typeOfFlag(int64_t flag, mlir::MLIRContext &context);

struct StoredTensor {
  enum class Storage : uint8_t { Dense, RowSparse, Csr };

  mlir::RankedTensorType type;
  Storage storage = Storage::Dense;
  /// Points into the file.
  llvm::StringRef data;
  /// A row-sparse tensor's row numbers, or a CSR one's row starts and columns.
  std::vector<std::vector<int64_t>> indices;

  /// The bytes of a sparse tensor, with its zeros filled in.
  [[nodiscard]] std::string spread() const;
};

/// The tensors of a `.params` file, by their names without `arg:` or `aux:`.
llvm::StringMap<StoredTensor> parseParameters(llvm::StringRef content, mlir::MLIRContext &context);

} // namespace ingot::mxnet
