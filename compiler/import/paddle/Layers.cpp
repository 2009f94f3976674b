// Convolution, pooling, resizing, normalisation, dropout and recurrent layers.
#include "compiler/import/Layers.h"
#include "compiler/import/Recurrence.h"
#include "compiler/import/Resampling.h"
#include "compiler/import/paddle/Node.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

bool hasChannelsLast(Node &n, StringRef attribute) {
  return n.choice(attribute, {"NCHW", "NHWC", "AnyLayout"}) == "NHWC";
}

/// Gives `build` the images in `slot` with their channels last, as the dialect has them.
Value onImages(Node &n, StringRef slot, StringRef layout, Value (*build)(Node &, Value)) {
  n.floatInput(slot);
  int64_t channels = hasChannelsLast(n, layout) ? 3 : 1;
  return n.moveAxis(build(n, n.moveAxis(n.inputOfRank(slot, 4), channels, 3)), 3, channels);
}

Integers checked(StringRef name, Integers values, size_t count, int64_t least) {
  if (values.size() != count ||
      llvm::any_of(values, [&](int64_t x) { return x < least || x > maxDimension; }))
    throw ModelError("'{0}' is {1}, but needs {2} values from {3} to {4}", name,
                     toString(Shape(values.begin(), values.end())), count, least, maxDimension);
  return values;
}

Integers positivePair(Node &n, StringRef name) {
  return checked(name, n.integers(name, {}, Shape(2, 1)), 2, 1);
}

Window windowOver(Node &n, Value x, const Integers &taps, const Integers &dilations) {
  Integers pads = n.integers("paddings", {}, Shape(2, 0));
  if (pads.size() == 2)
    pads = {pads[0], pads[0], pads[1], pads[1]};
  checked("paddings", pads, 4, 0);
  Window window{
      taps, positivePair(n, "strides"), dilations, {pads[0], pads[2]}, {pads[1], pads[3]}};
  StringRef algorithm = n.choice("padding_algorithm", {"EXPLICIT", "SAME", "VALID"});
  if (algorithm == "VALID")
    window.low = window.high = Shape(2, 0);
  if (algorithm != "SAME")
    return window;
  window.dilations = {1, 1};
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    Extent extent = shapeOf(x)[axis + 1];
    Extent total = maxOf((ceilDiv(extent, stride) - 1) * stride + taps[axis] - extent, 0);
    window.low[axis] = floorDiv(total, 2);
    window.high[axis] = total - window.low[axis];
  }
  return window;
}

Window filterWindow(Node &n, Value x) {
  auto filter = cast<RankedTensorType>(n.inputOfRank("Filter", 4).getType());
  if (!filter.hasStaticShape())
    throw ModelError("the filter needs a fixed shape; --dim can fix a dimension");
  return windowOver(n, x, Integers(filter.getShape().drop_front(2)), positivePair(n, "dilations"));
}

Value conv(Node &n, Value x) {
  Window window = filterWindow(n, x);
  return n.conv(x, n.transpose(n.input("Filter"), {2, 3, 1, 0}), window, n.integer("groups", 1));
}

Value convTranspose(Node &n, Value x) {
  Window window = filterWindow(n, x);
  Shape extra = n.sizeList("output_padding", {}, Shape());
  if (Shape sizes = n.sizeList("output_size", {}, Shape()); !sizes.empty()) {
    Conditions conditions;
    Shape least = window.coverage(shapeOf(x), conditions);
    extra = sizes;
    for (auto [amount, extent] : llvm::zip(extra, least))
      amount += -extent;
  }
  if (!extra.empty() && extra.size() != 2)
    throw ModelError("'output_padding' and 'output_size' need 2 values or none");
  for (auto [high, amount] : llvm::zip(window.high, extra)) {
    n.requireAtMost(0, amount, "the output cannot be smaller than what the windows cover");
    high += -amount;
  }
  int64_t groups = n.integer("groups", 1);
  Value filter = withGroupedOutputs(n, n.transpose(n.input("Filter"), {2, 3, 1, 0}), groups);
  return n.convTranspose(x, filter, window, groups);
}

