#include "compiler/import/Recurrence.h"

#include "compiler/import/Ordered.h"

using namespace mlir;

namespace ingot {
namespace {

using Cell = RecurrentLayer::Cell;

Extent gateWidth(const RecurrentLayer &layer) {
  return shapeOf(layer.projection ? layer.projection : layer.stateWeights)[1];
}

/// Builds the ops of one step. What it does to weights depends on them alone, so hoisting takes
/// that out of the loop.
class Stepper {
public:
  Stepper(IdiomBuilder &b, const RecurrentLayer &layer)
      : b(b), layer(layer), width(gateWidth(layer)) {}

  /// What the inputs add to the gates, for all steps in one product.
  Value project(Value x) {
    Value projected = b.matmul(x, b.transpose(layer.inputWeights, {1, 0}));
    if (!layer.inputBias)
      return projected;
    Value stateBias = layer.stateBias;
    if (layer.cell == Cell::Gru && layer.resetsProduct)
      stateBias = b.pad(gates(stateBias, 0, 2), Extent(0), width);
    return b.add(projected, b.add(layer.inputBias, stateBias));
  }

  /// The next state, and then an LSTM's next memory.
  Tensors step(Value projected, ValueRange carried) {
    if (layer.cell == Cell::Lstm)
      return lstm(projected, carried[0], carried[1]);
    if (layer.cell == Cell::Gru)
      return {gru(projected, carried[0])};
    return {activate(0, b.add(recur(carried[0], 0, 1), projected))};
  }

private:
  Value gates(Value x, int64_t first, int64_t count = 1) {
    return b.sliceAxis(x, rankOf(x) - 1, first * width, count * width);
  }

  Value recur(Value state, int64_t firstGate, int64_t count) {
    return b.matmul(state, gates(b.transpose(layer.stateWeights, {1, 0}), firstGate, count));
  }

  Value activate(size_t which, Value x) {
    if (layer.clip)
      x = b.clamp(x, b.like(x, -*layer.clip), b.like(x, *layer.clip));
    return layer.activations[which](x);
  }

  Value gru(Value projected, Value state) {
    Value products = recur(state, 0, layer.resetsProduct ? 3 : 2);
    auto gate = [&](int64_t number) {
      return activate(0, b.add(gates(products, number), gates(projected, number)));
    };
    Value recalled;
    if (layer.resetsProduct) {
      recalled = gates(products, 2);
      if (layer.stateBias)
        recalled = b.add(recalled, gates(layer.stateBias, 2));
      recalled = b.mul(recalled, gate(1));
    } else {
      recalled = recur(b.mul(gate(1), state), 2, 1);
    }
    Value candidate = activate(1, b.add(recalled, gates(projected, 2)));
    Value update = gate(0);
    Value fresh = b.mul(b.sub(b.like(update, 1), update), candidate);
    return b.add(fresh, b.mul(update, state));
  }

  Tensors lstm(Value projected, Value state, Value memory) {
    Value sums = b.add(recur(state, 0, 4), projected);
    auto gate = [&](int64_t number, Value seen) {
      Value sum = gates(sums, number);
      if (layer.peepholes)
        sum = b.add(sum, b.mul(seen, gates(layer.peepholes, number)));
      return activate(0, sum);
    };
    Value input = gate(0, memory);
    Value forget = layer.couplesGates ? b.sub(b.like(input, 1), input) : gate(2, memory);
    Value kept = b.mul(forget, memory);
    memory = b.add(kept, b.mul(input, activate(1, gates(sums, 3))));
    Value output = gate(1, memory);
    output = b.mul(output, layer.activations[2](memory));
    return {layer.projection ? b.matmul(output, b.transpose(layer.projection, {1, 0})) : output,
            memory};
  }

  IdiomBuilder &b;
  const RecurrentLayer &layer;
  Extent width;
};

void requireShape(IdiomBuilder &b, Value x, ArrayRef<Extent> shape, StringRef what) {
  if (!x)
    return;
  for (auto [axis, given, needed] : llvm::enumerate(shapeOf(x), shape))
    b.requireEqual(given, needed,
                   "extent " + Twine(axis) + " of the " + what + " and what the layer needs");
}

void requireShapes(IdiomBuilder &b, const RecurrentLayer &layer, ArrayRef<Extent> input) {
  Extent width = gateWidth(layer);
  Extent stateWidth = shapeOf(layer.stateWeights)[1];
  Extent rows = gateCount(layer.cell) * width;
  requireShape(b, layer.stateWeights, {rows, stateWidth}, "recurrent weights");
  requireShape(b, layer.inputWeights, {rows, input[2]}, "input weights");
  requireShape(b, layer.inputBias, rows, "input bias");
  requireShape(b, layer.stateBias, rows, "recurrent bias");
  requireShape(b, layer.peepholes, 3 * width, "peepholes");
  requireShape(b, layer.initialState, {input[1], stateWidth}, "initial state");
  requireShape(b, layer.initialMemory, {input[1], width}, "initial cell state");
  requireShape(b, layer.lengths, input[1], "sequence lengths");
}

} // namespace

int64_t gateCount(Cell cell) {
  if (cell == Cell::Simple)
    return 1;
  return cell == Cell::Gru ? 3 : 4;
}

RecurrentResults runRecurrentLayer(IdiomBuilder &b, RuntimeSizes &sizes,
                                   const RecurrentLayer &layer, Value x) {
  Shape input = shapeOf(x);
  Extent steps = input[0];
  requireShapes(b, layer, input);
  Value lengths;
  if (layer.lengths) {
    requireWithin(b, sizes, layer.lengths, steps, "sequence lengths");
    // The batch keeps the input's name for its extent, whatever the lengths call it.
    lengths = b.reshape(b.cast(layer.lengths, b.builder.getI64Type()), {input[1], 1});
  }

  auto orZeros = [&](Value given, const Extent &width) {
    return b.broadcast(given ? given : b.like(x, 0), {input[1], width});
  };
  Tensors initial{orZeros(layer.initialState, shapeOf(layer.stateWeights)[1])};
  if (layer.cell == Cell::Lstm)
    initial.push_back(orZeros(layer.initialMemory, gateWidth(layer)));
  Stepper stepper(b, layer);
  Value projected = stepper.project(x);
  Tensors results = repeat(b, sizes, steps, initial, [&](const Extent &round, ValueRange carried) {
    Extent time = layer.runsBackward ? steps - 1 - round : round;
    Tensors next = stepper.step(rowAt(b, projected, time), carried);
    for (auto [value, before] : llvm::zip(next, carried))
      value = b.reshape(value, shapeOf(before));
    if (lengths) {
      Value isLive = b.compare(CompareKind::Lt, b.size(time), lengths);
      for (auto [value, before] : llvm::zip(next, carried))
        value = b.reshape(b.select(isLive, value, before), shapeOf(before));
    }
    next.push_back(next.front());
    return next;
  });

  Value outputs = layer.runsBackward ? flip(b, results.back(), 0) : results.back();
  if (lengths)
    outputs =
        b.select(b.compare(CompareKind::Lt, b.positions(input, 0), lengths), outputs, b.like(x, 0));
  return {outputs, results[0], layer.cell == Cell::Lstm ? results[1] : Value()};
}

} // namespace ingot
