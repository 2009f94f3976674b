// Operators that hold graphs.
#include "compiler/import/Attributes.h"
#include "compiler/import/Ordered.h"
#include "compiler/import/onnx/GraphImporter.h"
#include "compiler/import/onnx/Operators.h"
#include "compiler/import/onnx/TensorStore.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

using Round = RegionBuilder::Round;

Value truth(Node &n) { return n.scalar(1, n.builder.getI1Type()); }

Value setOutputs(Node &n, const Values &results) {
  if (results.empty() || results.size() < n.outputCount())
    throw ModelError("the inner graph gives {0} results for {1} outputs", results.size(),
                     n.outputCount());
  for (auto [number, result] : llvm::enumerate(results))
    n.setOutput(number, result);
  return results.front();
}

Values refuseFourBits(const Values &values) {
  if (llvm::any_of(values, hasFourBits))
    throw Refusal("a branch or loop cannot hand on a tensor of 4-bit integers");
  return values;
}

Values inputsFrom(Node &n, size_t first) {
  Values inputs;
  for (size_t number = first; number < n.inputCount(); ++number) {
    Value value = n.anyInput(number);
    inputs.push_back(value ? value : n.input(number));
  }
  return refuseFourBits(inputs);
}

Values buildBody(Node &n, const Values &inputs, size_t leastOutputs) {
  const proto::Graph &body = n.body("body");
  if (std::cmp_less(body.output_size(), leastOutputs))
    throw ModelError("the body has {0} outputs, but needs at least {1}", body.output_size(),
                     leastOutputs);
  try {
    return refuseFourBits(n.graph().buildInner(body, inputs));
  } catch (const Divergence &error) {
    throw Refusal("{0}", error.what());
  }
}

Round splitRound(Value condition, ArrayRef<Value> outputs, size_t carried) {
  return {condition, Values(outputs.take_front(carried)), Values(outputs.drop_front(carried))};
}

/// Exporters write the largest integer for a loop that only its condition ends.
std::optional<Extent> tripCount(Node &n) {
  if (!n.optionalInput(0))
    return std::nullopt;
  Value count = n.cast(n.onlyElement(n.input(0)), n.builder.getI64Type());
  std::optional<Extent> known = n.partlyKnown(0, "M").front();
  if (!known)
    return n.bindSize(n.clamp(count, n.size(0), n.size(maxDimension)));
  return provablyLess(maxDimension, *known) ? std::nullopt : std::optional(maxOf(*known, 0));
}

Value loop(Node &n) {
  Value condition = n.optionalInput(1);
  if (!condition && !n.optionalInput(0))
    throw ModelError("it has neither a trip count nor a condition, and would never end");
  std::optional<Extent> limit = tripCount(n);
  auto body = [&](const Extent &number, const Values &carried) {
    Values inputs{n.size(number), truth(n)};
    inputs.append(carried);
    Values outputs = buildBody(n, inputs, carried.size() + 1);
    return splitRound(condition ? outputs.front() : truth(n), ArrayRef(outputs).drop_front(),
                      carried.size());
  };
  return setOutputs(n, n.graph().regions().repeat(n, condition ? condition : truth(n), limit,
                                                  inputsFrom(n, 2), body));
}

Value sliceAt(Node &n, Value x, int64_t axis, const Extent &position) {
  return n.dropAxes(n.sliceAxis(x, axis, position, 1), {axis});
}

/// A list with an entry for each scanned input or output, zeros by default.
Integers oneForEach(Node &n, StringRef name, size_t count) {
  Integers list = n.integers(name, Integers(count, 0));
  requireLength(name, list.size(), count);
  return list;
}

size_t stateCount(Node &n, size_t inputs) {
  int64_t scanned = n.integer("num_scan_inputs");
  if (scanned < 1 || std::cmp_greater(scanned, inputs))
    throw ModelError("attribute 'num_scan_inputs' is {0}, but must be from 1 to {1}", scanned,
                     inputs);
  return inputs - scanned;
}

Extent commonExtent(Node &n, ArrayRef<Value> tensors, ArrayRef<int64_t> axes, StringRef what) {
  Shape extents;
  for (auto [tensor, axis] : llvm::zip(tensors, axes)) {
    extents.push_back(shapeOf(tensor)[resolveAxis(axis, rankOf(tensor))]);
    n.requireEqual(extents.front(), extents.back(), what);
  }
  return extents.front();
}

