// Connected ops that work in any order of the axes, and so can change their layout together.
#pragma once

#include "compiler/transforms/Permutations.h"
#include "dialects/ParameterAnalysis.h"

#include "llvm/ADT/SetVector.h"

namespace ingot {

class LayoutIsland {
public:
  /// In the order of their first ops. Ops that depend on parameters alone are in none.
  static std::vector<LayoutIsland> findAll(mlir::ModuleOp module, ParameterAnalysis &parameters);

  /// The permutation, among those of the transposes that feed the island, that saves most when it
  /// is sunk. There is none if each would add work. A tie sinks, to meet what lies further on.
  [[nodiscard]] std::optional<Permutation> bestToSink() const;

  /// f(x, ...) -> transpose(f(transpose(x, inverse of perm), ...), perm), for the whole island.
  /// Returns the ops around it that may now merge, or be dead.
  llvm::SmallVector<mlir::Operation *> sink(llvm::ArrayRef<int64_t> perm);

private:
  explicit LayoutIsland(ParameterAnalysis &parameters) : parameters(&parameters) {}

  [[nodiscard]] llvm::SetVector<mlir::Value> inputs() const;
  /// How many more elements would be transposed, at an input and at a result.
  [[nodiscard]] double costOfInput(mlir::Value input, llvm::ArrayRef<int64_t> inverse) const;
  [[nodiscard]] double costOfResult(mlir::Value result, llvm::ArrayRef<int64_t> perm) const;

  ParameterAnalysis *parameters;
  /// In program order, all in one block.
  llvm::SetVector<mlir::Operation *> ops;
};

} // namespace ingot
