// The one table of ops that both of Paddle's formats share.
#pragma once

#include "compiler/import/paddle/Program.h"

#include "llvm/ADT/StringMap.h"

#include <functional>

namespace ingot::paddle {

class Node;

/// What a PIR op is in ProgramDesc's words. The lists are separated by spaces.
struct Spelling {
  llvm::StringRef type;
  llvm::StringRef inputs = "X";
  llvm::StringRef outputs = "Out";
  /// Pairs of attribute names: PIR's, then ProgramDesc's.
  llvm::StringRef renamed;
};

/// By `Op::type`.
class OperatorTable : public llvm::StringMap<std::function<void(Node &)>> {
public:
  static const OperatorTable &get();

  /// For an op that has one result in inference.
  void add(llvm::StringRef type, std::function<mlir::Value(Node &)> build,
           llvm::StringRef slot = "Out");
  /// Serves the op's in-place form too, whose name ends in an underscore.
  void spell(llvm::StringRef pirName, const Spelling &spelling) { spellings[pirName] = spelling; }
  /// Null for an unknown op.
  [[nodiscard]] const Spelling *spellingOf(llvm::StringRef pirName) const;
  [[nodiscard]] const llvm::StringMap<Spelling> &allSpellings() const { return spellings; }

private:
  llvm::StringMap<Spelling> spellings;
};

} // namespace ingot::paddle
