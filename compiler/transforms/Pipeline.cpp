// The order of the passes, and the pass that only gathers patterns.
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Rewriting.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace ingot {
namespace {

struct RewritePass final : ModulePass<RewritePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RewritePass)
  static constexpr StringLiteral argument = "ingot-rewrite";
  static constexpr StringLiteral description =
      "Clean up, recognise layer norm, GELU and attention, and merge products";

  void runOnOperation() override {
    ParameterAnalysis parameters;
    RewritePatternSet patterns(&getContext());
    populateCleanUpPatterns(patterns);
    populateLayerNormPatterns(patterns);
    populateGeluPatterns(patterns);
    populateAttentionPatterns(patterns);
    populateMergeProductsPatterns(patterns, parameters);
    populateTrimConvolutionsPatterns(patterns);
    applyPatterns(getOperation(), std::move(patterns), parameters);
  }
};

} // namespace

std::unique_ptr<Pass> createRewritePass() { return std::make_unique<RewritePass>(); }

void buildOptimizationPipeline(OpPassManager &passes, const OptimizationOptions &options) {
  passes.addPass(createPrunePass());
  passes.addPass(createRemoveTrainingOpsPass());
  passes.addPass(createSliceEarlyPass());
  // Patterns and layout compare values by identity, so equal ones are merged before each.
  passes.addPass(createCSEPass());
  passes.addPass(createRewritePass());
  passes.addPass(createCSEPass());
  passes.addPass(createPropagateLayoutPass());
  passes.addPass(options.preparation.gpu ? createPrepareForCudaPass(options.preparation.precision)
                                         : createPrepareForCpuPass(options.preparation));
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
  passes.addPass(createHoistPass());
  passes.addPass(createEvaluatePass(options.sideFile, options.jobs));
  passes.addPass(createPrunePass());
}

void registerTransformPasses() {
  registerPass(createPrunePass);
  registerPass(createRemoveTrainingOpsPass);
  registerPass(createSliceEarlyPass);
  registerPass(createRewritePass);
  registerPass(createPropagateLayoutPass);
  registerPass(createHoistPass);
  registerPass(createSplitStartupPass);
  registerPass([] { return createEvaluatePass(nullptr); });
}

} // namespace ingot
