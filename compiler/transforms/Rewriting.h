// The families of patterns, and what they share.
#pragma once

#include "dialects/GraphBuilder.h"
#include "dialects/ParameterAnalysis.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace ingot {

void populateBatchNormPatterns(mlir::RewritePatternSet &patterns, ParameterAnalysis &parameters);
void populateMergeProductsPatterns(mlir::RewritePatternSet &patterns,
                                   ParameterAnalysis &parameters);
void populateCleanUpPatterns(mlir::RewritePatternSet &patterns);
void populateAttentionPatterns(mlir::RewritePatternSet &patterns);
void populateGeluPatterns(mlir::RewritePatternSet &patterns);
void populateLayerNormPatterns(mlir::RewritePatternSet &patterns);
void populateTrimConvolutionsPatterns(mlir::RewritePatternSet &patterns);

/// A pass on modules. `Derived` gives its `argument` for `ingot-opt` and a `description`.
template <typename Derived>
struct ModulePass : mlir::PassWrapper<Derived, mlir::OperationPass<mlir::ModuleOp>> {
  [[nodiscard]] llvm::StringRef getArgument() const override { return Derived::argument; }
  [[nodiscard]] llvm::StringRef getDescription() const override { return Derived::description; }
};

/// Visits producers before their users, and keeps `parameters` up to date.
mlir::GreedyRewriteConfig rewriteConfig(ParameterAnalysis &parameters);
/// Applies `patterns` and the folders, and removes the ops that this leaves dead.
void applyPatterns(mlir::ModuleOp module, const mlir::FrozenRewritePatternSet &patterns,
                   ParameterAnalysis &parameters);

/// A builder whose ops stand for all of `replaced` in messages and profiles.
GraphBuilder builderFor(mlir::RewriterBase &rewriter, llvm::ArrayRef<mlir::Operation *> replaced);
/// Tells `ingot inspect` of a rewrite. `what` is as "batch norms folded".
void noteRewrite(mlir::Location loc, llvm::StringRef what);
/// Gives the users of `old` an equal `value`, reshaped if its extents are spelled differently.
void replaceValue(mlir::RewriterBase &rewriter, mlir::Value old, mlir::Value value);

/// The op that defines `value`, if it is an `Op` of this kind.
template <typename Op, typename Kind>
Op definedBy(mlir::Value value, Kind kind) {
  auto op = value.getDefiningOp<Op>();
  return op && op.getKind() == kind ? op : Op();
}

/// The operands of a commutative op, in both orders.
std::array<std::pair<mlir::Value, mlir::Value>, 2> eitherOrder(BinaryOp op);

/// Whether `tensor` is known to hold nothing but `number`. True counts as 1.
bool isSplatOf(mlir::Value tensor, int64_t number);

/// One way to see a float tensor: as `value * factor`, where `ops` do the multiplying.
struct Scaled {
  mlir::Value value;
  double factor = 1;
  llvm::SmallVector<mlir::Operation *, 2> ops;
};

/// `tensor` itself, and then what is left as each product or quotient with a constant is peeled
/// off.
llvm::SmallVector<Scaled, 3> scalingsOf(mlir::Value tensor);

} // namespace ingot
