// Normalisation, softmax and output heads.
#include "compiler/import/Layers.h"

#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

Value batchNorm(Node &n) {
  n.ignore({"momentum", "use_global_stats", "key", "ndev"});
  Value x = n.widen(n.input(0));
  auto operand = [&](size_t number) { return n.cast(n.input(number), elementOf(x)); };
  Value scale =
      n.flag("fix_gamma", true) ? n.broadcast(n.like(x, 1), shapeOf(operand(2))) : operand(1);
  auto op = BatchNormOp::create(n.builder, n.loc, x.getType(), TypeRange(), x, scale, operand(2),
                                operand(3), operand(4), n.axis("axis", 1, rankOf(x)),
                                APFloat(n.real("eps", 1e-3)));
  Value y = n.verified(op);
  // What is called the variance is the reciprocal of the deviation. The other kinds set neither.
  if (n.flag("output_mean_var") && n.source.op == "BatchNorm") {
    Value variance = n.add(operand(4), n.like(x, n.real("eps", 1e-3)));
    n.addOutput(operand(3));
    n.addOutput(n.reciprocal(n.unary(UnaryKind::Sqrt, variance)));
  }
  return n.cast(y, elementOf(n.input(0)));
}

Value dropout(Node &n) {
  n.ignore({"p", "axes"});
  n.choice("mode", {"training"});
  Value x = n.input(0);
  return DropoutOp::create(n.builder, n.loc, x.getType(), TypeRange(), x).getResult();
}

/// Scales and shifts along `axis`, by the second and third inputs.
Value scaleAndShift(Node &n, Value x, int64_t axis) {
  auto vector = [&](size_t number) {
    n.requireEqual(shapeOf(n.inputOfRank(number, 1, 1))[0], shapeOf(x)[axis],
                   "the lengths of a weight and of its axis");
    return n.along(n.input(number), axis, rankOf(x));
  };
  return n.add(n.mul(n.cast(x, elementOf(n.input(0))), vector(1)), vector(2));
}

/// Adds the mean and the deviation along `axis` as outputs of `shape`, if they are asked for.
void addMoments(Node &n, Value x, int64_t axis, ArrayRef<Extent> shape) {
  if (!n.flag("output_mean_var"))
    return;
  Moments moments = momentsOver(n, x, axis);
  Value deviation =
      n.unary(UnaryKind::Sqrt, n.add(moments.variance, n.like(x, n.real("eps", 1e-5))));
  for (Value moment : {moments.mean, deviation})
    n.addOutput(n.cast(n.reshape(moment, shape), elementOf(n.input(0))));
}

/// MXNet 1 has a scale and a shift for each group, and not for each channel.
Value groupNorm(Node &n) {
  Value x = n.widen(n.inputOfRank(0, 3));
  Shape shape = shapeOf(x);
  int64_t groups = n.positive("num_groups", 1);
  Value grouped = inGroups(n, x, groups);
  addMoments(n, grouped, 2, {shape[0], groups});
  return n.reshape(scaleAndShift(n, n.layerNorm(grouped, n.real("eps", 1e-5)), 1), shape);
}

Value layerNorm(Node &n) {
  Value x = n.widen(n.input(0));
  int64_t axis = n.axis("axis", -1, rankOf(x));
  int64_t last = rankOf(x) - 1;
  addMoments(n, x, axis, replaceAxis(shapeOf(x), axis, {1}));
  Value y = n.layerNorm(n.moveAxis(x, axis, last), n.real("eps", 1e-5));
  return n.moveAxis(scaleAndShift(n, y, last), last, axis);
}

Value instanceNorm(Node &n) {
  Value x = n.widen(n.inputOfRank(0, 3));
  Value y = n.layerNorm(n.mergeAxes(x, 2), n.real("eps", 1e-3));
  return scaleAndShift(n, n.reshape(y, shapeOf(x)), 1);
}

Value l2Normalization(Node &n) {
  Value x = n.widen(n.inputOfRank(0, 2));
  StringRef mode = n.choice("mode", {"instance", "channel", "spatial"});
  Axes axes = axisRange(mode == "spatial" ? 2 : 1, mode == "channel" ? 2 : rankOf(x));
  Value total =
      n.add(n.reduceOver(ReduceKind::Sum, n.mul(x, x), axes), n.like(x, n.real("eps", 1e-10)));
  return n.cast(n.div(x, n.unary(UnaryKind::Sqrt, total)), elementOf(n.input(0)));
}

Value softmax(Node &n, double sign, bool log) {
  Value x = n.cast(n.input(0), n.type("dtype", elementOf(n.input(0))));
  x = n.times(x, sign / n.real("temperature", 1));
  int64_t axis = n.axis("axis", -1, rankOf(x));
  if (!n.flag("use_length"))
    return n.softmaxAlong(x, axis, log);
  Value lengths = n.inputOfShape(1, rankOf(x) == 1 ? Shape{1} : replaceAxis(shapeOf(x), axis, {}));
  lengths = n.reshape(n.toIndex(lengths), replaceAxis(shapeOf(x), axis, {1}));
  Value counts = n.compare(CompareKind::Lt, n.positions(shapeOf(x), axis), lengths);
  x = n.select(counts, x, n.like(x, -std::numeric_limits<double>::infinity()));
  return n.select(counts, n.softmaxAlong(x, axis, log), n.like(x, 0));
}

Value softmaxOutput(Node &n) {
  n.ignore({"grad_scale", "ignore_label", "use_ignore", "normalization", "out_grad", "smooth_alpha",
            "preserve_shape"});
  if (n.flag("multi_output"))
    return n.softmaxAlong(n.inputOfRank(0, 2), 1);
  Value x = n.inputOfRank(0, 1);
  return n.reshape(n.softmax(n.flag("preserve_shape") ? x : n.mergeAxes(x, 1)), shapeOf(x));
}

/// The prediction that a loss would judge.
Value prediction(Node &n) {
  n.ignore({"grad_scale", "valid_thresh", "normalization", "margin", "regularization_coefficient",
            "use_linear"});
  return n.input(0);
}

} // namespace

void addLayers(OperatorTable &table) {
  table.add("BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm", batchNorm);
  table.add("Dropout", dropout);
  table.add("LayerNorm", layerNorm);
  table.add("GroupNorm", groupNorm);
  table.add("InstanceNorm", instanceNorm);
  table.add("L2Normalization", l2Normalization);
  table.add("LRN", [](Node &n) {
    return normaliseLocally(n, n.inputOfRank(0, 4, 4), n.positive("nsize"), n.real("alpha", 1e-4),
                            n.real("beta", 0.75), n.real("knorm", 2));
  });
  table.add("softmax", [](Node &n) { return softmax(n, 1, false); });
  table.add("softmin", [](Node &n) { return softmax(n, -1, false); });
  table.add("log_softmax", [](Node &n) { return softmax(n, 1, true); });
  table.add("SoftmaxActivation", [](Node &n) {
    return n.choice("mode", {"instance", "channel"}) == "instance"
               ? n.softmax(n.input(0))
               : n.softmaxAlong(n.inputOfRank(0, 2), 1);
  });
  table.add("SoftmaxOutput Softmax", softmaxOutput);
  table.add("LinearRegressionOutput MAERegressionOutput SVMOutput MakeLoss make_loss", prediction);
  table.add("LogisticRegressionOutput",
            [](Node &n) { return n.unary(UnaryKind::Sigmoid, prediction(n)); });
}

} // namespace ingot::mxnet
