// Normalisation, and the operators that mean something else in training.
#include "compiler/import/KnownValues.h"
#include "compiler/import/Layers.h"
#include "compiler/import/onnx/Operands.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// Checks an op that has intermediate results, and gives those to the node.
template <typename Op>
Value withIntermediates(Node &n, Op op) {
  for (auto [number, value] : llvm::enumerate(op.getIntermediates()))
    n.setOutput(number + 1, value);
  return n.verified(op);
}

void requireTestMode(Node &n) {
  if (n.opset() < 7 && !n.flag("is_test"))
    throw ModelError("attribute 'is_test' must be 1; export for inference");
}

Value dropout(Node &n) {
  requireTestMode(n);
  Value x = n.input(0);
  n.ignore({"ratio", "seed"});
  Value ratio = n.optionalInput(1);
  Value training = n.optionalInput(2);
  if (training && knownNumber(n, training) != 0 && !(ratio && knownNumber(n, ratio) == 0))
    throw ModelError("input 'training_mode' must be a constant false; export for inference");
  SmallVector<Type, 1> mask;
  if (n.outputCount() > 1)
    mask.push_back(tensorType(shapeOf(x), n.opset() < 10 ? elementOf(x) : n.builder.getI1Type()));
  return withIntermediates(n, DropoutOp::create(n.builder, n.loc, x.getType(), mask, x));
}

/// Normalises by the batch's own statistics, and returns the running ones moved toward them.
Value batchNormalizationInTraining(Node &n) {
  Value x = n.widen(n.inputOfRank(0, 2));
  Axes axes = axisRange(0, rankOf(x));
  axes.erase(axes.begin() + 1);
  auto channels = [&](size_t i) {
    return n.fitting(n.along(n.cast(n.floatInput(i), elementOf(x)), 1, rankOf(x)), shapeOf(x));
  };
  auto [mean, centred, variance] = momentsOver(n, x, axes);
  double momentum = n.real("momentum", 0.9F);
  for (auto [i, batch] : {std::pair{3, mean}, {4, variance}}) {
    Value moved = n.add(n.times(channels(i), momentum), n.times(batch, 1 - momentum));
    n.setOutput(i - 2, n.cast(n.mergeAxes(moved, 0), elementOf(n.input(i))));
  }
  Value deviation = n.unary(UnaryKind::Sqrt, n.add(variance, n.like(x, n.real("epsilon", 1e-5F))));
  return n.cast(n.add(n.mul(n.div(centred, deviation), channels(1)), channels(2)),
                elementOf(n.floatInput(0)));
}

Value batchNormalization(Node &n) {
  if (n.flag("training_mode"))
    return batchNormalizationInTraining(n);
  requireTestMode(n);
  n.ignore({"momentum"});
  if (!n.flag("spatial", true))
    throw ModelError("attribute 'spatial' is 0, but only 1 is supported");
  if (n.needs(3) || n.needs(4))
    throw ModelError("the batch's own mean and variance have no value in inference");

  // The statistics may be of other types than the input.
  Type element = elementOf(n.floatInput(0));
  for (size_t number : {1, 3})
    if (elementOf(n.floatInput(number)) != element)
      element = element.isF64() || elementOf(n.input(number)).isF64() ? Type(n.builder.getF64Type())
                                                                      : n.builder.getF32Type();
  auto operand = [&](size_t number) { return n.cast(n.floatInput(number), element); };
  Value x = rankOf(n.inputOfRank(0, 1)) == 1 ? n.insertAxis(operand(0), 1) : operand(0);
  SmallVector<Type, 4> statistics(std::min<size_t>(n.outputCount(), 5) - 1, operand(3).getType());
  Value y = withIntermediates(n, BatchNormOp::create(n.builder, n.loc, x.getType(), statistics, x,
                                                     operand(1), operand(2), operand(3), operand(4),
                                                     1, APFloat(n.real("epsilon", 1e-5F))));
  return n.cast(n.reshape(y, shapeOf(n.input(0))), elementOf(n.input(0)));
}

/// The first input in the type that its statistics are computed in, which is never narrower.
Value stashed(Node &n) {
  Value x = n.widen(n.floatInput(0));
  return n.has("stash_type") && n.type("stash_type").isF64() ? n.cast(x, n.builder.getF64Type())
                                                             : x;
}

/// Zero mean and unit variance over all axes from `first` on.
Value standardise(Node &n, Value x, int64_t first) {
  return n.reshape(n.layerNorm(n.mergeAxes(x, first), n.real("epsilon", 1e-5F)), shapeOf(x));
}

Value rootMeanSquare(Node &n, Value x, ArrayRef<int64_t> axes, double epsilon) {
  Value meanSquare = n.reduceOver(ReduceKind::Mean, n.mul(x, x), axes);
  return n.unary(UnaryKind::Sqrt, n.add(meanSquare, n.like(x, epsilon)));
}

