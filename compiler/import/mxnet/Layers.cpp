// Convolution, pooling, normalisation, resizing, output heads and recurrent layers.
#include "compiler/import/Layers.h"

#include "compiler/import/Recurrence.h"
#include "compiler/import/Resampling.h"
#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

/// `least` is the default too.
Integers perAxis(Node &n, StringRef name, size_t rank, int64_t least) {
  Integers values = n.integers(name);
  if (values.empty())
    values.assign(rank, least);
  if (values.size() != rank || *llvm::min_element(values) < least)
    throw ModelError("attribute '{0}' needs {1} values of at least {2}", name, rank, least);
  return values;
}

/// The first input, with its channels last.
Value image(Node &n) {
  n.choice("layout", {"NCHW", "NCW", "NCDHW"});
  return channelsLast(n, n.inputOfRank(0, 3, 5));
}

Window windowOver(Node &n, Value x) {
  size_t rank = rankOf(x) - 2;
  if (n.integers("kernel").empty())
    throw ModelError("attribute 'kernel' is missing");
  Integers pads = perAxis(n, "pad", rank, 0);
  Shape padding(pads.begin(), pads.end());
  return {perAxis(n, "kernel", rank, 1), perAxis(n, "stride", rank, 1),
          perAxis(n, "dilate", rank, 1), padding, padding};
}

/// The second input, as `[taps..., its axis 1, its axis 0]`.
Value filterFor(Node &n, const Window &window) {
  int64_t rank = std::ssize(window.taps) + 2;
  Value filter = n.inputOfRank(1, rank, rank);
  for (auto [axis, taps] : llvm::enumerate(window.taps))
    n.requireEqual(shapeOf(filter)[axis + 2], taps, "the weight's extent and 'kernel'");
  Axes perm = axisRange(2, rank);
  perm.append({1, 0});
  return n.transpose(filter, perm);
}

/// `width` is the attribute that gives the last extent of `y`.
Value withBias(Node &n, Value y, StringRef width, bool lacksBiasByDefault) {
  n.requireEqual(shapeOf(y).back(), n.integer(width), "the weight's outputs and '" + width + "'");
  if (n.flag("no_bias", lacksBiasByDefault))
    return y;
  Value bias = n.mergeAxes(n.input(2), 0);
  n.requireEqual(shapeOf(bias)[0], shapeOf(y).back(), "the bias's length and '" + width + "'");
  return n.add(y, bias);
}

Value convolution(Node &n) {
  Value x = image(n);
  Window window = windowOver(n, x);
  Value y = n.conv(x, filterFor(n, window), window, n.positive("num_group", 1));
  return channelsFirst(n, withBias(n, y, "num_filter", false));
}

Value transposedConvolution(Node &n, Value x, const Window &window, int64_t groups) {
  return n.convTranspose(x, withGroupedOutputs(n, filterFor(n, window), groups), window, groups);
}

Value deconvolution(Node &n) {
  Value x = image(n);
  Window window = windowOver(n, x);
  Integers extra = perAxis(n, "adj", window.taps.size(), 0);
  Integers target = perAxis(n, "target_shape", window.taps.size(), 0);
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    window.high[axis] += -extra[axis];
    if (*llvm::max_element(target) == 0)
      continue;
    Extent total = (shapeOf(x)[axis + 1] - 1) * stride + window.span(axis) - target[axis];
    n.requireAtMost(0, total, "'target_shape' cannot exceed what the windows cover");
    window.low[axis] = ceilDiv(total, 2);
    window.high[axis] = total - window.low[axis];
  }
  Value y = transposedConvolution(n, x, window, n.positive("num_group", 1));
  return channelsFirst(n, withBias(n, y, "num_filter", true));
}

Value fullyConnected(Node &n) {
  Value x = n.inputOfRank(0, 1);
  if (n.flag("flatten", true))
    x = n.mergeAxes(x, 1);
  Value y = n.matmul(n.withRank(x, std::max<int64_t>(rankOf(x), 2)),
                     n.transpose(n.inputOfRank(1, 2, 2), {1, 0}));
  y = withBias(n, y, "num_hidden", false);
  return rankOf(x) == 1 ? n.mergeAxes(y, 0) : y;
}

