#include "compiler/transforms/Rewriting.h"

#include "compiler/transforms/Passes.h"

#include "mlir/IR/Remarks.h"

using namespace mlir;

namespace ingot {
namespace {

/// More than any exporter writes in a row. It keeps matching linear on a long chain.
constexpr size_t maxScalings = 4;

std::optional<Scaled> peelScaling(Scaled scaled) {
  auto op = scaled.value.getDefiningOp<BinaryOp>();
  if (!op || (op.getKind() != BinaryKind::Mul && op.getKind() != BinaryKind::Div))
    return std::nullopt;
  bool divides = op.getKind() == BinaryKind::Div;
  for (auto [value, other] : eitherOrder(op)) {
    std::optional<double> constant = floatSplatOf(other);
    if (!constant || value.getType() != op.getType() || (divides && value != op.getLhs()))
      continue;
    scaled.value = value;
    scaled.factor = divides ? scaled.factor / *constant : scaled.factor * *constant;
    scaled.ops.push_back(op);
    return scaled;
  }
  return std::nullopt;
}

} // namespace

GreedyRewriteConfig rewriteConfig(ParameterAnalysis &parameters) {
  return GreedyRewriteConfig()
      .setUseTopDownTraversal()
      .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled)
      .setListener(&parameters);
}

void applyPatterns(ModuleOp module, const FrozenRewritePatternSet &patterns,
                   ParameterAnalysis &parameters) {
  // Stopping short of a fixed point leaves a program that is just as right.
  (void)applyPatternsGreedily(module, patterns, rewriteConfig(parameters));
}

GraphBuilder builderFor(RewriterBase &rewriter, ArrayRef<Operation *> replaced) {
  return {rewriter, rewriter.getFusedLoc(
                        llvm::map_to_vector(replaced, [](Operation *op) { return op->getLoc(); }))};
}

void noteRewrite(Location loc, StringRef what) {
  remark::passed(loc, remark::RemarkOpts::name(what).category(rewriteRemarks));
}

void replaceValue(RewriterBase &rewriter, Value old, Value value) {
  if (value.getType() != old.getType())
    value = GraphBuilder(rewriter, old.getLoc()).reshape(value, shapeOf(old));
  rewriter.replaceAllUsesWith(old, value);
  if (old.getDefiningOp()->use_empty())
    rewriter.eraseOp(old.getDefiningOp());
}

std::array<std::pair<Value, Value>, 2> eitherOrder(BinaryOp op) {
  return {{{op.getLhs(), op.getRhs()}, {op.getRhs(), op.getLhs()}}};
}

bool isSplatOf(Value tensor, int64_t number) {
  if (auto integer = dyn_cast_or_null<IntegerAttr>(splatOf(tensor)))
    return integer.getValue() == static_cast<uint64_t>(number);
  return floatSplatOf(tensor) == static_cast<double>(number);
}

SmallVector<Scaled, 3> scalingsOf(Value tensor) {
  SmallVector<Scaled, 3> scalings{{.value = tensor}};
  while (scalings.size() <= maxScalings) {
    std::optional<Scaled> next = peelScaling(scalings.back());
    if (!next)
      break;
    scalings.push_back(*next);
  }
  return scalings;
}

} // namespace ingot
