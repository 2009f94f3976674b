// Normalisation, dropout and losses.
#include "compiler/import/Layers.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Layout.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// Applies the vectors `Scale` and `Bias` along `axis`, where the op has them.
Value scaleAndShift(Node &n, Value x, int64_t axis) {
  for (auto [slot, kind] : {std::pair{"Scale", BinaryKind::Mul}, {"Bias", BinaryKind::Add}})
    if (n.hasInput(slot)) {
      Value vector = n.along(n.cast(n.floatInput(slot), elementOf(x)), axis, rankOf(x));
      x = n.binary(kind, x, n.fitting(vector, shapeOf(x)));
    }
  return x;
}

Value batchNorm(Node &n) {
  n.ignore({"momentum", "MomentumTensor"});
  bool usesStored = n.flag("use_global_stats");
  if (n.flag("trainable_statistics") && !usesStored)
    throw ModelError("'trainable_statistics', which normalises by the batch, is not supported");
  Value mean = n.floatInput("Mean");
  Value variance = n.floatInput("Variance");
  // An input of half precision has statistics in float32.
  Value x = n.cast(channelledInput(n), elementOf(mean));
  auto inputOr = [&](StringRef slot, double neutral) {
    return n.hasInput(slot) ? n.input(slot) : n.broadcast(n.like(mean, neutral), shapeOf(mean));
  };
  Value scale = inputOr("Scale", 1);
  Value bias = inputOr("Bias", 0);
  auto op = BatchNormOp::create(
      n.builder, n.loc, x.getType(), TypeRange{mean.getType(), variance.getType()}, x, scale, bias,
      mean, variance, channelAxis(n, x, "data_layout"), APFloat(n.real("epsilon", 1e-5)));
  n.setOutput("MeanOut", op.getIntermediates()[0]);
  n.setOutput("VarianceOut", op.getIntermediates()[1]);
  return n.cast(n.verified(op), elementOf(n.input()));
}

/// In inference Paddle never writes `Mask`.
Value dropout(Node &n) {
  n.ignore({"seed", "fix_seed", "Seed"});
  Value x = n.floatInput();
  Value y = n.verified(DropoutOp::create(n.builder, n.loc, x.getType(), TypeRange(), x));
  double dropped = n.real("dropout_prob", 0.5);
  StringRef mode = n.choice("dropout_implementation", {"downgrade_in_infer", "upscale_in_train"});
  return mode == "upscale_in_train" ? y : n.times(y, 1 - dropped);
}

/// The mean and the variance over the last axis of `rows`, in `shape`.
std::pair<Value, Value> momentsOf(Node &n, Value rows, ArrayRef<Extent> shape) {
  Moments moments = momentsOver(n, n.widen(rows), rankOf(rows) - 1);
  return {n.reshape(moments.mean, shape), n.reshape(moments.variance, shape)};
}

void setMoments(Node &n, Value rows) {
  if (!n.isRead("Mean") && !n.isRead("Variance"))
    return;
  Shape shape = shapeOf(rows);
  shape.pop_back();
  // Older versions list the rows on one axis.
  if (const Variable *declared = n.declaredOutput("Mean"); declared && declared->dims.size() == 1)
    shape = {product(shape)};
  auto [mean, variance] = momentsOf(n, rows, shape);
  n.setOutput("Mean", mean);
  n.setOutput("Variance", variance);
}

Value layerNorm(Node &n) {
  Value x = n.floatInput();
  int64_t first = resolveAxis(n.integer("begin_norm_axis", 1), rankOf(x));
  Value rows = n.mergeAxes(x, first);
  setMoments(n, rows);
  Value y = scaleAndShift(n, n.layerNorm(n.widen(rows), n.real("epsilon", 1e-5)), first);
  return n.cast(n.reshape(y, shapeOf(x)), elementOf(x));
}

Value groupNorm(Node &n) {
  Value input = channelledInput(n);
  int64_t axis = channelAxis(n, input, "data_layout");
  Value x = n.moveAxis(n.widen(input), axis, 1);
  int64_t groups = n.positive("groups");
  setMoments(n, inGroups(n, x, groups));
  Value y = scaleAndShift(n, normaliseGroups(n, x, groups, n.real("epsilon", 1e-5)), 1);
  return n.cast(n.moveAxis(y, 1, axis), elementOf(input));
}

Value instanceNorm(Node &n) {
  Value x = n.widen(channelledInput(n));
  Shape shape = shapeOf(x);
  Value rows = n.mergeAxes(x, 2);
  double epsilon = n.real("epsilon", 1e-5);
  if (n.isRead("SavedMean") || n.isRead("SavedVariance")) {
    auto [mean, variance] = momentsOf(n, rows, shape[0] * shape[1]);
    n.setOutput("SavedMean", mean);
    n.setOutput("SavedVariance",
                n.reciprocal(n.unary(UnaryKind::Sqrt, n.add(variance, n.like(x, epsilon)))));
  }
  return n.cast(scaleAndShift(n, n.reshape(n.layerNorm(rows, epsilon), shape), 1),
                elementOf(n.input()));
}