/// The last states, and then the outputs of all rounds.
Values scanAlong(Node &n, ArrayRef<Value> inputs, size_t states, ArrayRef<int64_t> axes,
                 ArrayRef<int64_t> directions, const Extent &length) {
  auto body = [&](const Extent &number, const Values &carried) {
    Values arguments = carried;
    for (auto [x, axis, backward] : llvm::zip(inputs.drop_front(states), axes, directions))
      arguments.push_back(
          sliceAt(n, x, resolveAxis(axis, rankOf(x)), backward ? length - 1 - number : number));
    return splitRound(truth(n), buildBody(n, arguments, states), states);
  };
  return n.graph().regions().repeat(n, truth(n), length, Values(inputs.take_front(states)), body);
}

Value scan(Node &n) {
  Values inputs = n.allInputs();
  size_t states = stateCount(n, inputs.size());
  Integers axes = oneForEach(n, "scan_input_axes", inputs.size() - states);
  Extent length = commonExtent(n, ArrayRef(inputs).drop_front(states), axes,
                               "the lengths of the scanned inputs");
  Values results = scanAlong(n, inputs, states, axes,
                             oneForEach(n, "scan_input_directions", axes.size()), length);
  size_t count = results.size() - states;
  for (auto [result, axis, backward] :
       llvm::zip(llvm::drop_begin(results, states), oneForEach(n, "scan_output_axes", count),
                 oneForEach(n, "scan_output_directions", count)))
    result =
        n.moveAxis(backward ? flip(n, result, 0) : result, 0, resolveAxis(axis, rankOf(result)));
  return setOutputs(n, results);
}

/// Before opset 9 everything has a batch axis first, and each row may have a length of its own.
Value scanBatch(Node &n) {
  Values inputs;
  for (size_t number = 1; number < n.inputCount(); ++number)
    inputs.push_back(n.input(number));
  size_t states = stateCount(n, inputs.size());
  size_t scanned = inputs.size() - states;
  Extent batch = commonExtent(n, inputs, Integers(inputs.size(), 0), "the batches of the inputs");
  Extent longest = commonExtent(n, ArrayRef(inputs).drop_front(states), Integers(scanned, 1),
                                "the lengths of the scanned inputs");
  auto body = [&](const Extent &row, const Values &) {
    Extent length =
        n.optionalInput(0) ? n.bindSize(sliceAt(n, n.inputOfRank(0, 1, 1), 0, row)) : longest;
    n.requireAtMost(length, longest, "a row's length");
    Values results =
        scanAlong(n, llvm::map_to_vector(inputs, [&](Value x) { return sliceAt(n, x, 0, row); }),
                  states, Integers(scanned, 0), oneForEach(n, "directions", scanned), length);
    for (Value &result : llvm::drop_begin(results, states)) {
      Shape none(rankOf(result), 0);
      result = n.pad(result, none, replaceAxis(none, 0, {longest - length}));
    }
    return Round{truth(n), {}, results};
  };
  return setOutputs(n, n.graph().regions().repeat(n, truth(n), batch, {}, body));
}

Value sequenceMap(Node &n) {
  Values inputs = inputsFrom(n, 0);
  Extent count = Sequence::of(n, n.anyInput(0)).count();
  for (Value input : inputs)
    if (Sequence::holds(input))
      n.requireEqual(count, Sequence::of(n, input).count(), "the lengths of the sequences");
  auto body = [&](const Extent &number, const Values &sequences) {
    Values items = llvm::map_to_vector(inputs, [&](Value x) {
      return Sequence::holds(x) ? Sequence::of(n, x).at(number, n.sizes()) : x;
    });
    Round round{truth(n)};
    for (auto [earlier, item] : llvm::zip(sequences, buildBody(n, items, sequences.size()))) {
      if (!isa<RankedTensorType>(item.getType()))
        throw ModelError("the body must give tensors");
      Sequence sequence = Sequence::of(n, earlier);
      sequence.insert(sequence.count(), item);
      round.carried.push_back(sequence.asValue());
    }
    return round;
  };
  Values empty(n.outputCount(), Sequence(n, {}).asValue());
  return setOutputs(n, n.graph().regions().repeat(n, truth(n), count, empty, body));
}

} // namespace

Values buildBranches(Node &n, Sequel sequel) {
  std::array branches{&n.body("else_branch"), &n.body("then_branch")};
  return n.graph().regions().choose(n, n.input(0), static_cast<bool>(sequel), [&](bool holds) {
    return refuseFourBits(n.graph().buildInner(*branches[holds ? 1 : 0], {}, sequel));
  });
}

void addControlFlow(OperatorTable &table) {
  table.add("If", 1, [](Node &n) { return setOutputs(n, buildBranches(n, {})); });
  table.add("Loop", 1, loop);
  table.add("Scan", 8, scanBatch);
  table.add("Scan", 9, scan);
  table.add("SequenceMap", 17, sequenceMap);
}

} // namespace ingot::onnx
