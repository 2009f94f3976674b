// Small rewrites that undo what exporters add.
#include "compiler/transforms/Rewriting.h"

using namespace mlir;

namespace ingot {
namespace {

/// What `value` is a broadcast of, if the types show which axes it repeats; otherwise `value`.
Value withoutBroadcast(Value value) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  if (!broadcast)
    return value;
  for (auto [from, to] : llvm::zip(shapeOf(broadcast.getInput()), shapeOf(value)))
    if (from != 1 && from != to)
      return value;
  return broadcast.getInput();
}

/// f(broadcast(x), y) -> broadcast(f(x, y)). The new broadcast folds away where y has the extents.
struct SinkBroadcast final : OpTraitRewritePattern<Elementwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    auto operands = llvm::map_to_vector(op->getOperands(), withoutBroadcast);
    if (llvm::equal(operands, op->getOperands()))
      return rewriter.notifyMatchFailure(op, "no operand is a plain broadcast");
    GraphBuilder builder = builderFor(rewriter, op);
    Value result = op->getResult(0);
    replaceValue(rewriter, result,
                 builder.broadcast(builder.rebuild(op, operands), shapeOf(result)));
    return success();
  }
};

/// attention(q, k, v, broadcast(mask)) -> attention(q, k, v, mask).
struct DropMaskBroadcast final : OpRewritePattern<AttentionOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(AttentionOp op, PatternRewriter &rewriter) const override {
    for (OpOperand &mask : llvm::concat<OpOperand>(MutableArrayRef<OpOperand>(op.getBiasMutable()),
                                                   MutableArrayRef<OpOperand>(op.getKeepMutable())))
      if (Value narrow = withoutBroadcast(mask.get()); narrow != mask.get()) {
        rewriter.modifyOpInPlace(op, [&] { mask.set(narrow); });
        return success();
      }
    return rewriter.notifyMatchFailure(op, "no mask is a plain broadcast");
  }
};

/// attention(q, k, v, bias 0) -> attention(q, k, v). No softmax can tell -0 from 0.
struct DropZeroBias final : OpRewritePattern<AttentionOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(AttentionOp op, PatternRewriter &rewriter) const override {
    if (!op.getBias() || !isSplatOf(op.getBias(), 0))
      return rewriter.notifyMatchFailure(op, "it has no bias of zeros");
    rewriter.modifyOpInPlace(op, [&] { op.getBiasMutable().clear(); });
    return success();
  }
};

/// x * 1, x / 1, x and true -> x. Adding 0 is not among them, as it changes the sign of -0.
struct DropNeutralOperand final : OpRewritePattern<BinaryOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(BinaryOp op, PatternRewriter &rewriter) const override {
    bool commutes = op.getKind() == BinaryKind::Mul ||
                    (op.getKind() == BinaryKind::And && elementOf(op).isInteger(1));
    if (!commutes && op.getKind() != BinaryKind::Div)
      return rewriter.notifyMatchFailure(op, "1 is not neutral for it");
    for (auto [value, other] : eitherOrder(op))
      if (isSplatOf(other, 1) && (commutes || value == op.getLhs())) {
        replaceValue(rewriter, op, builderFor(rewriter, {op}).broadcast(value, shapeOf(op)));
        return success();
      }
    return rewriter.notifyMatchFailure(op, "no operand is a neutral 1");
  }
};

/// iota >= 0 -> true. Exporters give a padding mask its row for every query that way.
struct FoldPositionTest final : OpRewritePattern<CompareOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(CompareOp op, PatternRewriter &rewriter) const override {
    Value positions = op.getLhs();
    if (auto reshape = positions.getDefiningOp<ReshapeOp>())
      positions = reshape.getInput();
    if (op.getKind() != CompareKind::Ge || !positions.getDefiningOp<IotaOp>() ||
        !isSplatOf(op.getRhs(), 0))
      return rewriter.notifyMatchFailure(op, "it does not ask if positions are at least 0");
    GraphBuilder builder = builderFor(rewriter, {op});
    replaceValue(rewriter, op, builder.broadcast(builder.scalar(1, elementOf(op)), shapeOf(op)));
    return success();
  }
};

