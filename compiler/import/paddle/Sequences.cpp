// Embeddings, recurrent layers and the decoding of tags.
#include "compiler/import/Layers.h"
#include "compiler/import/Ordered.h"
#include "compiler/import/Recurrence.h"
#include "compiler/import/Selection.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

using Cell = RecurrentLayer::Cell;

Value embed(Node &n, Value ids) {
  // These say how training updates and distributes the table.
  n.ignore({"sparse", "is_sparse", "is_distributed", "remote_prefetch", "entry", "entry_config",
            "table_class", "table_names", "trainer_id", "slot", "grad_inplace", "epmap",
            "height_sections"});
  Value table = n.inputOfRank("W", 2);
  int64_t padding = n.integer("padding_idx", -1);
  if (padding == -1)
    return embeddingRows(n, table, ids);
  ids = n.cast(ids, n.builder.getI64Type());
  Value isPadding = n.compare(CompareKind::Eq, ids, n.size(padding));
  Value rows = embeddingRows(n, table, n.select(isPadding, n.size(0), ids));
  return n.select(n.insertAxis(isPadding, rankOf(ids)), n.like(table, 0), rows);
}

/// The ids of Paddle 1 end with an axis of extent 1.
Value embedColumn(Node &n) {
  Value ids = n.input("Ids");
  return embed(n, n.dropAxes(ids, resolveAxis(-1, rankOf(ids))));
}

/// Paddle's LSTM has the gates input, forget, candidate, output; its GRU reset, update, candidate.
Value reorderGates(Node &n, Value x, int64_t rank, Cell cell) {
  Axes order{0};
  if (cell != Cell::Simple)
    order = cell == Cell::Lstm ? Axes{0, 3, 1, 2} : Axes{1, 0, 2};
  int64_t hidden = n.positive("hidden_size");
  if (rankOf(x) != rank || shapeOf(x)[0] != hidden * std::ssize(order))
    throw ModelError("a weight of shape {0} does not suit 'hidden_size'", toString(shapeOf(x)));
  Values gates;
  for (int64_t gate : order)
    gates.push_back(n.sliceAxis(x, 0, gate * hidden, hidden));
  return n.concat(gates, 0);
}

/// `WeightList` has two matrices for each layer and direction, and then two biases for each.
RecurrentLayer recurrentLayer(Node &n, int64_t number, int64_t count, StringRef mode) {
  bool isLstm = mode == "LSTM";
  Cell cell = mode == "GRU" ? Cell::Gru : Cell::Simple;
  if (isLstm)
    cell = Cell::Lstm;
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
  Activation relu = [&n](Value x) { return n.unary(UnaryKind::Relu, x); };
  SmallVector<Activation, 3> activations{sigmoid, tanh, tanh};
  if (cell == Cell::Simple)
    activations = {mode == "RNN_RELU" ? relu : tanh};
  return {.cell = cell,
          .inputWeights = reorderGates(n, weights[2 * number], 2, cell),
          .stateWeights = reorderGates(n, weights[(2 * number) + 1], 2, cell),
          .inputBias = reorderGates(n, weights[2 * (count + number)], 1, cell),
          .stateBias = reorderGates(n, weights[(2 * (count + number)) + 1], 1, cell),
          .activations = activations,
          .resetsProduct = cell == Cell::Gru,
          .initialState = initial(states[0]),
          .initialMemory = isLstm ? initial(states[1]) : Value(),
          .lengths = n.hasInput("SequenceLength") ? n.inputOfRank("SequenceLength", 1) : Value()};
}

