// What a value depends on, other than the caller's tensors.
#pragma once

#include "dialects/Ops.h"

#include "mlir/IR/PatternMatch.h"

namespace ingot {

/// Visits the dimensions in the attributes and the result types of `op`.
void forEachDimension(mlir::Operation *op, llvm::function_ref<void(llvm::StringRef)> visit);

/// Tells which values can be computed before any call. It remembers its answers, so it must listen
/// to any rewriter that erases ops.
class ParameterAnalysis final : public mlir::RewriterBase::Listener {
public:
  /// Whether `value` comes from constants and from frozen or settable parameters, by ops that
  /// mention no dimension.
  bool isParameterOnly(mlir::Value value);

  void notifyOperationErased(mlir::Operation *op) override { answers.erase(op); }

private:
  llvm::DenseMap<mlir::Operation *, bool> answers;
};

} // namespace ingot
