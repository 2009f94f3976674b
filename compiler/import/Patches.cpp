#include "compiler/import/Patches.h"

using namespace mlir;

namespace ingot {

Value offsetsOfMaxima(IdiomBuilder &b, Value x, Value maxima, const Window &window) {
  Shape shape = shapeOf(x);
  Shape pooled = shapeOf(maxima);
  auto rank = std::ssize(window.taps);
  Shape low(shape.size(), 0);
  Shape high = low;
  for (int64_t axis : llvm::seq(rank)) {
    Extent reach = (pooled[axis + 1] - 1) * window.strides[axis] + window.span(axis);
    low[axis + 1] = window.low[axis];
    high[axis + 1] = reach - window.low[axis] - shape[axis + 1];
  }
  auto windowsOf = [&](Value tensor, Value fill) {
    Value padded = b.pad(tensor, low, high, fill);
    return b.create<WindowsOp>(padded.getType(), padded, window.taps, window.strides,
                               window.dilations);
  };

  Value taps = windowsOf(x, {});
  Shape spread = pooled;
  spread.insert(spread.end() - 1, rank, 1);
  Value isMaximum = b.compare(CompareKind::Eq, taps, b.reshape(maxima, spread));
  if (elementOf(x).isFloat())
    isMaximum = b.binary(BinaryKind::Or, isMaximum, b.unary(UnaryKind::IsNaN, taps));

  shape.front() = shape.back() = 1;
  Value nowhere = b.size(product(shape));
  Value offsets = windowsOf(b.reshape(b.iota(product(shape)), shape), nowhere);
  Value first = b.reduce(ReduceKind::Min, b.select(isMaximum, offsets, nowhere),
                         axisRange(rank + 1, (2 * rank) + 1));
  first = b.reshape(first, pooled);
  return b.select(b.compare(CompareKind::Eq, first, nowhere), b.size(-1), first);
}

Value placeAtOffsets(IdiomBuilder &b, Value values, Value offsets, ArrayRef<Extent> shape) {
  Value zeros = b.broadcast(b.like(values, 0), product(shape));
  return b.reshape(b.scatter(ScatterKind::Replace, zeros, values, offsets, -1), shape);
}

Value sumPatches(IdiomBuilder &b, Value columns, const Patches &patches) {
  auto rank = std::ssize(patches.image);
  Shape padded;
  Shape grid = patches.taps;
  for (int64_t axis : llvm::seq(rank)) {
    padded.push_back(patches.low[axis] + patches.image[axis] + patches.high[axis]);
    Extent span = (patches.taps[axis] - 1) * patches.dilations[axis] + 1;
    b.requireAtMost(1, patches.taps[axis], "a block cannot be empty");
    b.requireAtMost(span, padded.back(), "the block must fit in the padded image");
    grid.push_back(floorDiv(padded.back() - span, patches.strides[axis]) + 1);
  }
  Shape shape = shapeOf(columns);
  Extent taps = product(patches.taps);
  Extent channels = floorDiv(shape[1], taps);
  b.requireEqual(shape[1], channels * taps, "the input's axis 1 and a whole number of blocks");
  b.requireEqual(shape[2], product(ArrayRef(grid).drop_front(rank)),
                 "the blocks given and those that cover the image");

  // With the planes last, each tap of each patch is one vector to add.
  Extent planes = shape[0] * channels;
  Shape placed = grid;
  placed.push_back(planes);
  Value updates = b.moveAxis(b.reshape(columns, {planes, taps * shape[2]}), 0, 1);
  SmallVector<Value> indices;
  for (int64_t axis : llvm::seq(rank)) {
    Value tap = b.mul(b.positions(placed, axis), b.size(patches.dilations[axis]));
    Value start = b.mul(b.positions(placed, rank + axis), b.size(patches.strides[axis]));
    indices.push_back(b.add(tap, start));
  }
  Axes sources(rank, -1);
  sources.push_back(2 * rank);
  padded.push_back(planes);
  Value sums = b.scatter(ScatterKind::Add, b.broadcast(b.like(columns, 0), padded),
                         b.reshape(updates, placed), indices, sources);

  for (int64_t axis : llvm::seq(rank))
    sums = b.sliceAxis(sums, axis, patches.low[axis], patches.image[axis]);
  Shape result{shape[0], channels};
  result.append(patches.image);
  return b.reshape(b.moveAxis(sums, rank, 0), result);
}

} // namespace ingot