Value rnn(Node &n) {
  n.ignore({"dropout_prob", "seed", "input_size", "DropoutState"});
  StringRef mode = n.choice("mode", {"LSTM", "GRU", "RNN_TANH", "RNN_RELU"});
  bool isLstm = mode == "LSTM";
  int64_t directions = n.flag("is_bidirec") ? 2 : 1;
  int64_t count = n.positive("num_layers", 1) * directions;
  Value x = n.inputOfRank("Input", 3);
  Values states;
  Values memories;
  for (int64_t first = 0; first < count; first += directions) {
    Values outputs;
    for (int64_t direction : llvm::seq(directions)) {
      RecurrentLayer layer = recurrentLayer(n, first + direction, count, mode);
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

/// A linear chain of K tags.
struct Chain {
  /// `[batch, steps, K]`
  Value emissions;
  /// `[K, K]`, from a row's tag to a column's.
  Value transitions;
  /// `[1, K]` each, or null: the scores of coming first and last.
  Value starts, stops;
  /// `[batch, 1]`
  Value lengths;
};

Chain chainOf(Node &n, StringRef emissions, int64_t extraRows) {
  n.floatInput(emissions);
  Chain chain{n.inputOfRank(emissions, 3), n.inputOfRank("Transition", 2)};
  Shape shape = shapeOf(chain.emissions);
  n.requireEqual(shapeOf(chain.transitions)[0], shape[2] + extraRows,
                 "the rows of 'Transition' and those that the tags need");
  n.requireEqual(shapeOf(chain.transitions)[1], shape[2], "the columns of 'Transition' and tags");
  requireWithin(n, n.sizes, n.input("Length"), shape[1], "sequence lengths");
  chain.lengths = n.reshape(n.cast(n.input("Length"), n.builder.getI64Type()), {shape[0], 1});
  return chain;
}

/// The greatest of `scores` along axis 1, and the first place that has it.
std::pair<Value, Value> bestOf(Node &n, Value scores) {
  return {n.dropAxes(n.reduce(ReduceKind::Max, scores, 1), 1),
          n.dropAxes(findExtreme(n, ReduceKind::Max, scores, 1, false), 1)};
}

/// Viterbi's algorithm: the best score of each sequence, and its `steps` tags, which are 0 past its
/// length.
std::pair<Value, Value> decode(Node &n, const Chain &chain, const Extent &steps) {
  n.requireAtMost(1, steps, "there must be a step to decode");
  Value emissions = n.moveAxis(chain.emissions, 1, 0);
  auto stopping = [&](Value scores, const Extent &step) {
    Value isLast = n.compare(CompareKind::Eq, chain.lengths, n.size(step + 1));
    return chain.stops ? n.select(isLast, n.add(scores, chain.stops), scores) : scores;
  };
  Value first = rowAt(n, emissions, 0);
  first = stopping(chain.starts ? n.add(first, chain.starts) : first, 0);

  // A sequence that has ended keeps its scores, and each tag follows itself.
  Tensors forward = repeat(n, n.sizes, steps - 1, first, [&](const Extent &i, ValueRange scores) {
    auto [best, before] = bestOf(n, n.add(n.insertAxis(scores[0], 2), chain.transitions));
    Value goesOn = n.compare(CompareKind::Gt, chain.lengths, n.size(i + 1));
    Value next = stopping(n.add(best, rowAt(n, emissions, i + 1)), i + 1);
    return Tensors{n.select(goesOn, next, scores[0]),
                   n.select(goesOn, before, n.iota(shapeOf(first)[1]))};
  });
  auto [score, last] = bestOf(n, forward[0]);
  Tensors backward = repeat(n, n.sizes, steps - 1, last, [&](const Extent &i, ValueRange tag) {
    Value before = n.gather(rowAt(n, forward[1], steps - 2 - i), tag, {0, -1}, shapeOf(tag[0]));
    return Tensors{before, before};
  });
  Value tags = n.moveAxis(n.concat({flip(n, backward[1], 0), n.insertAxis(last, 0)}, 0), 0, 1);
  Value isInside = n.compare(CompareKind::Lt, n.iota(steps), chain.lengths);
  return {score, n.select(isInside, tags, n.size(0))};
}

/// The paths are as long as the longest sequence.
Value viterbiDecode(Node &n) {
  Chain chain = chainOf(n, "Input", 0);
  if (n.flag("include_bos_eos_tag", true)) {
    Extent tags = shapeOf(chain.transitions)[0];
    chain.starts = n.sliceAxis(chain.transitions, 0, tags - 1, 1);
    chain.stops = n.sliceAxis(chain.transitions, 0, tags - 2, 1);
  }
  Value longest = n.reduce(ReduceKind::Max, chain.lengths, 0);
  auto [scores, paths] = decode(n, chain, n.sizes.bind(n, longest, 0, Signs::NeverNegative));
  n.setOutput("Scores", scores);
  return paths;
}

Value crfDecoding(Node &n) {
  if (!n.hasInput("Length"))
    throw ModelError("ragged (LoD) sequences are not supported; pad them and give 'Length'");
  Chain chain = chainOf(n, "Emission", 2);
  Shape shape = shapeOf(chain.emissions);
  chain.starts = n.sliceAxis(chain.transitions, 0, 0, 1);
  chain.stops = n.sliceAxis(chain.transitions, 0, 1, 1);
  chain.transitions = n.sliceAxis(chain.transitions, 0, 2, shape[2]);
  return decode(n, chain, shape[1]).second;
}

} // namespace

void addSequences(OperatorTable &table) {
  table.add("crf_decoding", crfDecoding, "ViterbiPath");
  table.add("lookup_table", embedColumn);
  table.add("lookup_table_v2", [](Node &n) { return embed(n, n.input("Ids")); });
  table.add("rnn", rnn);
  table.add("viterbi_decode", viterbiDecode, "Path");

  table.spell("embedding", {"lookup_table_v2", "Ids W"});
  table.spell("rnn", {"rnn", "Input PreState WeightList SequenceLength DropoutState",
                      "Out DropoutState State Reserve"});
  table.spell("viterbi_decode", {"viterbi_decode", "Input Transition Length", "Scores Path"});
}

} // namespace ingot::paddle
