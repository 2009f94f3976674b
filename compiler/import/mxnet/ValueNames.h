// The names that MXNet gives to a graph's values, which the file does not hold.
#pragma once

#include "compiler/import/mxnet/Symbol.h"

#include "llvm/ADT/StringMap.h"

namespace ingot::mxnet {

/// Variables of one name are one value. Other nodes may share a name, so later ones get a number.
class ValueNames {
public:
  explicit ValueNames(const Symbol &symbol);

  /// Of the outputs that inference computes.
  [[nodiscard]] llvm::ArrayRef<std::string> ofNode(size_t number) const { return names[number]; }
  /// Of any output.
  [[nodiscard]] std::string of(Entry entry) const;
  [[nodiscard]] std::optional<Entry> find(llvm::StringRef name) const;

private:
  const Symbol &symbol;
  std::vector<std::vector<std::string>> names;
  llvm::StringMap<Entry> entries;
};

} // namespace ingot::mxnet