Value affineChannel(Node &n) {
  Value x = channelledInput(n);
  return scaleAndShift(n, x, channelAxis(n, x, "data_layout"));
}

/// Paddle's `alpha` weighs the sum of the squares, and not their mean.
Value localResponseNorm(Node &n) {
  Value x = channelledInput(n);
  int64_t axis = channelAxis(n, x, "data_format");
  int64_t size = n.positive("n", 5);
  Value y = normaliseLocally(n, n.moveAxis(x, axis, 1), size,
                             n.real("alpha", 1e-4) * static_cast<double>(size),
                             n.real("beta", 0.75), n.real("k", 2));
  return n.moveAxis(y, 1, axis);
}

/// The loss for `Label`, with extent 1 on the axis of the classes.
Value crossEntropy(Node &n, Value probabilities, int64_t axis) {
  // Paddle bounds the logarithm of 0.
  auto surprise = [&](Value p) {
    return n.clamp(n.unary(UnaryKind::Neg, n.unary(UnaryKind::Log, p)), {}, n.like(p, 1e20));
  };
  Value label = n.input("Label");
  Value ignored = n.size(n.integer("ignore_index", -100));
  Shape shape = shapeOf(probabilities);
  if (n.flag("soft_label"))
    return n.reduce(ReduceKind::Sum, n.mul(n.fitting(label, shape), surprise(probabilities)), axis);
  Extent classes = std::exchange(shape[axis], 1);
  Value index = withoutWrapping(n, n.reshape(label, shape), classes);
  Value counts =
      n.compare(CompareKind::Ne, n.cast(n.reshape(label, shape), elementOf(index)), ignored);
  Axes sources = indexedOn(axis, std::ssize(shape));
  Value picked = n.gather(probabilities, n.select(counts, index, n.size(0)), sources, shape);
  return n.select(counts, surprise(picked), n.like(picked, 0));
}

Value crossEntropyOfLastAxis(Node &n) {
  Value x = n.floatInput();
  Value loss = crossEntropy(n, x, resolveAxis(-1, rankOf(x)));
  return n.flag("soft_label") ? loss : n.reshape(loss, shapeOf(n.input("Label")));
}

void softmaxWithCrossEntropy(Node &n) {
  n.ignore({"numeric_stable_mode", "Label", "ignore_index", "soft_label"});
  Value x = n.floatInput("Logits");
  int64_t axis = resolveAxis(n.integer("axis", -1), rankOf(x));
  if (n.flag("use_softmax", true)) {
    // Paddle takes no logit to be more than 64 below the greatest, which bounds the loss.
    x = n.clamp(n.sub(x, n.reduce(ReduceKind::Max, x, axis)), n.like(x, -64), {});
    x = n.softmaxAlong(x, axis);
  }
  n.setOutput("Softmax", x);
  if (n.isRead("Loss"))
    n.setOutput("Loss", crossEntropy(n, x, axis));
}

Value smoothLabels(Node &n) {
  Value x = n.floatInput();
  Extent classes = shapeOf(x)[resolveAxis(-1, rankOf(x))];
  Value prior = n.hasInput("PriorDist") ? n.reshape(n.input("PriorDist"), {classes})
                                        : n.reciprocal(n.cast(n.size(classes), elementOf(x)));
  double share = n.real("epsilon", 0);
  return n.add(n.times(x, 1 - share), n.times(prior, share));
}

} // namespace

void addLayers(OperatorTable &table) {
  for (StringRef type : {"batch_norm", "sync_batch_norm"}) {
    table.add(type, batchNorm, "Y");
    table.spell(type, {type, "X Mean Variance Scale Bias",
                       "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace",
                       "data_format data_layout"});
  }
  table.add("affine_channel", affineChannel);
  table.add("cross_entropy", crossEntropyOfLastAxis, "Y");
  table.add("cross_entropy2", crossEntropyOfLastAxis, "Y");
  table.add("dropout", dropout);
  table.add("group_norm", groupNorm, "Y");
  table.add("instance_norm", instanceNorm, "Y");
  table.add("label_smooth", smoothLabels);
  table.add("layer_norm", layerNorm, "Y");
  table.add("lrn", localResponseNorm);
  table["softmax_with_cross_entropy"] = softmaxWithCrossEntropy;

  table.spell("affine_channel", {"affine_channel", "X Scale Bias"});
  table.spell("cross_entropy_with_softmax",
              {"softmax_with_cross_entropy", "Logits Label", "Softmax Loss"});
  table.spell("dropout",
              {"dropout", "X Seed dropout_prob", "Out Mask", "mode dropout_implementation"});
  table.spell("group_norm",
              {"group_norm", "X Scale Bias", "Y Mean Variance", "data_format data_layout"});
  table.spell("instance_norm", {"instance_norm", "X Scale Bias", "Y SavedMean SavedVariance"});
  table.spell("label_smooth", {"label_smooth", "X PriorDist"});
  table.spell("layer_norm", {"layer_norm", "X Scale Bias", "Y Mean Variance"});
}

} // namespace ingot::paddle
