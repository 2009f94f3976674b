// After this pass, no op has intermediate results.
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Rewriting.h"

using namespace mlir;

namespace ingot {
namespace {

/// op(x)[i] -> what result i holds in inference, for each result that is used.
struct SpellInferenceValues final : OpInterfaceRewritePattern<IntermediateResults> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(IntermediateResults op, PatternRewriter &rewriter) const override {
    GraphBuilder builder(rewriter, op.getLoc());
    SmallVector<std::pair<Value, Value>> replacements;
    for (OpResult result : op->getResults())
      if (!result.use_empty())
        if (Value value = op.buildInferenceValue(builder, result.getResultNumber()))
          replacements.emplace_back(result, value);
    if (replacements.empty())
      return rewriter.notifyMatchFailure(op, "the results in use have no value in inference");
    if (isa<DropoutOp>(op))
      noteRewrite(op.getLoc(), "dropouts removed");
    for (auto [result, value] : replacements)
      replaceValue(rewriter, result, value);
    return success();
  }
};

struct RemoveTrainingOpsPass final : ModulePass<RemoveTrainingOpsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RemoveTrainingOpsPass)
  static constexpr StringLiteral argument = "ingot-remove-training-ops";
  static constexpr StringLiteral description =
      "Fold batch norms, and spell ops with intermediate results as they are in inference";

  void runOnOperation() override {
    ParameterAnalysis parameters;
    RewritePatternSet patterns(&getContext());
    populateBatchNormPatterns(patterns, parameters);
    patterns.add<SpellInferenceValues>(&getContext(), /*benefit=*/0);
    applyPatterns(getOperation(), std::move(patterns), parameters);

    getOperation().walk([&](IntermediateResults op) {
      for (OpResult result : op->getResults())
        if (!result.use_empty()) {
          emitError(op.getLoc()) << "result " << result.getResultNumber() << " of "
                                 << op->getName().stripDialect()
                                 << " is used, but only training computes it; export the model "
                                    "for inference";
          signalPassFailure();
        }
    });
  }
};

} // namespace

std::unique_ptr<Pass> createRemoveTrainingOpsPass() {
  return std::make_unique<RemoveTrainingOpsPass>();
}

} // namespace ingot
