// Importers wrap each convolution and pool in transposes. This sinks the one after an op through
// the ops that follow, until it meets the one before the next. Each island is weighed once, as a
// whole, so the pass is linear and never makes more elements move.
#include "compiler/transforms/LayoutIsland.h"
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <map>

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

/// transpose(reshape(transpose(x))) -> transpose(reshape(x)), where the axes that the reshape joins
/// are neighbours in x too. That is how a map of channels becomes a sequence of tokens, and back.
struct MergeTransposesAcrossReshape final : OpRewritePattern<TransposeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(TransposeOp outer, PatternRewriter &rewriter) const override {
    auto reshape = outer.getInput().getDefiningOp<ReshapeOp>();
    auto inner = reshape ? reshape.getInput().getDefiningOp<TransposeOp>() : TransposeOp();
    if (!inner)
      return rewriter.notifyMatchFailure(outer, "its input is not a reshaped transpose");

    // For each run of x's axes that stays together, the reshape's axes that it becomes.
    Shape from = shapeOf(inner);
    Shape to = shapeOf(reshape);
    ArrayRef<int64_t> perm = inner.getPerm();
    std::map<int64_t, SmallVector<int64_t>> runs;
    int64_t next = 0;
    for (size_t first = 0, end = 1; first < perm.size(); first = end++) {
      while (end < perm.size() && perm[end] == perm[end - 1] + 1)
        ++end;
      Extent size = product(ArrayRef(from).slice(first, end - first));
      Extent covered = 1;
      for (; next < rankOf(reshape) && (covered != size || to[next] == 1); ++next) {
        covered *= to[next];
        runs[perm[first]].push_back(next);
      }
      if (covered != size)
        return rewriter.notifyMatchFailure(outer, "the reshape joins axes that lie apart");
    }
    SmallVector<int64_t> order;
    for (const auto &[source, axes] : runs)
      order.append(axes);
    if (order.size() != to.size())
      return rewriter.notifyMatchFailure(outer, "some axes have no source");

    GraphBuilder builder = builderFor(rewriter, {inner, reshape, outer});
    Value reshaped = builder.reshape(inner.getInput(), applyPermutation(ArrayRef(to), order));
    replaceValue(rewriter, outer,
                 builder.transpose(
                     reshaped, applyPermutation(invertPermutationVector(order), outer.getPerm())));
    return success();
  }
};

/// The axis of `reshape` along which it and the broadcast before it repeat each element.
std::optional<int64_t> repeatedAxisOf(ReshapeOp reshape, BroadcastOp broadcast) {
  Shape from = shapeOf(broadcast.getInput());
  Shape to = shapeOf(broadcast);
  for (int64_t axis = 0; axis + 1 < rankOf(broadcast); ++axis) {
    Shape narrow = to;
    narrow[axis + 1] = 1;
    Shape joined = to;
    joined[axis] *= to[axis + 1];
    joined.erase(joined.begin() + axis + 1);
    if (narrow == from && joined == shapeOf(reshape))
      return axis;
  }
  return std::nullopt;
}

/// transpose(repeat(x)) -> repeat(transpose(x)), where repeat is reshape(broadcast(x)), as nearest
/// upsampling is spelled. No island spans it, since its rank changes on the way.
struct TransposeBeforeRepeating final : OpRewritePattern<TransposeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(TransposeOp op, PatternRewriter &rewriter) const override {
    auto reshape = op.getInput().getDefiningOp<ReshapeOp>();
    auto broadcast = reshape ? reshape.getInput().getDefiningOp<BroadcastOp>() : BroadcastOp();
    if (!broadcast || !reshape->hasOneUse() || !broadcast->hasOneUse())
      return rewriter.notifyMatchFailure(op, "its input is not a reshaped broadcast of its own");
    std::optional<int64_t> axis = repeatedAxisOf(reshape, broadcast);
    if (!axis)
      return rewriter.notifyMatchFailure(op, "its input does not repeat each element of one axis");

    GraphBuilder builder = builderFor(rewriter, {broadcast, reshape, op});
    Shape shape = shapeOf(broadcast);
    Extent times = shape[*axis + 1];
    shape.erase(shape.begin() + *axis + 1);
    Value small = builder.transpose(builder.reshape(broadcast.getInput(), shape), op.getPerm());
    int64_t copies = invertPermutationVector(op.getPerm())[*axis] + 1;
    shape = shapeOf(small);
    shape.insert(shape.begin() + copies, Extent(1));
    small = builder.reshape(small, shape);
    shape[copies] = times;
    replaceValue(rewriter, op, builder.broadcast(small, shape));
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
    applyPatterns(getOperation(), only<TransposeBeforeRepeating>(&getContext()), parameters);
    applyPatterns(getOperation(), sinking, parameters);
    applyPatterns(getOperation(), only<MergeTransposesAcrossReshape>(&getContext()), parameters);
    // This comes last because a reshape no longer tells which layout its neighbours want.
    applyPatterns(getOperation(), only<ReshapeInsteadOfTranspose>(&getContext()), parameters);
  }
};

} // namespace

std::unique_ptr<Pass> createPropagateLayoutPass() {
  return std::make_unique<PropagateLayoutPass>();
}

} // namespace ingot