/// Cell i reaches from floor(i * extent / cells) to ceil((i + 1) * extent / cells).
Value averageCells(Node &n, Value x, int64_t axis, int64_t cells) {
  Shape shape = shapeOf(x);
  const Extent &extent = shape[axis];
  auto reduced = [&](ReduceKind kind, Value y) {
    return n.dropAxes(n.reduceOver(kind, y, {axis + 1}), {axis + 1});
  };
  if (floorMod(extent, cells) == 0)
    return reduced(ReduceKind::Mean,
                   n.reshape(x, replaceAxis(shape, axis, {cells, floorDiv(extent, cells)})));
  Value scaled = n.mul(n.insertAxis(n.iota(cells), 1), n.size(extent));
  Value first = n.div(scaled, n.size(cells));
  Value last = n.div(n.add(scaled, n.size(extent - 1)), n.size(cells));
  Value places = n.add(first, n.iota(ceilDiv(extent, cells) + 1));
  Value taken = n.take(x, axis, n.binary(BinaryKind::Min, places, last));
  auto aligned = [&](Value y) {
    Shape padded = shapeOf(y);
    padded.resize(rankOf(taken) - axis, 1);
    return n.reshape(y, padded);
  };
  Value inside = aligned(n.compare(CompareKind::Le, places, last));
  Value count = aligned(n.cast(n.add(n.sub(last, first), n.size(1)), elementOf(x)));
  return reduced(ReduceKind::Sum, n.select(inside, n.div(taken, count), n.like(x, 0)));
}

Window poolingWindow(Node &n, Value x) {
  Window window = windowOver(n, x, positivePair(n, "ksize"), {1, 1});
  bool roundsUp = n.flag("ceil_mode");
  for (auto [axis, taps, stride, high] :
       llvm::enumerate(window.taps, window.strides, window.high)) {
    Extent end = shapeOf(x)[axis + 1] + window.low[axis];
    if (roundsUp)
      high += stride - 1;
    // Paddle's division rounds toward zero, so an input a little too short still has one window.
    high = maxOf(high, minOf(taps - end, high + stride - 1));
    if (!provablyLess(window.low[axis], taps) || !provablyLess(high, taps)) {
      StringRef what = "a window that holds only padding is not supported";
      n.requireAtMost(window.low[axis], taps - 1, what);
      n.requireAtMost(floorDiv(end + high - taps, stride) * stride, end - 1, what);
    }
  }
  return window;
}

Value pool(Node &n, Value x) {
  bool averages = n.choice("pooling_type", {"max", "avg"}) == "avg";
  bool excludesPadding = n.flag("exclusive", true);
  bool isGlobal = n.flag("global_pooling");
  if (n.flag("adaptive") && !averages)
    throw ModelError("'adaptive' is supported only for averages");
  if (n.flag("adaptive") || isGlobal) {
    n.ignore({"ksize", "strides", "paddings", "padding_algorithm", "ceil_mode"});
    Integers cells = isGlobal ? Integers{1, 1} : positivePair(n, "ksize");
    if (cells == Integers{1, 1})
      return n.reduceOver(averages ? ReduceKind::Mean : ReduceKind::Max, x, {1, 2});
    return averageCells(n, averageCells(n, x, 1, cells[0]), 2, cells[1]);
  }
  Window window = poolingWindow(n, x);
  if (!averages)
    return n.pool(PoolKind::Max, x, window);
  // Paddle counts as much padding after the input as there is before it.
  Window counted = window;
  counted.high = window.low;
  return n.cast(averageWindows(n, x, counted, window, !excludesPadding), elementOf(x));
}

SmallVector<Scaling> scalingsOf(Node &n, Value x) {
  n.ignore({"out_d"});
  Shape shape = shapeOf(x);
  Shape sizes{n.integer("out_h", -1), n.integer("out_w", -1)};
  sizes = n.sizeList("SizeTensor", {"SizeTensor", "OutSize"}, sizes);
  SmallVector<double> scales = n.reals("scale");
  if (scales.empty()) {
    if (sizes.size() != 2)
      throw ModelError("the output size has {0} values, but needs 2", sizes.size());
    for (const Extent &size : sizes)
      n.requireAtMost(1, size, "the output size must be positive");
    return {Scaling::bySize(1, shape[1], sizes[0]), Scaling::bySize(2, shape[2], sizes[1])};
  }
  if (scales.size() != 2 || n.hasInput("SizeTensor") || n.hasInput("OutSize"))
    throw ModelError("'scale' is supported only with 2 values, and without an output size");
  SmallVector<Scaling> scalings{Scaling::byScale(1, shape[1], scales[0]),
                                Scaling::byScale(2, shape[2], scales[1])};
  // Where the size stays the same, Paddle copies instead of resampling.
  if (std::min(scales[0], scales[1]) >= 1 && std::max(scales[0], scales[1]) > 1)
    n.requireAtMost(shape[1] + shape[2] + 1, scalings[0].size + scalings[1].size,
                    "a scale above 1 must enlarge the image");
  return scalings;
}

