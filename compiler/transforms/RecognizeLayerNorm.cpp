#include "compiler/transforms/Rewriting.h"

using namespace mlir;

namespace ingot {
namespace {

/// Steps from a result back to an operand, and remembers the ops that it passes. Each step returns
/// null if the value has another form, or is null itself.
class Matcher {
public:
  /// v in `sqrt(v)` or `v ^ 0.5`.
  Value underRoot(Value value) {
    if (auto root = take<UnaryOp>(value, UnaryKind::Sqrt))
      return root.getInput();
    return baseOf(value, 0.5);
  }

  /// v in `1 / sqrt(v)` or `v ^ -0.5`.
  Value underReciprocalRoot(Value value) {
    if (auto div = take<BinaryOp>(value, BinaryKind::Div))
      return isSplatOf(div.getLhs(), 1) ? underRoot(div.getRhs()) : Value();
    return baseOf(value, -0.5);
  }

  /// v in `v * v` or `v ^ 2`.
  Value squared(Value value) {
    if (auto mul = take<BinaryOp>(value, BinaryKind::Mul))
      return mul.getLhs() == mul.getRhs() ? mul.getLhs() : Value();
    return baseOf(value, 2);
  }

  /// v in `v + epsilon`. A value with nothing added is its own v.
  Value withoutEpsilon(Value value, double &epsilon) {
    auto add = take<BinaryOp>(value, BinaryKind::Add);
    if (!add)
      return value;
    for (auto [term, other] : eitherOrder(add))
      if (std::optional<double> constant = floatSplatOf(other)) {
        epsilon = *constant;
        return term;
      }
    return {};
  }

  template <typename Op, typename Kind>
  Op take(Value value, Kind kind) {
    Op op = value ? definedBy<Op>(value, kind) : Op();
    if (op)
      ops.push_back(op);
    return op;
  }

  SmallVector<Operation *> ops;

private:
  Value baseOf(Value value, double exponent) {
    auto power = take<BinaryOp>(value, BinaryKind::Pow);
    return power && floatSplatOf(power.getRhs()) == exponent ? power.getLhs() : Value();
  }
};

/// Normalises over neighbouring `axes`, by making them one axis and the last.
Value normalize(GraphBuilder &builder, Value input, ArrayRef<int64_t> axes, double epsilon) {
  Shape shape = shapeOf(input);
  int64_t axis = axes.front();
  Shape merged(ArrayRef(shape).take_front(axis));
  merged.push_back(product(ArrayRef(shape).slice(axis, axes.size())));
  llvm::append_range(merged, ArrayRef(shape).drop_front(axes.back() + 1));
  auto last = static_cast<int64_t>(merged.size()) - 1;
  Value rows = builder.moveAxis(builder.reshape(input, merged), axis, last);
  return builder.reshape(builder.moveAxis(builder.layerNorm(rows, epsilon), last, axis), shape);
}

/// d / sqrt(mean(d * d) + epsilon) -> layer_norm(x), where d = x - mean(x).
struct RecognizeLayerNorm final : OpRewritePattern<BinaryOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(BinaryOp root, PatternRewriter &rewriter) const override {
    bool divides = root.getKind() == BinaryKind::Div;
    if ((!divides && root.getKind() != BinaryKind::Mul) || !elementOf(root).isFloat())
      return rewriter.notifyMatchFailure(root, "it is not a quotient or a product of floats");
    Value centred = root.getLhs();
    Value spread = root.getRhs();
    if (!divides && definedBy<BinaryOp>(spread, BinaryKind::Sub))
      std::swap(centred, spread);

    Matcher match{{root}};
    double epsilon = 0;
    Value radicand = divides ? match.underRoot(spread) : match.underReciprocalRoot(spread);
    auto variance = match.take<ReduceOp>(match.withoutEpsilon(radicand, epsilon), ReduceKind::Mean);
    if (!variance || match.squared(variance.getInput()) != centred)
      return rewriter.notifyMatchFailure(root, "it does not divide a value by its own deviation");
    auto sub = match.take<BinaryOp>(centred, BinaryKind::Sub);
    auto mean = sub ? match.take<ReduceOp>(sub.getRhs(), ReduceKind::Mean) : ReduceOp();
    if (!mean || mean.getInput() != sub.getLhs())
      return rewriter.notifyMatchFailure(root, "the value is not centred on its own mean");
    ArrayRef<int64_t> axes = mean.getAxes();
    if (axes != variance.getAxes() || mean.getInput().getType() != root.getType())
      return rewriter.notifyMatchFailure(root, "the mean and the variance cover different axes");
    if (axes.empty() || std::cmp_not_equal(axes.back() - axes.front() + 1, axes.size()))
      return rewriter.notifyMatchFailure(root, "the axes are not neighbours");

    GraphBuilder builder = builderFor(rewriter, llvm::to_vector(llvm::reverse(match.ops)));
    noteRewrite(builder.loc, "layer norms recognised");
    replaceValue(rewriter, root, normalize(builder, mean.getInput(), axes, epsilon));
    return success();
  }
};

} // namespace

void populateLayerNormPatterns(RewritePatternSet &patterns) {
  patterns.add<RecognizeLayerNorm>(patterns.getContext());
}

} // namespace ingot
