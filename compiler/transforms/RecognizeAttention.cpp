#include "compiler/transforms/Rewriting.h"

using namespace mlir;

namespace ingot {
namespace {

/// Enough for relative positions, a causal mask and a padding mask.
constexpr int maxBiases = 3;

Shape batchOf(Value matrices) { return Shape(ArrayRef(shapeOf(matrices)).drop_back(2)); }
Shape matrixOf(Value matrices) { return Shape(ArrayRef(shapeOf(matrices)).take_back(2)); }

/// What has been found so far, going back from the last product to the first.
struct Match {
  /// The last product first.
  SmallVector<Operation *> ops;
  MatMulOp scores;
  double scale = 1;
  SmallVector<Value, 2> biases;
  Value condition;
  bool conditionKeeps = true;
  double fill = 0;
  bool zeroNan = false;
  /// The batch axes that the biases and the condition are laid out for.
  std::optional<Shape> batch;

  /// Passes a reshape that leaves each matrix as it is.
  Value skipRegrouping(Value value) {
    auto reshape = value.getDefiningOp<ReshapeOp>();
    if (!reshape || rankOf(reshape.getInput()) < 2 ||
        matrixOf(reshape.getInput()) != matrixOf(value))
      return value;
    ops.push_back(reshape);
    return reshape.getInput();
  }

  /// Passes `select(isnan(p), 0, p)`.
  Value skipZeroNan(Value value) {
    value = skipRegrouping(value);
    auto select = value.getDefiningOp<SelectOp>();
    auto test = select ? definedBy<UnaryOp>(select.getCondition(), UnaryKind::IsNaN) : UnaryOp();
    if (!test || test.getInput() != select.getOnFalse() || !isSplatOf(select.getOnTrue(), 0) ||
        test.getInput().getType() != value.getType())
      return value;
    zeroNan = true;
    ops.append({select, test});
    return skipRegrouping(test.getInput());
  }

  /// Passes a select between the scores and a constant.
  Value skipMask(Value value) {
    value = skipRegrouping(value);
    auto select = value.getDefiningOp<SelectOp>();
    if (!select)
      return value;
    conditionKeeps = floatSplatOf(select.getOnFalse()).has_value();
    Value kept = conditionKeeps ? select.getOnTrue() : select.getOnFalse();
    std::optional<double> constant =
        floatSplatOf(conditionKeeps ? select.getOnFalse() : select.getOnTrue());
    if (!constant || kept.getType() != value.getType())
      return value;
    condition = select.getCondition();
    fill = *constant;
    batch = batchOf(value);
    ops.push_back(select);
    return skipRegrouping(kept);
  }

  /// Takes `matmul(query, key) * scale`.
  bool takeProduct(Value value) {
    Scaled after = scalingsOf(value).back();
    ops.append(after.ops);
    Scaled before = scalingsOf(skipRegrouping(after.value)).back();
    ops.append(before.ops);
    scale = after.factor * before.factor;
    scores = before.value.getDefiningOp<MatMulOp>();
    if (!scores || !std::isfinite(static_cast<float>(scale)))
      return false;
    ops.push_back(scores);
    return true;
  }

  /// Takes that product with up to `room` biases, none of which may make it larger.
  bool takeScores(Value value, int room = maxBiases) {
    auto add = definedBy<BinaryOp>(value, BinaryKind::Add);
    if (!add)
      return takeProduct(value);
    if (room == 0 || (batch && *batch != batchOf(value)))
      return false;
    batch = batchOf(value);
    ops.push_back(add);
    size_t count = ops.size();
    for (auto [term, bias] : eitherOrder(add)) {
      if (term.getType() == value.getType() && takeScores(term, room - 1)) {
        biases.push_back(bias);
        return true;
      }
      ops.truncate(count);
    }
    return false;
  }

  [[nodiscard]] bool hasOutsideUsers() const {
    return llvm::any_of(ArrayRef(ops).drop_front(), [&](Operation *op) {
      return llvm::any_of(op->getUses(), [&](OpOperand &use) {
        // The last product's right operand is `value`, which stays.
        return !llvm::is_contained(ops, use.getOwner()) ||
               (use.getOwner() == ops.front() && use.getOperandNumber() == 1) ||
               llvm::is_contained(biases, use.get()) || use.get() == condition;
      });
    });
  }
};

/// Whether the operands of `product` can take `batch` for their batch axes.
bool canRegroup(MatMulOp product, const Shape &batch) {
  return batchOf(product.getLhs()) == batchOf(product.getRhs()) &&
         ingot::product(batchOf(product)) == ingot::product(batch);
}

/// matmul(softmax(select(keep, matmul(q, k) * scale + bias, fill)), v) -> attention(q, k, v). The
/// select and the scale are optional, there may be no bias or several, NaN probabilities may be
/// replaced by 0, and the batch axes may be regrouped on the way.
struct RecognizeAttention final : OpRewritePattern<MatMulOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(MatMulOp root, PatternRewriter &rewriter) const override {
    if (!elementOf(root).isF32())
      return rewriter.notifyMatchFailure(root, "it is not in float32");
    Match match{.ops = {root}};
    auto softmax = match.skipZeroNan(root.getLhs()).getDefiningOp<SoftmaxOp>();
    if (!softmax || softmax.getLog())
      return rewriter.notifyMatchFailure(root, "the left operand is not a softmax");
    match.ops.push_back(softmax);
    if (!match.takeScores(match.skipMask(softmax.getInput())))
      return rewriter.notifyMatchFailure(root, "the scores are not a scaled and masked product");
    if (match.hasOutsideUsers())
      return rewriter.notifyMatchFailure(root, "the scores would have to be computed twice");
    Shape batch = match.batch.value_or(batchOf(match.scores));
    bool regroupsScores = batch != batchOf(match.scores);
    bool regroupsValue = batch != batchOf(root.getLhs());
    if ((regroupsScores && !canRegroup(match.scores, batch)) ||
        (regroupsValue && !canRegroup(root, batch)))
      return rewriter.notifyMatchFailure(root, "batch axes that broadcast are regrouped");

    GraphBuilder builder = builderFor(rewriter, llvm::to_vector(llvm::reverse(match.ops)));
    auto regroupIf = [&](bool regroups, Value matrices) {
      Shape shape = batch;
      shape.append(matrixOf(matrices));
      return regroups ? builder.reshape(matrices, shape) : matrices;
    };
    Value query = regroupIf(regroupsScores, match.scores.getLhs());
    Value key = regroupIf(regroupsScores, match.scores.getRhs());
    Value value = regroupIf(regroupsValue, root.getRhs());
    Value bias;
    for (Value term : match.biases)
      bias = bias ? builder.add(bias, term) : term;
    Value keep = match.condition;
    if (keep && !match.conditionKeeps)
      keep = builder.unary(UnaryKind::Not, keep);
    noteRewrite(builder.loc, "attentions recognised");
    replaceValue(rewriter, root,
                 builder.create<AttentionOp>(root.getType(), query, key, value, bias, keep,
                                             APFloat(match.scale), APFloat(match.fill),
                                             match.zeroNan));
    return success();
  }
};

} // namespace

void populateAttentionPatterns(RewritePatternSet &patterns) {
  patterns.add<RecognizeAttention>(patterns.getContext());
}

} // namespace ingot
