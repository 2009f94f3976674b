#include "compiler/import/onnx/Heads.h"

#include "compiler/import/onnx/Operands.h"

using namespace mlir;

namespace ingot::onnx {

Value splitHeads(Node &n, Value x, const Extent &heads) {
  Shape s = shapeOf(x);
  n.requireEqual(floorMod(s[2], heads), 0, "the hidden size modulo the number of heads, and 0,");
  return n.moveAxis(n.reshape(x, {s[0], s[1], heads, floorDiv(s[2], heads)}), 2, 1);
}

Value mergeHeads(Node &n, Value x) { return n.mergeAxes(n.moveAxis(x, 1, 2), 2); }

Value afterPast(Node &n, Value past, Value x) {
  if (!past)
    return x;
  if (rankOf(past) != 4)
    throw ModelError("the past has rank {0}, but needs rank 4", rankOf(past));
  Shape shape = replaceAxis(shapeOf(x), 2, shapeOf(past)[2]);
  return n.concat({withShape(n, past, shape, "the past"), x}, 2);
}

double scoreScale(Node &n, Value query, bool zeroIsAbsent) {
  if (double scale = n.real("scale", 0); scale != 0 || (n.has("scale") && !zeroIsAbsent))
    return scale;
  std::optional<int64_t> size = shapeOf(query).back().constant();
  if (!size)
    throw ModelError(
        "without the attribute 'scale', the head size must be fixed; --dim can fix it");
  return 1 / std::sqrt(*size);
}

Extent rotatedPairs(Node &n, Value x) {
  Extent rotated = n.integer("rotary_embedding_dim", 0) == 0
                       ? shapeOf(x)[3]
                       : countAttribute(n, "rotary_embedding_dim");
  n.requireEqual(floorMod(rotated, 2), 0, "the rotated size modulo 2, and 0,");
  return floorDiv(rotated, 2);
}

Value rotate(Node &n, Value x, Value cosine, Value sine, const Extent &half, bool interleaved) {
  Shape shape = shapeOf(x);
  Extent rotated = half * 2;
  n.requireAtMost(rotated, shape[3], "no more than a head can be rotated");
  Shape halves{shape[0], shape[1], shape[2], half};
  for (Value *table : {&cosine, &sine})
    *table = n.fitting(n.insertAxis(n.withRank(n.widen(*table), 3), 1), halves);

  // The two parts of each pair lie along an axis of their own.
  int64_t pairAxis = interleaved ? 4 : 3;
  Shape paired = halves;
  paired.insert(paired.begin() + pairAxis, 2);
  Value pairs = n.reshape(n.widen(n.sliceAxis(x, 3, 0, rotated)), paired);
  Value first = n.reshape(n.sliceAxis(pairs, pairAxis, 0, 1), halves);
  Value second = n.reshape(n.sliceAxis(pairs, pairAxis, 1, 1), halves);
  Value real = n.insertAxis(n.sub(n.mul(first, cosine), n.mul(second, sine)), pairAxis);
  Value imaginary = n.insertAxis(n.add(n.mul(first, sine), n.mul(second, cosine)), pairAxis);
  Value y = n.cast(n.mergeAxes(n.concat({real, imaginary}, pairAxis), 3), elementOf(x));
  if (rotated == shape[3])
    return y;
  return n.concat({y, n.sliceAxis(x, 3, rotated, shape[3] - rotated)}, 3);
}

Scores::Scores(Node &n, Value query, Value key, double scale)
    : n(n), extents(replaceAxis(shapeOf(query), 3, shapeOf(key)[2])) {
  Value columns = n.moveAxis(forEachQueryHead(n.widen(key)), 2, 3);
  scores = n.times(n.matmul(n.widen(query), columns), scale);
}

Value Scores::forEachQueryHead(Value x) const {
  Extent heads = shapeOf(x)[1];
  x = withShape(n, x, {extents[0], heads, extents[3], shapeOf(x)[3]}, "the keys or values");
  if (heads == 1 || heads == extents[1])
    return x;
  n.requireEqual(floorMod(extents[1], heads), 0, "the query heads left over by grouping, and 0,");
  return n.reshape(n.repeatEach(x, 1, floorDiv(extents[1], heads)),
                   replaceAxis(shapeOf(x), 1, extents[1]));
}

/// Spells the extents of `x` as the scores do, so that applying it leaves their type as it is.
Value Scores::conforming(Value x) const {
  if (rankOf(x) > 4)
    throw ModelError("a mask or bias has rank {0}, but needs at most 4", rankOf(x));
  x = n.withRank(x, 4);
  Shape shape = shapeOf(x);
  for (auto [own, wanted] : llvm::zip(shape, extents))
    if (own != 1)
      own = wanted;
  return n.broadcast(x, shape);
}

void Scores::cap() {
  if (double bound = n.real("softcap", 0); bound > 0)
    scores = n.times(n.unary(UnaryKind::Tanh, n.times(scores, 1 / bound)), bound);
}

void Scores::add(Value bias) {
  scores = n.add(scores, conforming(n.cast(bias, elementOf(scores))));
}

void Scores::keepOnly(Value condition) {
  condition = conforming(condition);
  kept = kept ? n.binary(BinaryKind::And, kept, condition) : condition;
}

void Scores::keepCausal(Value first) {
  keepOnly(n.compare(CompareKind::Le, keyPositions(), n.add(queryPositions(), first)));
}

Value Scores::value() const {
  return kept ? n.select(kept, scores, n.like(scores, -std::numeric_limits<double>::infinity()))
              : scores;
}

Value Scores::weigh(Value weights, Value values) const {
  Value rows = forEachQueryHead(n.widen(values));
  return n.cast(n.matmul(n.cast(weights, elementOf(rows)), rows), elementOf(values));
}

Value Scores::attend(Value values) const { return weigh(n.softmax(value()), values); }

} // namespace ingot::onnx
