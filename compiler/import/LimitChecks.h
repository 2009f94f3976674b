// Refuses models that pass the numbers in dialects/Limits.h. All of these throw `Refusal`.
#pragma once

#include "dialects/Limits.h"

#include "mlir/IR/Builders.h"

namespace ingot {

void checkNodeCount(int64_t nodes);
void checkOperandCount(int64_t operands);
void checkNestingDepth(int64_t depth);
void checkAnchorCount(size_t anchors);
/// Its rank, its bytes and its extents. Any other type passes.
void checkTensorSize(mlir::Type type);

/// These come before the parsers, which would run out of stack.
void checkJsonNesting(llvm::StringRef text);
void checkMlirNesting(llvm::StringRef text);

/// Counts what is made out of stored bytes, such as the dense forms of sparse tensors.
class GrowthBudget {
public:
  /// `what` says what is made, as in `the shape [2, 3], made dense,`.
  void charge(double madeBytes, double storedBytes, const llvm::Twine &what);

private:
  double made = 0;
  double stored = 0;
};

/// Checks each op that a builder with this listener inserts, so no importer has to.
class OperationChecker final : public mlir::OpBuilder::Listener {
public:
  void check(mlir::Operation *op);

private:
  void notifyOperationInserted(mlir::Operation *op, mlir::OpBuilder::InsertPoint) override {
    check(op);
  }

  int64_t operations = 0;
  llvm::DenseSet<mlir::Type> checkedTypes;
};

} // namespace ingot
