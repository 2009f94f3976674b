// RNN, GRU and LSTM.
#include "compiler/import/Activations.h"
#include "compiler/import/Ordered.h"
#include "compiler/import/Recurrence.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

using Cell = RecurrentLayer::Cell;
using enum UnaryKind;

/// `activation_alpha` or `activation_beta`. Only a function that has that parameter takes a value.
class ParameterQueue {
public:
  ParameterQueue(Node &n, StringRef name)
      : name(name), values(n.has(name) ? n.reals(name) : SmallVector<double>()) {}

  double take(std::optional<float> fallback = {}) {
    if (taken < values.size())
      return values[taken++];
    if (!fallback)
      throw ModelError("attribute '{0}' has too few values for the activations", name);
    return *fallback;
  }

private:
  StringRef name;
  SmallVector<double> values;
  size_t taken = 0;
};

Activation activationNamed(Node &n, StringRef name, ParameterQueue &alphas, ParameterQueue &betas) {
  auto is = [&](StringRef candidate) { return name.equals_insensitive(candidate); };
  for (UnaryKind kind : {Relu, Sigmoid, Tanh})
    if (is(stringifyEnum(kind)))
      return [&n, kind](Value x) { return n.unary(kind, x); };
  if (is("Affine"))
    return [&n, alpha = alphas.take(1), beta = betas.take(0)](Value x) {
      return n.add(n.times(x, alpha), n.like(x, beta));
    };
  if (is("ScaledTanh"))
    return [&n, alpha = alphas.take(), beta = betas.take()](Value x) {
      return n.times(n.unary(Tanh, n.times(x, beta)), alpha);
    };
  if (is("HardSigmoid"))
    return [&n, alpha = alphas.take(0.2F), beta = betas.take(0.5F)](Value x) {
      return hardSigmoid(n, x, alpha, beta);
    };
  if (is("LeakyRelu"))
    return [&n, alpha = alphas.take(0.01F)](Value x) { return leakyRelu(n, x, alpha); };
  if (is("ThresholdedRelu"))
    return [&n, alpha = alphas.take(1)](Value x) { return thresholdedRelu(n, x, alpha); };
  if (is("Elu"))
    return [&n, alpha = alphas.take(1)](Value x) { return exponentialLinear(n, x, alpha); };
  if (is("Softplus"))
    return [&n](Value x) { return softplus(n, x); };
  if (is("Softsign"))
    return [&n](Value x) { return softsign(n, x); };
  throw ModelError("the activation '{0}' is not supported; use one of Affine, Elu, HardSigmoid, "
                   "LeakyRelu, Relu, ScaledTanh, Sigmoid, Softplus, Softsign, Tanh, "
                   "ThresholdedRelu",
                   name);
}

/// Those of the first direction, and then those of the second.
SmallVector<Activation> activationsOf(Node &n, Cell cell, int64_t directions) {
  SmallVector<StringRef> names;
  for ([[maybe_unused]] int64_t direction : llvm::seq(directions)) {
    if (cell != Cell::Simple)
      names.push_back("Sigmoid");
    names.append(cell == Cell::Lstm ? 2 : 1, "Tanh");
  }
  size_t needed = names.size();
  if (n.has("activations"))
    names = n.texts("activations");
  // RNN's default has two, whatever the direction, and exporters write that out.
  if (cell == Cell::Simple && names.size() == 2)
    names.truncate(needed);
  if (names.size() != needed)
    throw ModelError("'activations' has {0} values, but needs {1}", names.size(), needed);
  ParameterQueue alphas(n, "activation_alpha");
  ParameterQueue betas(n, "activation_beta");
  return llvm::map_to_vector(
      names, [&](StringRef name) { return activationNamed(n, name, alphas, betas); });
}

