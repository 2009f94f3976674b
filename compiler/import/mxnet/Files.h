// The two files of an MXNet checkpoint: the graph, and the stored tensors.
#pragma once

#include "compiler/import/Reader.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace ingot::mxnet {

struct Entry {
  size_t node = 0;
  size_t output = 0;
};

struct Symbol;

struct SymbolNode {
  std::string op;
  std::string name;
  std::map<std::string, std::string, std::less<>> attributes;
  /// Each is of an earlier node.
  std::vector<Entry> inputs;
  /// The conditions and bodies of control flow.
  std::vector<Symbol> subgraphs;

  [[nodiscard]] bool isVariable() const { return op == "null"; }
};

struct Symbol {
  std::vector<SymbolNode> nodes;
  std::vector<Entry> heads;
  /// 10901 for 1.9.1. Files before 0.9 give none.
  int64_t version = 0;
};

Symbol parseSymbol(llvm::StringRef text);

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
