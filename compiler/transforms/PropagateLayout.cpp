// Importers wrap each convolution and pool in transposes. This sinks the one after an op through
// the ops that follow, until it meets the one before the next. Each island is weighed once, as a
// whole, so the pass is linear and never makes more elements move.
#include "compiler/transforms/LayoutIsland.h"
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace ingot {
namespace {

/// reshape(transpose(x, p)) -> transpose(reshape(x), q), where unit axes come or go.
struct SinkTransposeThroughReshape final : OpRewritePattern<ReshapeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(ReshapeOp reshape, PatternRewriter &rewriter) const override {
    auto transpose = reshape.getInput().getDefiningOp<TransposeOp>();
    if (!transpose || !transpose->hasOneUse())
      return rewriter.notifyMatchFailure(reshape, "its input is not a transpose of its own");
    if (!onlyChangesUnitAxes(reshape))
      return rewriter.notifyMatchFailure(reshape, "it splits or joins axes");
    Permutation perm = permutationAfter(reshape, transpose.getPerm());
    GraphBuilder builder = builderFor(rewriter, {transpose, reshape});
    Value reshaped =
        builder.reshape(transpose.getInput(), applyPermutation(ArrayRef(shapeOf(reshape)),
                                                               invertPermutationVector(perm)));
    replaceValue(rewriter, reshape, builder.transpose(reshaped, perm));
    return success();
  }
};

/// transpose(x) -> reshape(x), where only unit axes move.
struct ReshapeInsteadOfTranspose final : OpRewritePattern<TransposeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(TransposeOp op, PatternRewriter &rewriter) const override {
    if (movesElements(shapeOf(op.getInput()), op.getPerm()))
      return rewriter.notifyMatchFailure(op, "it changes the order of the elements");
    replaceValue(rewriter, op, op.getInput());
    return success();
  }
};

template <typename Pattern>
FrozenRewritePatternSet only(MLIRContext *context) {
  return RewritePatternSet(context, std::make_unique<Pattern>(context));
}

struct PropagateLayoutPass final : ModulePass<PropagateLayoutPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PropagateLayoutPass)
  static constexpr StringLiteral argument = "ingot-propagate-layout";
  static constexpr StringLiteral description = "Sink transposes until they cancel";

  void runOnOperation() override {
    ParameterAnalysis parameters;
    FrozenRewritePatternSet sinking = only<SinkTransposeThroughReshape>(&getContext());
    applyPatterns(getOperation(), sinking, parameters);
    // Nothing but transposes and reshapes folds or dies from here on, so the islands stay valid.
    for (LayoutIsland &island : LayoutIsland::findAll(getOperation(), parameters))
      if (std::optional<Permutation> perm = island.bestToSink())
        (void)applyOpPatternsGreedily(island.sink(*perm), sinking, rewriteConfig(parameters));
    // This comes last because a reshape no longer tells which layout its neighbours want.
    applyPatterns(getOperation(), only<ReshapeInsteadOfTranspose>(&getContext()), parameters);
  }
};

} // namespace

std::unique_ptr<Pass> createPropagateLayoutPass() {
  return std::make_unique<PropagateLayoutPass>();
}

} // namespace ingot
