// The graph of an MXNet checkpoint.
#pragma once

#include "compiler/import/Reader.h"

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
  /// Empty if there is none.
  [[nodiscard]] llvm::StringRef attribute(std::string_view key) const;
};

struct Symbol {
  std::vector<SymbolNode> nodes;
  std::vector<Entry> heads;
  /// 10901 for 1.9.1. Files before 0.9 give none.
  int64_t version = 0;
};

Symbol parseSymbol(llvm::StringRef text);

using Bounds = llvm::SmallVector<std::optional<int64_t>>;

/// Python's spelling of a tuple, whose elements may be `None`. Nothing for any other text.
std::optional<Bounds> parseTuple(llvm::StringRef text);

} // namespace ingot::mxnet
