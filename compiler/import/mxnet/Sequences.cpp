// Recurrent layers, sequences of several lengths, and the products of attention.
#include "compiler/import/Ordered.h"
#include "compiler/import/Recurrence.h"
#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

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
  bool projects = mode == "lstm" && n.has("projection_size");
  int64_t width = projects ? n.positive("projection_size") : packed.size;
  std::vector<RecurrentLayer> layers;
  for (int64_t number : llvm::seq(count * directions)) {
    RecurrentLayer &layer = layers.emplace_back(common);
    layer.runsBackward = number % directions == 1;
    layer.inputWeights =
        packed.next({number < directions ? shapeOf(n.input(0))[2] : directions * width});
    layer.stateWeights = packed.next({width});
    if (projects) {
      PackedGates matrix{n, {0}, width, packed.offset};
      layer.projection = matrix.next({packed.size});
      packed.offset = matrix.offset;
    }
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
  Value x = n.inputOfRank(0, 3, 3);
  int64_t directions = n.flag("bidirectional") ? 2 : 1;
  std::vector<RecurrentLayer> layers = unpackLayers(n, n.positive("num_layers"), directions);
  auto initial = [&](size_t input, size_t layer, const Extent &width) -> Value {
    if (input >= n.inputs().size() || !n.inputs()[input])
      return {};
    Value all = n.inputOfShape(input, {std::ssize(layers), shapeOf(x)[1], width});
    return n.dropAxes(n.sliceAxis(all, 0, static_cast<int64_t>(layer), 1), 0);
  };
  Values outputs;
  Values states;
  Values memories;
  for (auto [number, layer] : llvm::enumerate(layers)) {
    bool hasMemory = layer.cell == RecurrentLayer::Cell::Lstm;
    layer.initialState = initial(2, number, shapeOf(layer.stateWeights)[1]);
    layer.initialMemory = hasMemory ? initial(3, number, n.positive("state_size")) : Value();
    if (n.flag("use_sequence_length"))
      layer.lengths = n.toIndex(n.inputOfRank(hasMemory ? 4 : 3, 1, 1));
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

/// Time is on axis 0 or 1 of the first input, and the batch on the other.
int64_t timeAxis(Node &n) {
  std::ignore = n.inputOfRank(0, 2);
  return n.choice("axis", {"0", "1"}) == "0" ? 0 : 1;
}

/// Null if every sequence is whole.
Value lengthsOf(Node &n) {
  if (!n.flag("use_sequence_length"))
    return {};
  Extent batch = shapeOf(n.input(0))[1 - timeAxis(n)];
  return n.toIndex(n.inputOfShape(1, batch));
}

Value sequenceMask(Node &n) {
  Value x = n.input(0);
  int64_t time = timeAxis(n);
  Value fill = n.like(x, n.real("value", 0));
  Value lengths = lengthsOf(n);
  if (!lengths)
    return x;
  Value steps = n.positions(shapeOf(x), time);
  return n.select(n.compare(CompareKind::Lt, steps, n.along(lengths, 1 - time, rankOf(x))), x,
                  fill);
}

Value sequenceLast(Node &n) {
  Value x = n.input(0);
  int64_t time = timeAxis(n);
  Value lengths = lengthsOf(n);
  if (!lengths)
    return n.take(x, time, n.size(shapeOf(x)[time] - 1));
  Value last = n.sub(lengths, n.size(1));
  requireWithin(n, n.sizes, last, shapeOf(x)[time] - 1, "last steps");
  Axes sources = indexedOn(time, rankOf(x));
  return n.dropAxes(
      n.gather(x, n.along(last, 1 - time, rankOf(x)), sources, replaceAxis(shapeOf(x), time, {1})),
      time);
}

Value sequenceReverse(Node &n) {
  int64_t time = timeAxis(n);
  Value lengths = lengthsOf(n);
  return lengths ? reverseSequences(n, n.sizes, n.input(0), lengths, 1 - time, time)
                 : flip(n, n.input(0), time);
}

/// Projection `part` of the `parts` that an input `[steps, batch, heads * parts * width]`
/// interleaves, as `[batch * heads, steps, width]`.
Value headsOf(Node &n, size_t input, int64_t part, int64_t parts) {
  Shape s = shapeOf(n.inputOfRank(input, 3, 3));
  int64_t heads = n.positive("heads");
  Value x = n.reshape(n.input(input), {s[0], s[1] * heads, parts, floorDiv(s[2], heads * parts)});
  return n.transpose(n.dropAxes(n.sliceAxis(x, 2, part, 1), 2), {1, 0, 2});
}

Value overRootOfWidth(Node &n, Value x) {
  return n.div(x, n.unary(UnaryKind::Sqrt, n.sizeLike(x, shapeOf(x).back())));
}

Value attentionScores(Node &n, Value queries, Value keys) {
  return n.matmul(overRootOfWidth(n, queries), n.transpose(keys, {0, 2, 1}));
}

Value attend(Node &n, Value values) {
  Value y = n.transpose(n.matmul(n.inputOfRank(1, 3, 3), values), {1, 0, 2});
  Shape s = shapeOf(y);
  return n.reshape(y, {s[0], shapeOf(n.input(0))[1], s[2] * n.positive("heads")});
}

} // namespace

void addSequences(OperatorTable &table) {
  table.add("RNN", recurrent);
  table.add("SequenceMask", sequenceMask);
  table.add("SequenceLast", sequenceLast);
  table.add("SequenceReverse", sequenceReverse);
  table.add("_contrib_div_sqrt_dim",
            [](Node &n) { return overRootOfWidth(n, n.inputOfRank(0, 1)); });
  table.add("_contrib_interleaved_matmul_selfatt_qk",
            [](Node &n) { return attentionScores(n, headsOf(n, 0, 0, 3), headsOf(n, 0, 1, 3)); });
  table.add("_contrib_interleaved_matmul_encdec_qk",
            [](Node &n) { return attentionScores(n, headsOf(n, 0, 0, 1), headsOf(n, 1, 0, 2)); });
  table.add("_contrib_interleaved_matmul_selfatt_valatt",
            [](Node &n) { return attend(n, headsOf(n, 0, 2, 3)); });
  table.add("_contrib_interleaved_matmul_encdec_valatt",
            [](Node &n) { return attend(n, headsOf(n, 0, 1, 2)); });
}

} // namespace ingot::mxnet