/// The `full` convention rounds the number of windows up, which is more padding.
Window withConvention(Node &n, Value x, Window window) {
  bool roundsUp = n.choice("pooling_convention", {"valid", "full"}) == "full";
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    Extent travel = shapeOf(x)[axis + 1] + window.low[axis] * 2 - window.span(axis);
    Extent extra = roundsUp ? stride - 1 : 0;
    if (roundsUp && travel.isConstant())
      extra = floorMod(-travel, stride);
    window.high[axis] += extra;
    n.requireAtMost(0, travel + extra, "the window must fit in the padded input");
    // What MXNet gives for a window of padding alone depends on how it was built.
    if (!provablyLess(window.high[axis], window.span(axis)))
      n.requireAtMost(floorDiv(travel + extra, stride) * stride - window.low[axis] + 1,
                      shapeOf(x)[axis + 1], "the last window must start inside the input");
    n.requireAtMost(window.low[axis] + 1, window.span(axis), "'pad' must be less than 'kernel'");
  }
  return window;
}

Value pooling(Node &n) {
  Value x = image(n);
  StringRef kind = n.choice("pool_type", {"max", "avg", "sum"});
  bool countsPadding = n.flag("count_include_pad", true);
  n.ignore({"p_value"});
  if (n.flag("global_pool")) {
    n.ignore({"kernel", "stride", "pad", "pooling_convention"});
    ReduceKind total = kind == "avg" ? ReduceKind::Mean : ReduceKind::Sum;
    return n.reduce(kind == "max" ? ReduceKind::Max : total, n.input(0), axisRange(2, rankOf(x)));
  }
  Window declared = windowOver(n, x);
  Window window = withConvention(n, x, declared);
  if (kind == "avg")
    return channelsFirst(
        n, n.cast(averageWindows(n, x, declared, window, countsPadding), elementOf(x)));
  return channelsFirst(n, n.pool(kind == "max" ? PoolKind::Max : PoolKind::Sum, x, window));
}

Value adaptiveAveragePooling(Node &n) {
  Value x = n.inputOfRank(0, 4, 4);
  Integers sizes = n.integers("output_size");
  if (sizes.size() < 2)
    sizes.assign(2, n.positive("output_size", 1));
  else
    sizes = perAxis(n, "output_size", 2, 1);
  Shape shape = shapeOf(x);
  for (int64_t axis : {3, 2}) {
    int64_t size = sizes[axis - 2];
    n.requireEqual(floorMod(shape[axis], size), 0,
                   "'output_size' must divide the extent, so the remainder and 0");
    shape = replaceAxis(shape, axis, {size, floorDiv(shape[axis], size)});
  }
  return n.dropAxes(n.reduce(ReduceKind::Mean, n.reshape(x, shape), {3, 5}), {3, 5});
}

Value upSampling(Node &n) {
  int64_t scale = n.positive("scale");
  n.ignore({"num_args", "num_filter"});
  bool sums = n.choice("multi_input_mode", {"concat", "sum"}) == "sum";
  Shape first = shapeOf(n.inputOfRank(0, 4, 4));
  if (n.choice("sample_type", {"nearest", "bilinear"}) == "bilinear") {
    Shape padding(2, scale / 2);
    Window window{Integers(2, (2 * scale) - (scale % 2)), {scale, scale}, {1, 1}, padding, padding};
    return channelsFirst(n, transposedConvolution(n, image(n), window, n.positive("num_filter")));
  }
  // Every input grows to the size that the first does.
  Values grown;
  for (size_t number : llvm::seq(n.inputs().size())) {
    Value x = n.inputOfRank(number, 4, 4);
    for (int64_t axis : {2, 3}) {
      Extent size = first[axis] * scale;
      x = n.repeatEach(x, axis, number == 0 ? scale : floorDiv(size, shapeOf(x)[axis]));
      n.requireEqual(shapeOf(x)[axis], size, "the extents of the enlarged inputs");
    }
    grown.push_back(sums && !grown.empty() ? n.add(grown.pop_back_val(), x) : x);
  }
  return n.concat(grown, 1);
}