class RecurrentNode {
public:
  RecurrentNode(Node &n, Cell cell)
      : n(n), cell(cell), element(elementOf(n.floatInput(0))),
        heading(n.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions(heading == "bidirectional" ? 2 : 1),
        isBatchFirst(n.opset() >= 14 && n.flag("layout")),
        activations(activationsOf(n, cell, directions)) {}

  Value build() {
    // Before opset 7, this said whether the first output may be left out.
    if (n.opset() < 7)
      n.ignore({"output_sequence"});
    Value x = n.widen(n.moveAxis(n.inputOfRank(0, 3, 3), isBatchFirst ? 1 : 0, 0));
    std::array<Tensors, 3> parts;
    for (int64_t direction : llvm::seq(directions)) {
      RecurrentLayer layer = layerFor(direction);
      RecurrentResults results = runRecurrentLayer(n, n.sizes(), layer, x);
      parts[0].push_back(n.insertAxis(results.outputs, 1));
      parts[1].push_back(finalState(results.state, layer.lengths));
      if (results.memory)
        parts[2].push_back(finalState(results.memory, layer.lengths));
    }
    n.setOutput(1, joined(parts[1], 0));
    if (cell == Cell::Lstm)
      n.setOutput(2, joined(parts[2], 0));
    return joined(parts[0], 1);
  }

private:
  /// One direction's share of an input, or null if that is left out.
  Value share(size_t number, int64_t rank, int64_t direction, int64_t axis = 0) {
    if (!n.optionalInput(number))
      return {};
    Value all = n.inputOfRank(number, rank, rank);
    commonElement({n.input(0), all});
    n.requireEqual(shapeOf(all)[axis], directions,
                   "the directions of input " + Twine(number) + " and of the layer");
    return n.widen(n.dropAxes(n.sliceAxis(all, axis, direction, 1), axis));
  }

  RecurrentLayer layerFor(int64_t direction) {
    Extent width = shapeOf(n.inputOfRank(2, 3, 3))[2];
    if (n.has("hidden_size"))
      n.requireEqual(width, n.integer("hidden_size"), "the last extent of R and 'hidden_size'");
    n.input(1);
    RecurrentLayer layer{.cell = cell,
                         .inputWeights = share(1, 3, direction),
                         .stateWeights = share(2, 3, direction),
                         .runsBackward = heading == "reverse" || direction == 1};
    if (Value biases = share(3, 2, direction)) {
      Extent rows = gateCount(cell) * width;
      n.requireEqual(shapeOf(biases)[0], 2 * rows, "the length of B and twice the rows of W");
      layer.inputBias = n.sliceAxis(biases, 0, 0, rows);
      layer.stateBias = n.sliceAxis(biases, 0, rows, rows);
    }
    if (n.optionalInput(4))
      layer.lengths = n.inputOfRank(4, 1, 1);
    layer.initialState = share(5, 3, direction, isBatchFirst ? 1 : 0);
    if (cell == Cell::Lstm) {
      layer.initialMemory = share(6, 3, direction, isBatchFirst ? 1 : 0);
      layer.peepholes = share(7, 2, direction);
      layer.couplesGates = n.flag("input_forget");
    }
    layer.resetsProduct = cell == Cell::Gru && n.flag("linear_before_reset");
    if (n.has("clip"))
      layer.clip = n.real("clip");
    if (layer.clip && !(*layer.clip > 0))
      throw ModelError("attribute 'clip' is {0}, but must be positive", *layer.clip);
    size_t each = activations.size() / directions;
    llvm::append_range(layer.activations, ArrayRef(activations).slice(direction * each, each));
    return layer;
  }

  /// ONNX leaves open what an empty sequence ends in. ONNX Runtime gives zeros.
  Value finalState(Value state, Value lengths) {
    if (lengths)
      state =
          n.select(n.along(n.cast(lengths, n.builder.getI1Type()), 0, 2), state, n.like(state, 0));
    return n.insertAxis(state, 0);
  }

  /// The batch follows the `axis` of the directions.
  Value joined(const Tensors &parts, int64_t axis) {
    Value all = n.cast(n.concat(parts, axis), element);
    return isBatchFirst ? n.moveAxis(all, axis + 1, 0) : all;
  }

  Node &n;
  Cell cell;
  Type element;
  StringRef heading;
  int64_t directions;
  bool isBatchFirst;
  SmallVector<Activation> activations;
};

} // namespace

void addRecurrent(OperatorTable &table) {
  table.add("GRU", 1, [](Node &n) { return RecurrentNode(n, Cell::Gru).build(); });
  table.add("LSTM", 1, [](Node &n) { return RecurrentNode(n, Cell::Lstm).build(); });
  table.add("RNN", 1, [](Node &n) { return RecurrentNode(n, Cell::Simple).build(); });
}

} // namespace ingot::onnx
