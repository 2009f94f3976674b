// Activation functions.
#include "compiler/import/Activations.h"

#include "compiler/import/Formulas.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

using enum CompareKind;
using enum UnaryKind;

Value within(Node &n, Value x, double low, double high) {
  return n.clamp(x, n.like(x, low), n.like(x, high));
}

Value swish(Node &n, Value x) { return n.mul(x, n.unary(Sigmoid, n.times(x, n.real("beta", 1)))); }

Value hardSwish(Node &n, Value x) {
  Value gate = within(n, n.add(x, n.like(x, n.real("offset", 3))), 0, n.real("threshold", 6));
  return n.times(n.mul(x, gate), 1 / n.real("scale", 6));
}

/// Paddle 3 keeps what lies on the threshold.
Value hardShrink(Node &n, Value x) {
  Value isSmall =
      n.compare(n.isPir() ? Lt : Le, n.unary(Abs, x), n.like(x, n.real("threshold", 0.5)));
  return n.select(isSmall, n.like(x, 0), x);
}

Value softplusUpToThreshold(Node &n, Value x) {
  double beta = n.real("beta", 1);
  Value scaled = n.times(x, beta);
  return n.select(n.compare(Gt, scaled, n.like(x, n.real("threshold", 20))), x,
                  n.times(softplus(n, scaled), 1 / beta));
}

/// Without an `eps`, what lies outside 0 to 1 gives NaN.
Value logit(Node &n, Value x) {
  if (double eps = n.real("eps", 1e-6); eps != 0)
    x = within(n, x, eps, 1 - eps);
  return n.unary(Log, n.div(x, n.sub(n.like(x, 1), x)));
}

Value prelu(Node &n, Value x) {
  Value slope = n.input("Alpha");
  StringRef mode = n.choice("mode", {"all", "channel", "element"});
  bool channelsLead =
      n.choice("data_format", {"NCHW", "NC", "NCL", "NCDHW", "NLC", "NHWC", "NDHWC"})
          .starts_with("NC");
  Shape shape = shapeOf(x);
  if (mode == "all") {
    shape.clear();
  } else {
    int64_t channels = resolveAxis(channelsLead || mode == "element" ? 1 : -1, rankOf(x));
    shape.erase(shape.begin(), shape.begin() + channels);
    if (mode == "channel")
      std::fill(shape.begin() + 1, shape.end(), 1);
  }
  return whereNegative(n, x, n.mul(x, n.reshape(slope, shape)));
}

Value randomRelu(Node &n, Value x) {
  return leakyRelu(n, x, (n.real("lower", 1.0 / 8) + n.real("upper", 1.0 / 3)) / 2);
}

Value maxout(Node &n, Value x) {
  int64_t axis = resolveAxis(n.integer("axis", 1), rankOf(x));
  int64_t groups = n.integer("groups");
  if (groups < 1)
    throw ModelError("attribute 'groups' is {0}, but must be positive", groups);
  Shape shape = shapeOf(x);
  x = n.reshape(x, replaceAxis(shape, axis, {floorDiv(shape[axis], groups), groups}));
  return n.dropAxes(n.reduce(ReduceKind::Max, x, axis + 1), axis + 1);
}

/// Without `Y`, the two halves of the last axis are the operands.
Value swiglu(Node &n, Value x) {
  if (n.hasInput("Y"))
    return n.mul(swish(n, x), n.input("Y"));
  int64_t last = resolveAxis(-1, rankOf(x));
  Extent half = floorDiv(shapeOf(x)[last], 2);
  n.requireEqual(half * 2, shapeOf(x)[last], "the last extent and its two halves");
  Value gate = swish(n, n.sliceAxis(x, last, 0, half));
  return n.mul(gate, n.sliceAxis(x, last, half, half));
}

Value softmax(Node &n, Value x, bool log) {
  n.ignore({"data_format"});
  Value rows = n.withRank(x, 1);
  int64_t axis = resolveAxis(n.integer("axis", -1), rankOf(rows));
  int64_t last = rankOf(rows) - 1;
  rows = n.moveAxis(rows, axis, last);
  // Paddle lets no element lie more than 64 below the largest, which only a logarithm shows.
  if (log)
    rows = n.clamp(n.sub(rows, n.reduce(ReduceKind::Max, rows, last)), n.like(x, -64), {});
  return n.reshape(n.moveAxis(n.softmax(rows, log), last, axis), shapeOf(x));
}

} // namespace

