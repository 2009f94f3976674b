#include "compiler/import/Selection.h"

#include "compiler/import/Ordered.h"

using namespace mlir;

namespace ingot {
namespace {

Value ascendingOrder(IdiomBuilder &b, Value vector) {
  return b.argsort(vector, shapeOf(vector)[0], /*descending=*/false);
}

/// The vector of `length` that has each of `values` at its place, and zeros elsewhere.
Value placed(IdiomBuilder &b, Value values, Value places, const Extent &length) {
  return b.scatter(ScatterKind::Replace, b.broadcast(b.like(values, 0), length), values, places,
                   -1);
}

/// A stable sort by each column, from the last to the first, sorts by all of them.
Value lexicographicOrder(IdiomBuilder &b, RuntimeSizes &sizes, Value rows) {
  Shape shape = shapeOf(rows);
  if (shape[1] == 1)
    return ascendingOrder(b, b.dropAxes(rows, 1));
  Value columns = b.transpose(rows, {1, 0});
  return repeat(b, sizes, shape[1], b.iota(shape[0]), [&](const Extent &round, ValueRange order) {
    Value keys = b.take(rowAt(b, columns, shape[1] - 1 - round), 0, order[0]);
    return Tensors{b.take(order[0], 0, ascendingOrder(b, keys))};
  })[0];
}

Value differsFromPreviousRow(IdiomBuilder &b, Value rows) {
  Value previous = shiftOn(b, rows, 0, 0);
  Value differs = b.compare(CompareKind::Ne, rows, previous);
  if (elementOf(rows).isFloat()) {
    Value bothNaN = b.binary(BinaryKind::And, b.unary(UnaryKind::IsNaN, rows),
                             b.unary(UnaryKind::IsNaN, previous));
    differs = b.binary(BinaryKind::Xor, differs, bothNaN);
  }
  if (shapeOf(rows)[1] != 1)
    differs = b.reduce(ReduceKind::Max, differs, 1);
  Value isFirst = b.compare(CompareKind::Eq, b.iota(shapeOf(rows)[0]), b.size(0));
  return b.binary(BinaryKind::Or, b.dropAxes(differs, 1), isFirst);
}

} // namespace

Picked topK(IdiomBuilder &b, Value x, int64_t axis, const Extent &count, bool largest) {
  int64_t last = rankOf(x) - 1;
  Value positions = b.moveAxis(b.argsort(b.moveAxis(x, axis, last), count, largest), last, axis);
  Axes sources = indexedOn(axis, rankOf(x));
  return {b.gather(x, positions, sources, shapeOf(positions)), positions};
}

Value findExtreme(IdiomBuilder &b, ReduceKind kind, Value x, int64_t axis, bool last) {
  Shape shape = shapeOf(x);
  b.requireAtMost(1, shape[axis], "an empty axis has no extreme");
  Value found = b.compare(CompareKind::Eq, x, b.reduce(kind, x, axis));
  if (elementOf(x).isFloat())
    found = b.binary(BinaryKind::Or, found, b.unary(UnaryKind::IsNaN, x));
  Value candidates = b.select(found, b.positions(shape, axis), b.size(last ? 0 : shape[axis]));
  return b.reduce(last ? ReduceKind::Max : ReduceKind::Min, candidates, axis);
}

Value nonZeroOffsets(IdiomBuilder &b, RuntimeSizes &sizes, Value x) {
  Value flags = b.mergeAxes(b.cast(x, b.builder.getI1Type()), 0);
  Value ones = b.toIndex(flags);
  Extent count =
      sizes.bind(b, b.onlyElement(b.reduce(ReduceKind::Sum, ones, 0)), 0, Signs::NeverNegative);
  // The offsets of the zeros all go to a spare place in front.
  Value places = b.select(flags, b.cumulate(BinaryKind::Add, ones, 0), b.size(0));
  return b.sliceAxis(placed(b, b.iota(shapeOf(flags)[0]), places, count + 1), 0, 1, count);
}

Value coordinatesOf(IdiomBuilder &b, Value offsets, ArrayRef<Extent> shape) {
  Value row = b.insertAxis(offsets, 0);
  if (shape.empty())
    return b.sliceAxis(row, 0, 0, 0);
  Tensors coordinates(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    coordinates[axis] = b.binary(BinaryKind::Rem, row, b.size(shape[axis]));
    row = b.div(row, b.size(shape[axis]));
  }
  coordinates[0] = row;
  return b.concat(coordinates, 0);
}

Distinct distinctSlices(IdiomBuilder &b, RuntimeSizes &sizes, Value x, int64_t axis, bool sorted) {
  Value rows = b.mergeAxes(b.moveAxis(x, axis, 0), 1);
  Extent length = shapeOf(rows)[0];
  Value order = lexicographicOrder(b, sizes, rows);
  Value startsRun = differsFromPreviousRow(b, b.take(rows, 0, order));
  Value starts = nonZeroOffsets(b, sizes, startsRun);
  Extent count = shapeOf(starts)[0];
  Value runs = b.sub(b.cumulate(BinaryKind::Add, b.toIndex(startsRun), 0), b.size(1));

  Distinct distinct{.positions = b.take(order, 0, starts),
                    .inverse = placed(b, runs, order, length),
                    .counts = b.sub(b.pad(starts, Extent(-1), Extent(1), b.size(length)), starts)};
  if (!sorted) {
    Value byOccurrence = ascendingOrder(b, distinct.positions);
    distinct.positions = b.take(distinct.positions, 0, byOccurrence);
    distinct.inverse = b.take(placed(b, b.iota(count), byOccurrence, count), 0, distinct.inverse);
    distinct.counts = b.take(distinct.counts, 0, byOccurrence);
  }
  distinct.values = b.take(x, axis, distinct.positions);
  return distinct;
}

Ranking rankCandidates(IdiomBuilder &b, RuntimeSizes &sizes, Value scores, Value passes,
                       const std::optional<Extent> &most) {
  int64_t last = rankOf(scores) - 1;
  // A detector's threshold leaves few of its boxes, and only those need to be sorted.
  Value columns =
      nonZeroOffsets(b, sizes, b.reduceOver(ReduceKind::Max, passes, axisRange(0, last)));
  passes = b.take(passes, last, columns);
  scores = b.select(passes, b.take(scores, last, columns),
                    b.like(scores, -std::numeric_limits<double>::infinity()));
  Value counts = b.reduce(ReduceKind::Sum, b.toIndex(passes), last);
  Value longest = b.onlyElement(b.reduceOver(ReduceKind::Max, counts, axisRange(0, last)));
  Extent count = sizes.bind(b, b.clamp(longest, b.size(0), most ? b.size(*most) : Value()), 0,
                            Signs::NeverNegative);
  return {b.take(columns, 0, b.argsort(scores, count, /*descending=*/true)),
          b.compare(CompareKind::Lt, b.iota(count), counts)};
}

Value keptBoxes(IdiomBuilder &b, Value boxes, Value eligible, const Suppression &rules) {
  return b.create<SuppressOp>(eligible.getType(), boxes, eligible, rules.overlapThreshold,
                              rules.limit,
                              rules.margin ? b.builder.getF32FloatAttr(*rules.margin) : nullptr,
                              b.builder.getF32FloatAttr(rules.decay));
}

Value suppressBoxes(IdiomBuilder &b, RuntimeSizes &sizes, Value boxes, Value scores,
                    const Suppression &rules) {
  Shape shape = shapeOf(scores);
  b.requireEqual(shapeOf(boxes)[0], shape[0], "the batches of the boxes and of the scores");
  b.requireEqual(shapeOf(boxes)[1], shape[2], "the numbers of boxes and of scores");
  Value passes = rules.scoreThreshold ? b.compare(CompareKind::Gt, scores, rules.scoreThreshold)
                                      : b.broadcast(b.scalar(1, b.builder.getI1Type()), shape);
  auto [order, eligible] = rules.scoreThreshold
                               ? rankCandidates(b, sizes, scores, passes)
                               : Ranking{b.argsort(scores, shape[2], /*descending=*/true), passes};
  shape = shapeOf(order);
  Value ranked =
      b.gather(boxes, b.insertAxis(order, 3), {0, -1, 3}, {shape[0], shape[1], shape[2], 4});
  Value kept = keptBoxes(b, ranked, eligible, rules);

  Value offsets = nonZeroOffsets(b, sizes, kept);
  Value imageAndClass = b.sliceAxis(coordinatesOf(b, offsets, shape), 0, 0, 2);
  Value box = b.insertAxis(b.take(b.mergeAxes(order, 0), 0, offsets), 0);
  return b.transpose(b.concat({imageAndClass, box}, 0), {1, 0});
}

} // namespace ingot