Value bilinearResize(Node &n) {
  Value x = n.inputOfRank(0, 4, 4);
  bool copiesSize = n.choice("mode", {"size", "like"}) == "like";
  SmallVector<Scaling> scalings;
  for (auto [axis, name] : {std::pair{2, "height"}, {3, "width"}}) {
    Extent extent = shapeOf(x)[axis];
    Extent size = n.positive(name, 1);
    if (std::string scale = std::string("scale_") + name; n.has(scale))
      size = Scaling::byScale(axis, extent, n.real(scale)).size;
    if (copiesSize)
      size = shapeOf(n.inputOfRank(1, 4, 4))[axis];
    scalings.push_back(Scaling::bySize(axis, extent, size));
  }
  Alignment alignment = n.flag("align_corners", true) ? Alignment::Corners : Alignment::Edges;
  return resample(n, n.sizes, x, scalings, {.alignment = alignment});
}

Value batchNorm(Node &n) {
  n.ignore({"momentum", "use_global_stats", "key", "ndev", "output_mean_var"});
  Value x = n.widen(n.input(0));
  auto operand = [&](size_t number) { return n.cast(n.input(number), elementOf(x)); };
  Value scale =
      n.flag("fix_gamma", true) ? n.broadcast(n.like(x, 1), shapeOf(operand(2))) : operand(1);
  auto op = BatchNormOp::create(n.builder, n.loc, x.getType(), TypeRange(), x, scale, operand(2),
                                operand(3), operand(4), n.axis("axis", 1, rankOf(x)),
                                APFloat(n.real("eps", 1e-3)));
  Conditions conditions;
  op.inferType(conditions);
  n.require(conditions);
  return n.cast(op.getResult(), elementOf(n.input(0)));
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

Value layerNorm(Node &n) {
  n.ignore({"output_mean_var"});
  Value x = n.widen(n.input(0));
  int64_t axis = n.axis("axis", -1, rankOf(x));
  int64_t last = rankOf(x) - 1;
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

Value softmaxAlong(Node &n, Value x, int64_t axis, bool log = false) {
  int64_t last = rankOf(x) - 1;
  return n.moveAxis(n.softmax(n.moveAxis(x, axis, last), log), last, axis);
}

Value softmax(Node &n, double sign, bool log) {
  if (n.flag("use_length"))
    throw ModelError("attribute 'use_length' is not supported");
  Value x = n.cast(n.input(0), n.type("dtype", elementOf(n.input(0))));
  return softmaxAlong(n, n.times(x, sign / n.real("temperature", 1)), n.axis("axis", -1, rankOf(x)),
                      log);
}

Value softmaxOutput(Node &n) {
  n.ignore({"grad_scale", "ignore_label", "use_ignore", "normalization", "out_grad", "smooth_alpha",
            "preserve_shape"});
  if (n.flag("multi_output"))
    return softmaxAlong(n, n.inputOfRank(0, 2), 1);
  Value x = n.inputOfRank(0, 1);
  return n.reshape(n.softmax(n.flag("preserve_shape") ? x : n.mergeAxes(x, 1)), shapeOf(x));
}

/// The prediction that a loss would judge.
Value prediction(Node &n) {
  n.ignore({"grad_scale", "valid_thresh", "normalization", "margin", "regularization_coefficient",
            "use_linear"});
  return n.input(0);
}

/// Hands out the consecutive parts of a fused RNN's one vector of parameters.
struct PackedGates {
  Node &n;
  /// Where MXNet has each of the gates that `RecurrentLayer` lists.
  Integers order;
  int64_t size;
  Extent offset = 0;

  Value next(const Shape &rowShape) {
    Shape shape = rowShape;
    shape.insert(shape.begin(), size);
    Extent start = std::exchange(offset, offset + product(shape) * std::ssize(order));
    n.requireAtMost(offset, shapeOf(n.input(1))[0], "the layers need more parameters");
    Values gates;
    for (int64_t gate : order)
      gates.push_back(n.reshape(
          n.sliceAxis(n.input(1), 0, start + product(shape) * gate, product(shape)), shape));
    return n.concat(gates, 0);
  }
};

/// One for each direction of each layer, with all but its initial state.
std::vector<RecurrentLayer> unpackLayers(Node &n, int64_t count, int64_t directions) {
  auto function = [&n](UnaryKind kind) { return [&n, kind](Value x) { return n.unary(kind, x); }; };
  StringRef mode = n.choice("mode", {"lstm", "gru", "rnn_relu", "rnn_tanh"});
  RecurrentLayer common{.resetsProduct = true};
  PackedGates packed{n, {0}, n.positive("state_size")};
  if (mode.starts_with("rnn")) {
    common.activations = {function(mode == "rnn_relu" ? UnaryKind::Relu : UnaryKind::Tanh)};
  } else {
    common.cell = mode == "gru" ? RecurrentLayer::Cell::Gru : RecurrentLayer::Cell::Lstm;
    common.activations = {function(UnaryKind::Sigmoid), function(UnaryKind::Tanh),
                          function(UnaryKind::Tanh)};
    packed.order = mode == "gru" ? Integers{1, 0, 2} : Integers{0, 3, 1, 2};
  }
  Extent length = shapeOf(n.inputOfRank(1, 1, 1))[0];
  std::vector<RecurrentLayer> layers;
  for (int64_t number : llvm::seq(count * directions)) {
    RecurrentLayer &layer = layers.emplace_back(common);
    layer.runsBackward = number % directions == 1;
    layer.inputWeights =
        packed.next({number < directions ? shapeOf(n.input(0))[2] : directions * packed.size});
    layer.stateWeights = packed.next({packed.size});
  }
  for (RecurrentLayer &layer : layers) {
    layer.inputBias = packed.next({});
    layer.stateBias = packed.next({});
  }
  n.requireEqual(length, packed.offset, "the number of parameters and what the layers need");
  return layers;
}

Value recurrent(Node &n) {
  n.ignore({"p", "lstm_state_clip_nan"});
  if (n.flag("use_sequence_length"))
    throw ModelError("attribute 'use_sequence_length' is not supported");
  Value x = n.inputOfRank(0, 3, 3);
  int64_t directions = n.flag("bidirectional") ? 2 : 1;
  std::vector<RecurrentLayer> layers = unpackLayers(n, n.positive("num_layers"), directions);
  auto initial = [&](size_t input, size_t layer) -> Value {
    if (input >= n.inputs().size() || !n.inputs()[input])
      return {};
    Value all = n.inputOfRank(input, 3, 3);
    Shape shape{std::ssize(layers), shapeOf(x)[1], n.positive("state_size")};
    for (auto [given, needed] : llvm::zip(shapeOf(all), shape))
      n.requireEqual(given, needed, "the extents of an initial state and what the layers need");
    return n.dropAxes(n.sliceAxis(n.reshape(all, shape), 0, static_cast<int64_t>(layer), 1), 0);
  };
  Values outputs;
  Values states;
  Values memories;
  for (auto [number, layer] : llvm::enumerate(layers)) {
    bool hasMemory = layer.cell == RecurrentLayer::Cell::Lstm;
    layer.initialState = initial(2, number);
    layer.initialMemory = hasMemory ? initial(3, number) : Value();
    RecurrentResults results = runRecurrentLayer(n, n.sizes, layer, x);
    outputs.push_back(results.outputs);
    states.push_back(n.insertAxis(results.state, 0));
    if (hasMemory)
      memories.push_back(n.insertAxis(results.memory, 0));
    if (std::ssize(outputs) == directions)
      x = n.concat(std::exchange(outputs, {}), 2);
  }
  for (const Values &finals : {states, memories})
    if (n.flag("state_outputs") && !finals.empty())
      n.addOutput(n.concat(finals, 0));
  return x;
}

} // namespace

void addLayers(OperatorTable &table) {
  table.add("Convolution Convolution_v1", convolution);
  table.add("Deconvolution", deconvolution);
  table.add("FullyConnected", fullyConnected);
  table.add("Pooling", pooling);
  table.add("_contrib_AdaptiveAvgPooling2D", adaptiveAveragePooling);
  table.add("UpSampling", upSampling);
  table.add("_contrib_BilinearResize2D", bilinearResize);
  table.add("BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm", batchNorm);
  table.add("Dropout", dropout);
  table.add("LayerNorm", layerNorm);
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
               : softmaxAlong(n, n.inputOfRank(0, 2), 1);
  });
  table.add("SoftmaxOutput Softmax", softmaxOutput);
  table.add("LinearRegressionOutput MAERegressionOutput SVMOutput MakeLoss make_loss", prediction);
  table.add("LogisticRegressionOutput",
            [](Node &n) { return n.unary(UnaryKind::Sigmoid, prediction(n)); });
  table.add("RNN", recurrent);
}

} // namespace ingot::mxnet
