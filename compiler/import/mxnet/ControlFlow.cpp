// Operators that hold graphs of their own.
#include "compiler/import/Ordered.h"
#include "compiler/import/Regions.h"
#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

/// The attribute `name`, each of whose values is a place in a list of `count`.
Integers placesIn(Node &n, StringRef name, size_t count) {
  Integers places = n.integers(name);
  if (llvm::any_of(places, [&](int64_t x) { return x < 0 || std::cmp_greater_equal(x, count); }))
    throw ModelError("attribute '{0}' needs values from 0 to below {1}", name, count);
  return places;
}

/// The heads of graph `number`, whose variables in order are `arguments`.
Tensors call(Node &n, size_t number, ArrayRef<Value> arguments) {
  if (number >= n.source.subgraphs.size())
    throw Refusal("subgraph {0} is missing", number);
  const Symbol &graph = n.source.subgraphs[number];
  std::vector<Values> results;
  auto valueAt = [&](Entry entry) {
    if (entry.output >= results[entry.node].size())
      throw Refusal("output {0} of node '{1}' has no value in inference", entry.output,
                    graph.nodes[entry.node].name);
    return results[entry.node][entry.output];
  };
  for (const SymbolNode &node : graph.nodes) {
    if (!node.isVariable())
      results.push_back(spell(n.scope, node, llvm::map_to_vector(node.inputs, valueAt)));
    else if (arguments.empty() || !arguments.front())
      throw Refusal("no input is given for the variable '{0}'", node.name);
    else
      results.push_back({arguments.consume_front()});
  }
  return llvm::map_to_vector(graph.heads, valueAt);
}

/// Calls a graph with those of `inputs` that the attribute `places` lists.
Tensors callWith(Node &n, size_t number, StringRef places, ArrayRef<Value> inputs) {
  return call(n, number, llvm::map_to_vector(placesIn(n, places, inputs.size()), [&](int64_t x) {
                return inputs[x];
              }));
}

Value holds(Node &n, ArrayRef<Value> inputs) {
  Tensors results = callWith(n, 0, "cond_input_locs", inputs);
  if (results.size() != 1)
    throw Refusal("the condition has {0} outputs, but needs one", results.size());
  return n.cast(n.onlyElement(results[0]), n.builder.getI1Type());
}

/// A loop's body gives what is stacked first. This puts the `carried` values first.
void bringForward(Node &n, Tensors &results, size_t carried) {
  if (results.size() < carried ||
      std::cmp_not_equal(results.size() - carried, n.integer("num_out_data")))
    throw Refusal("the body's {0} outputs are not 'num_out_data' and {1} states", results.size(),
                  carried);
  std::ranges::rotate(results, results.end() - carried);
}

/// Makes outputs of `results`, with the first `carried` of them last.
Value giveOutputs(Node &n, Tensors results, size_t carried = 0) {
  n.ignore({"num_args"});
  if (std::ssize(results) != n.positive("num_outputs"))
    throw ModelError("attribute 'num_outputs' is not the number of results, {0}", results.size());
  std::ranges::rotate(results, results.begin() + carried);
  for (Value result : llvm::drop_begin(results))
    n.addOutput(result);
  return results.front();
}

Value branch(Node &n) {
  n.ignore({"then_input_locs", "else_input_locs"});
  auto side = [&](bool isTrue) {
    return callWith(n, isTrue ? 1 : 2, isTrue ? "then_input_locs" : "else_input_locs", n.inputs());
  };
  return giveOutputs(n, RegionBuilder(n.builder, n.sizes)
                            .choose(n, holds(n, n.inputs()), /*isSpecialised=*/false, side));
}

/// The inputs are the sequences, the states and then the rest.
Value forEach(Node &n) {
  size_t count = n.inputs().size();
  Integers places = placesIn(n, "in_data_locs", count);
  size_t sequences = places.size();
  places.append(placesIn(n, "in_state_locs", count));
  size_t states = places.size() - sequences;
  places.append(placesIn(n, "remain_locs", count));
  if (places.size() != count)
    throw ModelError("the attributes place {0} inputs, but there are {1}", places.size(), count);
  Extent steps = shapeOf(n.inputOfRank(0, 1))[0];
  for (size_t number : llvm::seq(sequences))
    n.requireEqual(shapeOf(n.inputOfRank(number, 1))[0], steps, "the lengths of the sequences");

  auto body = [&](const Extent &round, ValueRange carried) {
    Tensors arguments(count);
    for (auto [number, place, x] : llvm::enumerate(places, n.inputs()))
      arguments[place] = number < sequences ? atLeastVector(n, rowAt(n, x, round)) : x;
    for (auto [number, state] : llvm::enumerate(carried))
      arguments[places[sequences + number]] = state;
    Tensors results = call(n, 0, arguments);
    bringForward(n, results, states);
    for (auto [next, before] : llvm::zip(results, carried)) {
      commonElement({next, before});
      next = n.reshape(next, shapeOf(before));
    }
    return results;
  };
  return giveOutputs(
      n, repeat(n, n.sizes, steps, ArrayRef(n.inputs()).slice(sequences, states), body), states);
}

/// What is stacked has `max_iterations` rows, of which those past the last round are zeros.
Value whileLoop(Node &n) {
  Integers read = placesIn(n, "func_input_locs", n.inputs().size());
  Integers places = llvm::map_to_vector(placesIn(n, "func_var_locs", read.size()),
                                        [&](int64_t x) { return read[x]; });
  auto inputsWith = [&](ArrayRef<Value> carried) {
    Values inputs = n.inputs();
    for (auto [place, state] : llvm::zip(places, carried))
      inputs[place] = state;
    return inputs;
  };
  auto body = [&](const Extent &, const Tensors &carried) {
    Tensors results = callWith(n, 1, "func_input_locs", inputsWith(carried));
    bringForward(n, results, places.size());
    return RegionBuilder::Round{holds(n, inputsWith(results)),
                                Tensors(ArrayRef(results).take_front(places.size())),
                                Tensors(ArrayRef(results).drop_front(places.size()))};
  };
  Extent most = n.positive("max_iterations");
  Tensors results =
      RegionBuilder(n.builder, n.sizes)
          .repeat(n, holds(n, n.inputs()), most,
                  llvm::map_to_vector(places, [&](int64_t x) { return n.input(x); }), body);
  for (Value &stacked : llvm::drop_begin(results, places.size())) {
    Shape none(rankOf(stacked), 0);
    stacked = n.pad(stacked, none, replaceAxis(none, 0, most - shapeOf(stacked)[0]));
  }
  return giveOutputs(n, results, places.size());
}

} // namespace

void addControlFlow(OperatorTable &table) {
  table.add("_cond", branch);
  table.add("_foreach", forEach);
  table.add("_while_loop", whileLoop);
}

} // namespace ingot::mxnet
