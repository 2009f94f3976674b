// Attention and rotary embeddings, in the plain ops that a later pass recognises.
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

constexpr double masked = -std::numeric_limits<double>::infinity();

/// An input as `[batch, heads, sequence, size]`. One of rank 3 has its heads merged into the size.
Value byHead(Node &n, size_t input, StringRef headsAttribute) {
  n.floatInput(input);
  Value x = n.inputOfRank(input, 3, 4);
  Shape s = shapeOf(x);
  if (s.size() == 4) {
    n.ignore({headsAttribute});
    return x;
  }
  int64_t heads = n.integer(headsAttribute);
  if (heads < 1)
    throw ModelError("attribute '{0}' is {1}, but must be positive", headsAttribute, heads);
  return n.moveAxis(n.reshape(x, {s[0], s[1], heads, floorDiv(s[2], heads)}), 2, 1);
}

Value likeFirstInput(Node &n, Value y) {
  return rankOf(n.input(0)) == 4 ? y : n.mergeAxes(n.moveAxis(y, 1, 2), 2);
}

/// Keys (input 1) or values (input 2), after their past and repeated for each query head.
Value withPast(Node &n, size_t input, const Extent &queryHeads) {
  Value x = byHead(n, input, "kv_num_heads");
  if (n.optionalInput(input + 3))
    x = n.concat({n.inputOfRank(input + 3, 4, 4), x}, 2);
  n.setOutput(input, x);
  Extent heads = shapeOf(x)[1];
  n.requireEqual(floorMod(queryHeads, heads), 0, "the query heads left over by grouping, and 0,");
  return heads == 1 ? x : n.repeatEach(x, 1, floorDiv(queryHeads, heads));
}

/// What is added to the scores, or null for nothing.
Value scoreBias(Node &n, Value scores) {
  Shape shape = shapeOf(scores);
  Value bias;
  auto keepOnly = [&](Value keep) {
    bias = n.select(keep, bias ? bias : n.like(scores, 0), n.like(scores, masked));
  };
  if (Value mask = n.optionalInput(3)) {
    mask = n.withRank(n.inputOfRank(3, 0, 4), 4);
    if (elementOf(mask).isInteger(1))
      keepOnly(mask);
    else
      bias = n.cast(mask, elementOf(scores));
    if (n.opset() >= 24) {
      n.requireAtMost(shapeOf(mask)[3], shape[3], "the mask must not be longer than the keys");
      bias =
          n.pad(bias, Shape(4, 0), {0, 0, 0, shape[3] - shapeOf(mask)[3]}, n.like(scores, masked));
    }
    n.fitting(bias, shape);
  }
  if (n.flag("is_causal")) {
    Extent past = n.optionalInput(4) ? shapeOf(n.input(4))[2] : 0;
    keepOnly(n.compare(CompareKind::Le, n.positions(shape, 3),
                       n.add(n.positions(shape, 2), n.size(past))));
  }
  if (Value lengths = n.optionalInput(6))
    keepOnly(n.compare(CompareKind::Lt, n.positions(shape, 3), n.along(lengths, 0, 4)));
  return bias;
}

Value attention(Node &n) {
  Value query = byHead(n, 0, "q_num_heads");
  Shape shape = shapeOf(query);
  Value key = withPast(n, 1, shape[1]);
  Value value = withPast(n, 2, shape[1]);
  if (!n.has("scale") && !shape[3].isConstant())
    throw ModelError(
        "without the attribute 'scale', the head size must be fixed; --dim can fix it");
  double scale = n.has("scale") ? n.real("scale") : 1 / std::sqrt(*shape[3].constant());

  Value scores = n.times(n.matmul(n.widen(query), n.moveAxis(n.widen(key), 2, 3)), scale);
  SmallVector<Value, 4> stages{scores};
  if (double cap = n.real("softcap", 0); cap > 0)
    scores = n.times(n.unary(UnaryKind::Tanh, n.times(scores, 1 / cap)), cap);
  stages.push_back(scores);
  if (Value bias = scoreBias(n, scores))
    scores = n.add(scores, bias);
  stages.push_back(scores);
  if (n.has("softmax_precision") && n.type("softmax_precision").isF64())
    scores = n.cast(scores, n.builder.getF64Type());
  stages.push_back(n.softmax(scores));

  int64_t shown = n.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3)
    throw ModelError("attribute 'qk_matmul_output_mode' is {0}, but must be from 0 to 3", shown);
  n.setOutput(3, n.cast(stages[shown], elementOf(query)));
  value = n.widen(value);
  Value y = n.matmul(n.cast(stages.back(), elementOf(value)), value);
  return likeFirstInput(n, n.cast(y, elementOf(query)));
}

Value rotaryEmbedding(Node &n) {
  Value x = byHead(n, 0, "num_heads");
  Shape shape = shapeOf(x);
  int64_t partial = n.integer("rotary_embedding_dim", 0);
  Extent rotated = partial == 0 ? shape[3] : partial;
  Extent half = floorDiv(rotated, 2);
  Shape halves{shape[0], shape[1], shape[2], half};
  auto table = [&](size_t input) {
    Value rows = n.optionalInput(3) ? n.take(n.inputOfRank(input, 2, 2), 0, n.inputOfRank(3, 2, 2))
                                    : n.inputOfRank(input, 3, 3);
    return n.fitting(n.insertAxis(rows, 1), halves);
  };
  Value cosine = table(1);
  Value sine = table(2);

  // The two parts of each pair lie along an axis of their own.
  bool interleaved = n.flag("interleaved");
  int64_t pairAxis = interleaved ? 4 : 3;
  Shape paired = halves;
  paired.insert(paired.begin() + pairAxis, 2);
  Value pairs = n.reshape(n.sliceAxis(x, 3, 0, rotated), paired);
  Value first = n.reshape(n.sliceAxis(pairs, pairAxis, 0, 1), halves);
  Value second = n.reshape(n.sliceAxis(pairs, pairAxis, 1, 1), halves);
  Value real = n.insertAxis(n.sub(n.mul(first, cosine), n.mul(second, sine)), pairAxis);
  Value imaginary = n.insertAxis(n.add(n.mul(first, sine), n.mul(second, cosine)), pairAxis);
  Value y = n.mergeAxes(n.concat({real, imaginary}, pairAxis), 3);
  if (rotated != shape[3])
    y = n.concat({y, n.sliceAxis(x, 3, rotated, shape[3] - rotated)}, 3);
  return likeFirstInput(n, y);
}

} // namespace

void addAttention(OperatorTable &table) {
  table.add("Attention", 23, attention);
  table.add("RotaryEmbedding", 23, rotaryEmbedding);
}

} // namespace ingot::onnx