Value resize(Node &n, Value x) {
  bool isLinear = n.choice("interp_method", {"bilinear", "nearest"}) == "bilinear";
  bool alignsEdges = n.integer("align_mode", 1) == 0 && isLinear;
  Resampling method{{isLinear ? Interpolation::Linear : Interpolation::Nearest},
                    alignsEdges ? Alignment::EdgesUnlessSingle : Alignment::Origin};
  SmallVector<Scaling> scalings = scalingsOf(n, x);
  if (n.flag("align_corners", true)) {
    method.alignment = Alignment::Corners;
    method.rounding = Rounding::HalfUp;
    for (Scaling &scaling : scalings)
      scaling = Scaling::bySize(scaling.axis, shapeOf(x)[scaling.axis], scaling.size);
  }
  return resample(n, n.sizes, x, scalings, method);
}

template <typename TrainingOp>
Value verified(Node &n, TrainingOp op) {
  Conditions conditions;
  op.inferType(conditions);
  n.require(conditions);
  return op.getResult();
}

Value batchNorm(Node &n) {
  n.ignore({"momentum", "MomentumTensor"});
  bool usesStored = n.flag("use_global_stats");
  if (n.flag("trainable_statistics") && !usesStored)
    throw ModelError("'trainable_statistics', which normalises by the batch, is not supported");
  Value x = n.floatInput();
  if (rankOf(x) < 2)
    throw ModelError("input 'X' is {0}, but needs at least 2 axes", toString(shapeOf(x)));
  int64_t axis = hasChannelsLast(n, "data_layout") ? rankOf(x) - 1 : 1;
  Value mean = n.floatInput("Mean");
  Value variance = n.floatInput("Variance");
  auto op = BatchNormOp::create(
      n.builder, n.loc, x.getType(), TypeRange{mean.getType(), variance.getType()}, x,
      n.input("Scale"), n.input("Bias"), mean, variance, axis, APFloat(n.real("epsilon", 1e-5)));
  n.setOutput("MeanOut", op.getIntermediates()[0]);
  n.setOutput("VarianceOut", op.getIntermediates()[1]);
  return verified(n, op);
}

Value dropout(Node &n) {
  n.ignore({"seed", "fix_seed", "Seed"});
  Value x = n.floatInput();
  Value y = verified(n, DropoutOp::create(n.builder, n.loc, x.getType(), TypeRange(), x));
  double dropped = n.real("dropout_prob", 0.5);
  StringRef mode = n.choice("dropout_implementation", {"downgrade_in_infer", "upscale_in_train"});
  return mode == "upscale_in_train" ? y : n.times(y, 1 - dropped);
}

Value layerNorm(Node &n) {
  Value x = n.floatInput();
  Value rows = n.mergeAxes(x, resolveAxis(n.integer("begin_norm_axis", 1), rankOf(x)));
  Value y = n.layerNorm(rows, n.real("epsilon", 1e-5));
  for (auto [slot, kind] : {std::pair{"Scale", BinaryKind::Mul}, {"Bias", BinaryKind::Add}})
    if (n.hasInput(slot))
      y = n.binary(kind, y, n.fitting(n.inputOfRank(slot, 1), shapeOf(rows)));
  return n.reshape(y, shapeOf(x));
}

/// Paddle's LSTM has the gates input, forget, candidate, output; its GRU reset, update, candidate.
Value reorderGates(Node &n, Value x, int64_t rank, bool isLstm) {
  Axes order = isLstm ? Axes{0, 3, 1, 2} : Axes{1, 0, 2};
  int64_t hidden = checked("hidden_size", {n.integer("hidden_size")}, 1, 1).front();
  if (rankOf(x) != rank || shapeOf(x)[0] != hidden * std::ssize(order))
    throw ModelError("a weight of shape {0} does not suit 'hidden_size'", toString(shapeOf(x)));
  Values gates;
  for (int64_t gate : order)
    gates.push_back(n.sliceAxis(x, 0, gate * hidden, hidden));
  return n.concat(gates, 0);
}