Value layerNormalization(Node &n) {
  Value x = stashed(n);
  int64_t first = resolveAxis(n.integer("axis", -1), rankOf(x));
  if (n.needs(1) || n.needs(2)) {
    Type stash = n.has("stash_type") ? n.type("stash_type") : n.builder.getF32Type();
    Axes axes = axisRange(first, rankOf(x));
    Value mean = n.reduceOver(ReduceKind::Mean, x, axes);
    Value deviation = rootMeanSquare(n, n.sub(x, mean), axes, n.real("epsilon", 1e-5F));
    n.setOutput(1, n.cast(mean, stash));
    n.setOutput(2, n.cast(n.reciprocal(deviation), stash));
  }
  Value y = n.cast(standardise(n, x, first), elementOf(n.input(0)));
  y = n.mul(y, n.fitting(n.input(1), shapeOf(x)));
  return n.optionalInput(2) ? n.add(y, n.fitting(n.input(2), shapeOf(x))) : y;
}

Value rmsNormalization(Node &n) {
  Value x = stashed(n);
  Axes axes = axisRange(resolveAxis(n.integer("axis", -1), rankOf(x)), rankOf(x));
  Value y = n.div(x, rootMeanSquare(n, x, axes, n.real("epsilon", 1e-5F)));
  return n.mul(n.cast(y, elementOf(n.input(1))), n.fitting(n.input(1), shapeOf(x)));
}

/// Scales and shifts along axis 1, by the second and third inputs.
Value scaleChannels(Node &n, Value x) {
  auto channels = [&](size_t i) {
    return n.fitting(n.along(n.input(i), 1, rankOf(x)), shapeOf(x));
  };
  return n.add(n.mul(n.cast(x, elementOf(n.input(0))), channels(1)), channels(2));
}

Value instanceNormalization(Node &n) {
  return scaleChannels(n, standardise(n, n.widen(n.inputOfRank(0, 2)), 2));
}

/// Before opset 21, scale and bias have one value for each group and not for each channel.
Value groupNormalization(Node &n) {
  Shape shape = shapeOf(n.inputOfRank(0, 2));
  int64_t groups = countAttribute(n, "num_groups");
  Extent size = floorDiv(shape[1], groups) * product(ArrayRef(shape).drop_front(2));
  Value y = standardise(n, n.reshape(stashed(n), {shape[0], groups, size}), 2);
  return n.opset() < 21 ? n.reshape(scaleChannels(n, y), shape)
                        : scaleChannels(n, n.reshape(y, shape));
}

Value meanVarianceNormalization(Node &n) {
  Value x = n.widen(n.floatInput(0));
  Axes axes = resolveAxes(n.integers("axes", Axes{0, 2, 3}), rankOf(x));
  Value centred = n.sub(x, n.reduceOver(ReduceKind::Mean, x, axes));
  Value y = n.div(centred, n.add(rootMeanSquare(n, centred, axes, 0), n.like(x, 1e-9)));
  return n.cast(y, elementOf(n.input(0)));
}

Value lpNormalization(Node &n) {
  Value x = n.widen(n.floatInput(0));
  int64_t axis = resolveAxis(n.integer("axis", -1), rankOf(x));
  int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2)
    throw ModelError("attribute 'p' is {0}, but must be 1 or 2", p);
  Value norm = p == 1 ? n.reduce(ReduceKind::Sum, n.unary(UnaryKind::Abs, x), axis)
                      : n.unary(UnaryKind::Sqrt, n.reduce(ReduceKind::Sum, n.mul(x, x), axis));
  Value zero = n.like(x, 0);
  return n.cast(n.select(n.compare(CompareKind::Eq, norm, zero), zero, n.div(x, norm)),
                elementOf(n.input(0)));
}

Value localResponseNormalization(Node &n) {
  Value x = n.inputOfRank(0, 2);
  int64_t size = countAttribute(n, "size");
  return normaliseLocally(n, x, size, n.real("alpha", 1e-4F), n.real("beta", 0.75F),
                          n.real("bias", 1));
}

} // namespace

void addNormalization(OperatorTable &table) {
  table.add("BatchNormalization", 6, batchNormalization);
  table.add("Dropout", 6, dropout);
  table.add("GroupNormalization", 18, groupNormalization);
  table.add("InstanceNormalization", 6, instanceNormalization);
  table.add("LayerNormalization", 17, layerNormalization);
  table.add("LpNormalization", 1, lpNormalization);
  table.add("LRN", 1, localResponseNormalization);
  table.add("MeanVarianceNormalization", 9, meanVarianceNormalization);
  table.add("RMSNormalization", 23, rmsNormalization);
}

} // namespace ingot::onnx
