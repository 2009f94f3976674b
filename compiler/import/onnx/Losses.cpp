// Losses over `[N, classes, positions...]`.
#include "compiler/import/Ordered.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

Value negativeLogLikelihood(Node &n, Value logProbabilities) {
  int64_t rank = rankOf(logProbabilities);
  Shape shape = replaceAxis(shapeOf(logProbabilities), 1, {});
  Value labels = n.inputOfRank(1, rank - 1, rank - 1);
  for (auto [extent, given] : llvm::zip(shape, shapeOf(labels)))
    n.requireEqual(extent, given, "the extents of the scores and the labels");
  labels = n.reshape(n.cast(labels, n.builder.getI64Type()), shape);

  Value counted = n.scalar(1, n.builder.getI1Type());
  if (n.has("ignore_index")) {
    counted = n.compare(CompareKind::Ne, labels, n.size(n.integer("ignore_index")));
    labels = n.select(counted, labels, n.size(0));
  }
  requireWithin(n, n.sizes(), labels, shapeOf(logProbabilities)[1] - 1, "labels");
  Axes sources{0, -1};
  sources.append(axisRange(1, rank - 1));
  Value picked = n.gather(logProbabilities, labels, sources, shape);
  Value weights = n.optionalInput(2) ? n.take(n.widen(n.inputOfRank(2, 1, 1)), 0, labels)
                                     : n.broadcast(n.like(picked, 1), shape);
  auto ifCounted = [&](Value x) { return n.select(counted, x, n.like(x, 0)); };
  auto total = [&](Value x) {
    return n.onlyElement(n.reduce(ReduceKind::Sum, x, axisRange(0, rank - 1)));
  };

  Value loss = ifCounted(n.unary(UnaryKind::Neg, n.mul(picked, weights)));
  StringRef reduction = n.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none")
    loss = reduction == "sum" ? total(loss) : n.div(total(loss), total(ifCounted(weights)));
  return n.cast(loss, elementOf(n.input(0)));
}

Value scores(Node &n) {
  n.inputOfRank(0, 2);
  return n.widen(n.floatInput(0));
}

Value softmaxCrossEntropy(Node &n) {
  Value logProbabilities = n.softmaxAlong(scores(n), 1, /*log=*/true);
  n.setOutput(1, n.cast(logProbabilities, elementOf(n.input(0))));
  return negativeLogLikelihood(n, logProbabilities);
}

} // namespace

void addLosses(OperatorTable &table) {
  table.add("NegativeLogLikelihoodLoss", 12,
            [](Node &n) { return negativeLogLikelihood(n, scores(n)); });
  table.add("SoftmaxCrossEntropyLoss", 12, softmaxCrossEntropy);
}

} // namespace ingot::onnx