/// slice(concat(..., x, ...)) -> x, where the slice is exactly that part.
struct TakePartOfConcat final : OpRewritePattern<SliceOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(SliceOp slice, PatternRewriter &rewriter) const override {
    auto concat = slice.getInput().getDefiningOp<ConcatOp>();
    if (!concat || llvm::any_of(slice.getSteps(), [](int64_t step) { return step != 1; }))
      return rewriter.notifyMatchFailure(slice, "it is not a run of a concat");
    Shape starts(rankOf(slice), 0);
    for (Value part : concat.getInputs()) {
      if (part.getType() == slice.getType() && llvm::equal(starts, slice.getStarts())) {
        rewriter.replaceOp(slice, part);
        return success();
      }
      starts[concat.getAxis()] += shapeOf(part)[concat.getAxis()];
    }
    return rewriter.notifyMatchFailure(slice, "it is not exactly one of the parts");
  }
};

/// transpose(reshape(x)) -> reshape(transpose(x)), where the reshape only regroups leading axes
/// that the transpose leaves alone, and x is a transpose, which then merges with it.
struct TransposeBeforeRegrouping final : OpRewritePattern<TransposeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(TransposeOp op, PatternRewriter &rewriter) const override {
    auto reshape = op.getInput().getDefiningOp<ReshapeOp>();
    if (!reshape || !reshape->hasOneUse() || !reshape.getInput().getDefiningOp<TransposeOp>())
      return rewriter.notifyMatchFailure(op, "its input is not a reshaped transpose of its own");
    ArrayRef<int64_t> moved = op.getPerm();
    int64_t fixed = 0;
    for (; !moved.empty() && moved.front() == fixed; ++fixed)
      moved = moved.drop_front();
    Shape before = shapeOf(reshape.getInput());
    if (ArrayRef(before).take_back(moved.size()) != ArrayRef(shapeOf(reshape)).drop_front(fixed))
      return rewriter.notifyMatchFailure(op, "the reshape changes an axis that moves");

    auto leading = static_cast<int64_t>(before.size() - moved.size());
    auto perm = llvm::to_vector(llvm::seq(leading));
    for (int64_t axis : moved)
      perm.push_back(axis - fixed + leading);
    GraphBuilder builder = builderFor(rewriter, {reshape, op});
    replaceValue(rewriter, op, builder.transpose(reshape.getInput(), perm));
    return success();
  }
};

/// conv(pad(x, 0)) -> conv(x) with more padding, also across a transpose. A pool cannot do the
/// same, since its own padding takes no part.
struct MergePadIntoConv final : OpRewritePattern<ConvOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(ConvOp conv, PatternRewriter &rewriter) const override {
    Value padded = conv.getInput();
    auto perm = llvm::to_vector(llvm::seq(rankOf(padded)));
    if (auto transpose = padded.getDefiningOp<TransposeOp>()) {
      perm.assign(transpose.getPerm().begin(), transpose.getPerm().end());
      padded = transpose.getInput();
    }
    auto pad = padded.getDefiningOp<PadOp>();
    if (!pad || !isSplatOf(pad.getFill(), 0))
      return rewriter.notifyMatchFailure(conv, "its input is not padded with zeros");

    Window window = conv.window();
    for (auto [amounts, total] :
         {std::pair(pad.getLow(), &window.low), std::pair(pad.getHigh(), &window.high)}) {
      if (amounts[perm.front()] != 0 || amounts[perm.back()] != 0)
        return rewriter.notifyMatchFailure(conv, "the batch or the channels are padded");
      for (auto [axis, sum] : llvm::zip(llvm::drop_begin(perm), *total)) {
        if (!provablyAtMost(0, amounts[axis]))
          return rewriter.notifyMatchFailure(conv, "the pad may crop");
        sum += amounts[axis];
      }
    }
    GraphBuilder builder = builderFor(rewriter, {pad, conv});
    replaceValue(rewriter, conv,
                 builder.conv(builder.transpose(pad.getInput(), perm), conv.getFilter(), window,
                              static_cast<int64_t>(conv.getGroups())));
    return success();
  }
};

} // namespace

void populateCleanUpPatterns(RewritePatternSet &patterns) {
  patterns.add<SinkBroadcast, DropMaskBroadcast, DropZeroBias, DropNeutralOperand, FoldPositionTest,
               TakePartOfConcat, TransposeBeforeRegrouping, MergePadIntoConv>(
      patterns.getContext());
}

} // namespace ingot