/// `WeightList` has two matrices for each layer and direction, and then two biases for each.
RecurrentLayer recurrentLayer(Node &n, int64_t number, int64_t count, bool isLstm) {
  Values weights = n.inputs("WeightList");
  Values states = n.inputs("PreState");
  if (std::ssize(weights) != 4 * count || states.size() != (isLstm ? 2 : 1))
    throw ModelError("{0} weights and {1} states do not suit its layers", weights.size(),
                     states.size());
  auto initial = [&](Value all) {
    if (rankOf(all) != 3)
      throw ModelError("a state is {0}, but needs 3 axes", toString(shapeOf(all)));
    n.requireEqual(shapeOf(all)[0], count, "the number of states and of layers");
    return n.dropAxes(n.sliceAxis(all, 0, number, 1), {0});
  };
  Activation sigmoid = [&n](Value x) { return n.unary(UnaryKind::Sigmoid, x); };
  Activation tanh = [&n](Value x) { return n.unary(UnaryKind::Tanh, x); };
  return {.cell = isLstm ? RecurrentLayer::Cell::Lstm : RecurrentLayer::Cell::Gru,
          .inputWeights = reorderGates(n, weights[2 * number], 2, isLstm),
          .stateWeights = reorderGates(n, weights[(2 * number) + 1], 2, isLstm),
          .inputBias = reorderGates(n, weights[2 * (count + number)], 1, isLstm),
          .stateBias = reorderGates(n, weights[(2 * (count + number)) + 1], 1, isLstm),
          .activations = {sigmoid, tanh, tanh},
          .resetsProduct = !isLstm,
          .initialState = initial(states[0]),
          .initialMemory = isLstm ? initial(states[1]) : Value(),
          .lengths = n.hasInput("SequenceLength") ? n.inputOfRank("SequenceLength", 1) : Value()};
}

Value rnn(Node &n) {
  n.ignore({"dropout_prob", "seed", "input_size", "DropoutState"});
  bool isLstm = n.choice("mode", {"LSTM", "GRU"}) == "LSTM";
  int64_t directions = n.flag("is_bidirec") ? 2 : 1;
  int64_t count = checked("num_layers", {n.integer("num_layers", 1)}, 1, 1).front() * directions;
  Value x = n.inputOfRank("Input", 3);
  Values states;
  Values memories;
  for (int64_t first = 0; first < count; first += directions) {
    Values outputs;
    for (int64_t direction : llvm::seq(directions)) {
      RecurrentLayer layer = recurrentLayer(n, first + direction, count, isLstm);
      layer.runsBackward = direction == 1;
      RecurrentResults results = runRecurrentLayer(n, n.sizes, layer, x);
      outputs.push_back(results.outputs);
      states.push_back(n.insertAxis(results.state, 0));
      if (isLstm)
        memories.push_back(n.insertAxis(results.memory, 0));
    }
    x = n.concat(outputs, 2);
  }
  Values last{n.concat(states, 0)};
  if (isLstm)
    last.push_back(n.concat(memories, 0));
  n.setOutput("State", last);
  return x;
}

} // namespace

void addLayers(OperatorTable &table) {
  for (auto [type, build] : {std::pair{"conv2d", &conv},
                             {"conv2d_transpose", &convTranspose},
                             {"depthwise_conv2d", &conv}})
    table.add(
        type, [build](Node &n) { return onImages(n, "Input", "data_format", build); }, "Output");
  for (StringRef type : {"bilinear_interp_v2", "nearest_interp_v2"})
    table.add(type, [](Node &n) { return onImages(n, "X", "data_layout", resize); });
  table.add("batch_norm", batchNorm, "Y");
  table.add("dropout", dropout);
  table.add("layer_norm", layerNorm, "Y");
  table.add("pool2d", [](Node &n) { return onImages(n, "X", "data_format", pool); });
  table.add("rnn", rnn);

  table.spell("batch_norm", {"batch_norm", "X Mean Variance Scale Bias",
                             "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace",
                             "data_format data_layout"});
  table.spell("bilinear_interp", {"bilinear_interp_v2", "X OutSize SizeTensor Scale", "Out",
                                  "data_format data_layout"});
  table.spell("conv2d", {"conv2d", "Input Filter", "Output"});
  table.spell("conv2d_transpose", {"conv2d_transpose", "Input Filter output_size", "Output"});
  table.spell("depthwise_conv2d", {"depthwise_conv2d", "Input Filter", "Output"});
  table.spell("dropout",
              {"dropout", "X Seed dropout_prob", "Out Mask", "mode dropout_implementation"});
  table.spell("layer_norm", {"layer_norm", "X Scale Bias", "Y Mean Variance"});
  table.spell("nearest_interp", {"nearest_interp_v2", "X OutSize SizeTensor Scale", "Out",
                                 "data_format data_layout"});
  table.spell("pool2d", {"pool2d", "X ksize"});
  table.spell("rnn", {"rnn", "Input PreState WeightList SequenceLength DropoutState",
                      "Out DropoutState State Reserve"});
}

} // namespace ingot::paddle
