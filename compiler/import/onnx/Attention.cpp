// Attention and rotary embeddings of ONNX's own domains.
#include "compiler/import/onnx/GraphImporter.h"
#include "compiler/import/onnx/Heads.h"
#include "compiler/import/onnx/LinearAttention.h"
#include "compiler/import/onnx/Operands.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// An input as `[batch, heads, sequence, size]`. One of rank 3 has its heads merged into the size.
Value byHead(Node &n, size_t input, StringRef headsAttribute) {
  n.floatInput(input);
  Value x = n.inputOfRank(input, 3, 4);
  n.ignore({headsAttribute});
  return rankOf(x) == 4 ? x : splitHeads(n, x, countAttribute(n, headsAttribute));
}

Value likeFirstInput(Node &n, Value y) {
  y = n.cast(y, elementOf(n.input(0)));
  return rankOf(n.input(0)) == 4 ? y : mergeHeads(n, y);
}

/// Keys (input 1) or values (input 2), after their past.
Value present(Node &n, size_t input) {
  Value x = afterPast(n, n.optionalInput(input + 3), byHead(n, input, "kv_num_heads"));
  n.setOutput(input, x);
  return x;
}

void applyMask(Node &n, Scores &scores, Value mask) {
  bool isCondition = elementOf(mask).isInteger(1);
  if (!isCondition && !elementOf(mask).isFloat())
    mask = n.cast(mask, elementOf(n.input(0)));
  if (n.opset() >= 24 && rankOf(mask) > 0) {
    Extent missing = scores.shape()[3] - shapeOf(mask).back();
    n.requireAtMost(0, missing, "the mask must not be longer than the keys");
    Shape none(rankOf(mask), 0);
    mask = n.pad(mask, none, replaceAxis(none, rankOf(mask) - 1, missing),
                 n.like(mask, isCondition ? 0 : -std::numeric_limits<double>::infinity()));
  }
  if (isCondition)
    scores.keepOnly(mask);
  else
    scores.add(mask);
}

Value inSoftmaxPrecision(Node &n, Value scores) {
  bool isDouble = n.has("softmax_precision") && n.type("softmax_precision").isF64();
  return isDouble ? n.cast(scores, n.builder.getF64Type()) : scores;
}

Value attention(Node &n) {
  Value query = byHead(n, 0, "q_num_heads");
  Scores scores(n, query, present(n, 1), scoreScale(n, query, /*zeroIsAbsent=*/false));
  SmallVector<Value, 4> stages{scores.value()};
  scores.cap();
  stages.push_back(scores.value());
  if (Value mask = n.optionalInput(3))
    applyMask(n, scores, mask);
  if (n.flag("is_causal"))
    scores.keepCausal(n.size(n.optionalInput(4) ? shapeOf(n.input(4))[2] : 0));
  if (Value lengths = n.optionalInput(6))
    scores.keepOnly(n.compare(CompareKind::Lt, scores.keyPositions(), n.along(lengths, 0, 4)));
  stages.push_back(scores.value());
  stages.push_back(n.softmax(inSoftmaxPrecision(n, stages.back())));

  int64_t shown = n.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3)
    throw ModelError("attribute 'qk_matmul_output_mode' is {0}, but must be from 0 to 3", shown);
  n.setOutput(3, n.cast(stages[shown], elementOf(query)));
  return likeFirstInput(n, scores.weigh(stages.back(), present(n, 2)));
}

/// Passes `x` through the graph in an attribute, if there is one.
Value modified(Node &n, Value x, StringRef attribute) {
  if (!n.has(attribute))
    return x;
  Values results = n.graph().buildInner(n.body(attribute), {x});
  if (results.size() != 1 || !isa<RankedTensorType>(results[0].getType()))
    throw ModelError("the graph '{0}' must give one tensor", attribute);
  return withShape(n, n.cast(results[0], elementOf(x)), shapeOf(x), "the modified scores");
}

Value flexAttention(Node &n) {
  auto operand = [&](size_t input) {
    n.floatInput(input);
    return n.inputOfRank(input, 4, 4);
  };
  Scores scores(n, operand(0), operand(1), scoreScale(n, operand(0), /*zeroIsAbsent=*/false));
  // The graphs are written for this type.
  Value x = scores.value();
  if (n.has("softmax_precision"))
    x = n.cast(x, n.type("softmax_precision"));
  return scores.weigh(modified(n, n.softmax(modified(n, x, "score_mod")), "prob_mod"), operand(2));
}

Value rotaryEmbedding(Node &n) {
  Value x = byHead(n, 0, "num_heads");
  auto table = [&](size_t input) {
    return n.optionalInput(3) ? n.take(n.inputOfRank(input, 2, 2), 0, n.inputOfRank(3, 2, 2))
                              : n.inputOfRank(input, 3, 3);
  };
  return likeFirstInput(
      n, rotate(n, x, table(1), table(2), rotatedPairs(n, x), n.flag("interleaved")));
}

} // namespace

void addAttention(OperatorTable &table) {
  table.add("Attention", 23, attention);
  table.add("CausalConvWithState", 27, causalConvWithState);
  table.add("LinearAttention", 27, linearAttention);
  table.add("RotaryEmbedding", 23, rotaryEmbedding);
  table.add("ai.onnx.preview.FlexAttention", 1, flexAttention);
}

} // namespace ingot::onnx
