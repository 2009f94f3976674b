#include "compiler/import/Layers.h"

using namespace mlir;

namespace ingot {
namespace {

struct Cells {
  /// The axis has become two: the cells and their taps.
  Value elements;
  /// `[cells, taps]`: false for a repeated element. Null if there is none.
  Value isOwn;
};

Cells splitIntoCells(IdiomBuilder &b, Value x, int64_t axis, const Extent &cells) {
  Shape shape = shapeOf(x);
  const Extent &extent = shape[axis];
  b.requireAtMost(1, minOf(cells, extent), "adaptive pooling needs elements and cells");
  if (floorMod(extent, cells) == 0)
    return {b.reshape(x, replaceAxis(shape, axis, {cells, floorDiv(extent, cells)}))};
  Value scaled = b.mul(b.insertAxis(b.iota(cells), 1), b.size(extent));
  Value last = b.div(b.add(scaled, b.size(extent - 1)), b.size(cells));
  Value places = b.add(b.div(scaled, b.size(cells)), b.iota(ceilDiv(extent, cells) + 1));
  return {b.take(x, axis, b.binary(BinaryKind::Min, places, last)),
          b.compare(CompareKind::Le, places, last)};
}

} // namespace

Value channelsLast(IdiomBuilder &b, Value x) { return b.moveAxis(x, 1, rankOf(x) - 1); }
Value channelsFirst(IdiomBuilder &b, Value x) { return b.moveAxis(x, rankOf(x) - 1, 1); }

Value withTapsFirst(IdiomBuilder &b, Value filter) {
  Axes perm = axisRange(2, rankOf(filter));
  perm.append({1, 0});
  return b.transpose(filter, perm);
}

Value withGroupedOutputs(IdiomBuilder &b, Value filter, int64_t groups) {
  int64_t rank = rankOf(filter) - 2;
  int64_t channels = cast<RankedTensorType>(filter.getType()).getShape().back();
  if (groups < 1 || channels % groups != 0)
    throw ShapeError("{0} input channels cannot form {1} groups", channels, groups);

  // Files list the groups with the input channels, and the dialect with the output channels.
  Shape split = replaceAxis(shapeOf(filter), rank + 1, {groups, channels / groups});
  Axes perm = axisRange(0, rank);
  perm.append({rank + 2, rank + 1, rank});
  return b.mergeAxes(b.transpose(b.reshape(filter, split), perm), rank + 1);
}

Value averageWindows(IdiomBuilder &b, Value x, const Window &declared, Window window,
                     bool countsPadding) {
  x = b.widen(x);
  Value sums = b.pool(PoolKind::Sum, x, window);

  // The same window over ones counts what each sum holds.
  Shape counted = shapeOf(x);
  counted.front() = counted.back() = 1;
  if (countsPadding)
    for (auto [axis, high] : llvm::enumerate(window.high)) {
      Extent included = minOf(declared.high[axis], high);
      counted[axis + 1] += std::exchange(window.low[axis], 0) + included;
      high = high - included;
    }
  Shape none(window.taps.size(), 0);
  double taps = 1;
  for (int64_t count : window.taps)
    taps *= static_cast<double>(count);
  Value share =
      window.low == none && window.high == none
          ? b.like(x, 1 / taps)
          : b.reciprocal(b.pool(PoolKind::Sum, b.broadcast(b.like(x, 1), counted), window));
  return b.mul(sums, share);
}

Value elementsOfCells(IdiomBuilder &b, Value x, ArrayRef<Extent> cells) {
  for (int64_t axis : llvm::seq(std::ssize(cells)))
    x = splitIntoCells(b, x, (2 * axis) + 1, cells[axis]).elements;
  return x;
}

Value poolCells(IdiomBuilder &b, ReduceKind kind, Value x, ArrayRef<Extent> cells) {
  if (llvm::all_of(cells, [](const Extent &count) { return count == 1; }))
    return b.reduceOver(kind, x, axisRange(1, std::ssize(cells) + 1));
  Type element = elementOf(x);
  x = b.widen(x);
  for (int64_t axis : llvm::seq<int64_t>(1, std::ssize(cells) + 1)) {
    auto [elements, isOwn] = splitIntoCells(b, x, axis, cells[axis - 1]);
    if (isOwn && kind == ReduceKind::Mean) {
      Shape aligned = shapeOf(isOwn);
      aligned.resize(rankOf(elements) - axis, 1);
      isOwn = b.reshape(isOwn, aligned);
      Value sums = b.reduce(ReduceKind::Sum, b.select(isOwn, elements, b.like(x, 0)), axis + 1);
      x = b.div(sums, b.reduce(ReduceKind::Sum, b.cast(isOwn, elementOf(x)), 1));
    } else {
      x = b.reduce(kind, elements, axis + 1);
    }
    x = b.dropAxes(x, axis + 1);
  }
  return b.cast(x, element);
}

Moments momentsOver(IdiomBuilder &b, Value x, ArrayRef<int64_t> axes) {
  Value mean = b.reduce(ReduceKind::Mean, x, axes);
  Value centred = b.sub(x, mean);
  return {mean, centred, b.reduce(ReduceKind::Mean, b.mul(centred, centred), axes)};
}

Value inGroups(IdiomBuilder &b, Value x, const Extent &groups) {
  Shape shape = shapeOf(x);
  b.requireAtMost(1, groups, "there must be a group");
  Extent each = floorDiv(shape[1], groups);
  b.requireEqual(shape[1], each * groups, "the channels and a whole number of groups");
  return b.reshape(x, {shape[0], groups, each * product(ArrayRef(shape).drop_front(2))});
}

Value normaliseGroups(IdiomBuilder &b, Value x, const Extent &groups, double epsilon) {
  return b.reshape(b.layerNorm(inGroups(b, x, groups), epsilon), shapeOf(x));
}

Value withoutWrapping(IdiomBuilder &b, Value indices, const Extent &extent) {
  if (!elementOf(indices).isInteger())
    throw ShapeError("the indices are {0}, but must be integers", elementName(elementOf(indices)));
  indices = b.cast(indices, b.builder.getI64Type());
  return b.select(b.compare(CompareKind::Lt, indices, b.size(0)), b.size(extent), indices);
}

Value embeddingRows(IdiomBuilder &b, Value table, Value ids) {
  return b.take(table, 0, withoutWrapping(b, ids, shapeOf(table)[0]));
}

/// The sum over neighbouring channels is a pool that takes them for a spatial axis.
Value normaliseLocally(IdiomBuilder &b, Value x, int64_t size, double alpha, double beta,
                       double bias) {
  Window window{{size}, {1}, {1}, {(size - 1) / 2}, {size / 2}};
  Value sums = b.reshape(b.pool(PoolKind::Sum, b.mergeAxes(b.mul(x, x), 2), window), shapeOf(x));
  Value base = b.add(b.times(sums, alpha / static_cast<double>(size)), b.like(x, bias));
  return b.div(x, b.binary(BinaryKind::Pow, base, b.like(x, beta)));
}

Value padFromInput(IdiomBuilder &b, Value x, int64_t axis, const Extent &low, const Extent &high,
                   StringRef mode) {
  Extent extent = shapeOf(x)[axis];
  b.requireAtMost(minOf(low + high, 1), extent, "an empty axis has nothing to pad with");
  Value index = b.sub(b.iota(low + extent + high), b.size(low));
  if (mode == "edge")
    return b.take(x, axis, b.clamp(index, b.size(0), b.size(extent - 1)));
  if (mode == "wrap")
    return b.take(x, axis, b.binary(BinaryKind::Mod, index, b.size(extent)));
  Value period = b.size(maxOf(2 * (extent - 1), 1));
  Value phase = b.binary(BinaryKind::Mod, index, period);
  return b.take(x, axis, b.binary(BinaryKind::Min, phase, b.sub(period, phase)));
}

} // namespace ingot