void addActivations(OperatorTable &table) {
  auto add = [&](StringRef type, Value (*apply)(Node &, Value)) {
    table.add(type, [apply](Node &n) { return apply(n, n.floatInput()); });
  };
  add("brelu",
      [](Node &n, Value x) { return within(n, x, n.real("t_min", 0), n.real("t_max", 24)); });
  add("celu", [](Node &n, Value x) {
    return exponentialLinear(n, x, n.real("alpha", 1), 1 / n.real("alpha", 1));
  });
  add("elu", [](Node &n, Value x) { return exponentialLinear(n, x, n.real("alpha", 1)); });
  add("gelu",
      [](Node &n, Value x) { return n.flag("approximate") ? tanhGelu(n, x) : n.unary(Gelu, x); });
  add("hard_shrink", hardShrink);
  add("hard_sigmoid", [](Node &n, Value x) {
    return hardSigmoid(n, x, n.real("slope", 0.2), n.real("offset", 0.5));
  });
  add("hard_swish", hardSwish);
  add("leaky_relu", [](Node &n, Value x) { return leakyRelu(n, x, n.real("alpha", 0.02)); });
  add("log_softmax", [](Node &n, Value x) { return softmax(n, x, /*log=*/true); });
  add("logit", logit);
  add("logsigmoid", [](Node &n, Value x) { return n.unary(Neg, softplus(n, n.unary(Neg, x))); });
  add("maxout", maxout);
  add("mish",
      [](Node &n, Value x) { return n.mul(x, n.unary(Tanh, softplusUpToThreshold(n, x))); });
  add("prelu", prelu);
  add("relu6", [](Node &n, Value x) { return within(n, x, 0, n.real("threshold", 6)); });
  add("rrelu", randomRelu);
  add("selu", [](Node &n, Value x) {
    return n.times(exponentialLinear(n, x, n.real("alpha", 1.6732632423543772)),
                   n.real("scale", 1.0507009873554805));
  });
  add("sigmoid", [](Node &n, Value x) { return n.unary(Sigmoid, x); });
  add("silu", swish);
  add("soft_relu", [](Node &n, Value x) {
    return softplus(n, within(n, x, -n.real("threshold", 40), n.real("threshold", 40)));
  });
  add("softmax", [](Node &n, Value x) { return softmax(n, x, /*log=*/false); });
  add("softplus", softplusUpToThreshold);
  add("softshrink", [](Node &n, Value x) {
    return n.sub(x, within(n, x, -n.real("lambda", 0.5), n.real("lambda", 0.5)));
  });
  add("softsign", [](Node &n, Value x) { return softsign(n, x); });
  add("stanh", [](Node &n, Value x) {
    return n.times(n.unary(Tanh, n.times(x, n.real("scale_a", 0.67))), n.real("scale_b", 1.7159));
  });
  add("swiglu", swiglu);
  add("swish", swish);
  add("tanh", [](Node &n, Value x) { return n.unary(Tanh, x); });
  add("tanh_shrink", [](Node &n, Value x) { return n.sub(x, n.unary(Tanh, x)); });
  add("thresholded_relu", [](Node &n, Value x) {
    return n.select(n.compare(Gt, x, n.like(x, n.real("threshold", 1))), x,
                    n.like(x, n.real("value", 0)));
  });
  table.add("relu", [](Node &n) { return n.unary(Relu, n.input()); });

  for (StringRef type :
       {"celu",     "elu",   "gelu",  "log_softmax", "logit",       "logsigmoid",      "maxout",
        "relu",     "relu6", "selu",  "sigmoid",     "silu",        "softmax",         "softplus",
        "softsign", "stanh", "swish", "tanh",        "tanh_shrink", "thresholded_relu"})
    table.spell(type, {type});
  table.spell("hardshrink", {"hard_shrink"});
  table.spell("hardsigmoid", {"hard_sigmoid"});
  table.spell("hardswish", {"hard_swish"});
  table.spell("hardtanh", {"brelu"});
  table.spell("leaky_relu", {"leaky_relu", "X", "Out", "negative_slope alpha"});
  table.spell("mish", {"mish", "X", "Out", "lambda threshold"});
  table.spell("prelu", {"prelu", "X Alpha"});
  table.spell("rrelu", {"rrelu", "X", "Out Noise"});
  table.spell("softshrink", {"softshrink", "X", "Out", "threshold lambda"});
  table.spell("swiglu", {"swiglu", "X Y"});
}

} // namespace ingot::paddle
