#include "compiler/import/onnx/LinearAttention.h"

#include "compiler/import/Ordered.h"
#include "compiler/import/onnx/Heads.h"
#include "compiler/import/onnx/Operands.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// The input `[batch, steps, heads * size]` as `[steps, batch, heads, size]`.
Value bySteps(Node &n, size_t input, const Extent &heads) {
  n.floatInput(input);
  Shape shape = replaceAxis(shapeOf(n.input(0)), 2, shapeOf(n.inputOfRank(input, 3, 3))[2]);
  Value x = withShape(n, n.widen(n.input(input)), shape, "an input");
  return n.moveAxis(splitHeads(n, x, heads), 2, 0);
}

/// Each head's state is a matrix from keys to values. A step fades it, and then adds the outer
/// product of its key and its value, or of its key and the error in what the state recalls.
struct Steps {
  /// `[steps, batch, heads, queries of a head, key size]`
  Value queries;
  /// Rows, `[steps, batch, heads, 1, size]`.
  Value keys;
  Value values;
  /// Null where the rule has none. These broadcast to the state and to the values.
  Value fades;
  Value rates;

  /// The next state and the outputs.
  Tensors run(Node &n, const Extent &step, Value state) const {
    Value key = rowAt(n, keys, step);
    Value value = rowAt(n, values, step);
    if (fades)
      state = n.mul(state, rowAt(n, fades, step));
    if (rates)
      value = n.mul(n.sub(value, n.matmul(key, state)), rowAt(n, rates, step));
    state = n.add(state, n.mul(n.moveAxis(key, 2, 3), value));
    return {state, n.matmul(rowAt(n, queries, step), state)};
  }
};

} // namespace

Value linearAttention(Node &n) {
  // This is a hint for kernels that work in chunks.
  n.ignore({"chunk_size"});
  StringRef rule = n.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  int64_t heads = countAttribute(n, "kv_num_heads");
  int64_t queryHeads = countAttribute(n, "q_num_heads");
  n.requireEqual(queryHeads % heads, 0, "the query heads left over by grouping, and 0,");
  Value queries = bySteps(n, 0, queryHeads);
  Shape shape = shapeOf(queries);
  Shape keyShape = replaceAxis(shape, 2, {heads});
  Steps steps{n.reshape(queries, replaceAxis(shape, 2, {heads, queryHeads / heads})),
              n.insertAxis(withShape(n, bySteps(n, 1, heads), keyShape, "the keys"), 3),
              n.insertAxis(bySteps(n, 2, heads), 3)};
  if (rule.starts_with("gated")) {
    Value decay = n.fitting(bySteps(n, 4, heads), keyShape);
    steps.fades = n.insertAxis(n.unary(UnaryKind::Exp, decay), 4);
  }
  if (rule.ends_with("delta")) {
    Value rates = bySteps(n, 5, shapeOf(n.inputOfRank(5, 3, 3))[2]);
    steps.rates = n.insertAxis(n.fitting(rates, keyShape), 4);
  }

  Shape stateShape{shape[1], heads, shape[3], shapeOf(steps.values).back()};
  Value past = n.optionalInput(3);
  Value state = past ? withShape(n, n.cast(past, elementOf(queries)), stateShape, "the past state")
                     : n.broadcast(n.like(queries, 0), stateShape);
  Tensors results =
      repeat(n, n.sizes(), shape[0], state, [&](const Extent &step, ValueRange carried) {
        Tensors next = steps.run(n, step, carried[0]);
        next[0] = n.reshape(next[0], stateShape);
        return next;
      });
  n.setOutput(1, n.cast(results[0], elementOf(past ? past : n.input(0))));
  Value y = n.times(results[1], scoreScale(n, queries, /*zeroIsAbsent=*/true));
  return n.cast(n.mergeAxes(n.moveAxis(y, 0, 1), 2), elementOf(n.input(0)));
}

Value causalConvWithState(Node &n) {
  n.floatInput(0);
  Value x = n.inputOfRank(0, 3, 3);
  Shape filterShape = shapeOf(n.inputOfRank(1, 3, 3));
  if (!filterShape[0].isConstant() || !filterShape[2].isConstant() || filterShape[2] == 0)
    throw ModelError("the filter needs a fixed shape with taps in it; --dim can fix a dimension");
  int64_t taps = *filterShape[2].constant();
  Shape stateShape = replaceAxis(shapeOf(x), 2, {taps - 1});
  Value padded = n.optionalInput(3)
                     ? n.concat({withShape(n, n.input(3), stateShape, "the past state"), x}, 2)
                     : n.pad(x, {0, 0, taps - 1}, {0, 0, 0});
  n.setOutput(1, n.sliceAxis(padded, 2, shapeOf(x)[2], taps - 1));

  Value y = n.conv(n.moveAxis(n.widen(padded), 1, 2), n.transpose(n.widen(n.input(1)), {2, 1, 0}),
                   Window{{taps}, {1}, {1}, {0}, {0}}, *filterShape[0].constant());
  y = withBias(n, y, 2);
  if (n.choice("activation", {"none", "silu", "swish"}) != "none")
    y = n.mul(y, n.unary(UnaryKind::Sigmoid, y));
  return n.cast(n.moveAxis(y, 2, 1), elementOf(x));
}

} // namespace ingot::onnx
