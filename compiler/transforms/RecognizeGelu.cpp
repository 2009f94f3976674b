#include "compiler/transforms/Rewriting.h"

#include <numbers>

using namespace mlir;

namespace ingot {
namespace {

/// Whether rounding to float32, or to `element` if that is finer, explains the difference.
bool roundsTo(double value, double exact, Type element) {
  double epsilon = element.isF64() ? std::numeric_limits<double>::epsilon()
                                   : std::numeric_limits<float>::epsilon();
  return std::abs(value - exact) <= epsilon * std::abs(exact);
}

/// Sees `tensor` as `factor * (1 + erf(value))`.
std::optional<Scaled> matchOnePlusErf(Value tensor) {
  Scaled sum = scalingsOf(tensor).back();
  auto add = definedBy<BinaryOp>(sum.value, BinaryKind::Add);
  if (!add)
    return std::nullopt;
  for (auto [constant, other] : eitherOrder(add)) {
    Scaled term = scalingsOf(other).back();
    auto erf = definedBy<UnaryOp>(term.value, UnaryKind::Erf);
    if (!erf || floatSplatOf(constant) != term.factor)
      continue;
    Scaled found{erf.getInput(), sum.factor * term.factor, {erf, add}};
    llvm::append_range(found.ops, llvm::concat<Operation *>(term.ops, sum.ops));
    return found;
  }
  return std::nullopt;
}

/// 0.5 * x * (1 + erf(x / sqrt(2))) -> gelu(x), wherever the half is applied.
struct RecognizeGelu final : OpRewritePattern<BinaryOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(BinaryOp root, PatternRewriter &rewriter) const override {
    Scaled whole = scalingsOf(root).back();
    auto mul = definedBy<BinaryOp>(whole.value, BinaryKind::Mul);
    if (!mul)
      return rewriter.notifyMatchFailure(root, "it is not a product");
    Type element = elementOf(root);
    for (auto [linear, other] : eitherOrder(mul)) {
      std::optional<Scaled> gate = matchOnePlusErf(other);
      if (!gate)
        continue;
      // x may itself be a scaled value, so every way to peel the two is tried.
      for (const Scaled &inside : scalingsOf(gate->value))
        for (const Scaled &outside : scalingsOf(linear)) {
          if (inside.value != outside.value || inside.value.getType() != root.getType() ||
              !roundsTo(inside.factor, 1 / std::numbers::sqrt2, element) ||
              !roundsTo(whole.factor * outside.factor * gate->factor, 0.5, element))
            continue;
          SmallVector<Operation *> ops(inside.ops.begin(), inside.ops.end());
          ops.append(gate->ops);
          ops.append(outside.ops);
          ops.push_back(mul);
          ops.append(whole.ops);
          GraphBuilder builder = builderFor(rewriter, ops);
          noteRewrite(builder.loc, "GELUs recognised");
          replaceValue(rewriter, root, builder.unary(UnaryKind::Gelu, inside.value));
          return success();
        }
    }
    return rewriter.notifyMatchFailure(root, "its factors are not x / 2 and 1 + erf(x / sqrt(2))");
  }
};

} // namespace

void populateGeluPatterns(RewritePatternSet &patterns) {
  patterns.add<RecognizeGelu>(patterns.getContext());
}

} // namespace ingot
