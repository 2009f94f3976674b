#include "compiler/import/Boxes.h"

#include "compiler/import/Formulas.h"

using namespace mlir;

namespace ingot {
namespace {

Value plus(IdiomBuilder &b, Value x, double amount) {
  return amount == 0 ? x : b.add(x, b.like(x, amount));
}

/// What the bins of every region cover on one axis, with the axes
/// `[R, C, rows, columns, row in the bin, column in the bin]`.
struct BinElements {
  /// The most that any bin has. A bin with fewer repeats its last.
  Extent most;
  Value indices;
  Value isEmpty;
};

BinElements coverBins(IdiomBuilder &b, RuntimeSizes &sizes, Value corners, int64_t axis,
                      const Extent &extent, int64_t bins) {
  Type f32 = b.builder.getF32Type();
  Type i64 = b.builder.getI64Type();
  auto corner = [&](int64_t k) { return b.along(b.mergeAxes(fields(b, corners, k, 1), 0), 0, 6); };
  Value start = corner(1 - axis);
  Value length = b.clamp(plus(b, b.sub(corner(3 - axis), start), 1), b.size(1), {});
  // The frameworks round in float32, which decides the bins' edges.
  Value bin = b.div(b.cast(length, f32), b.scalar(static_cast<double>(bins), f32));
  Value number = b.cast(b.along(b.iota(bins), 2 + axis, 6), f32);
  auto edge = [&](UnaryKind rounding, double step) {
    Value offset = b.cast(b.unary(rounding, b.mul(plus(b, number, step), bin)), i64);
    return b.clamp(b.add(start, offset), b.size(0), b.size(extent));
  };
  Value first = edge(UnaryKind::Floor, 0);
  Value end = edge(UnaryKind::Ceil, 1);
  Value longest = b.onlyElement(b.reduce(ReduceKind::Max, b.sub(end, first), {0, 2 + axis}));
  Extent most = sizes.bind(b, b.clamp(longest, b.size(1), {}), 0, Signs::NeverNegative);
  Value last = b.clamp(plus(b, end, -1), b.size(0), {});
  return {most, b.clamp(b.add(first, b.along(b.iota(most), 4 + axis, 6)), {}, last),
          b.compare(CompareKind::Le, end, first)};
}

} // namespace

Value realTable(IdiomBuilder &b, ArrayRef<double> values, int64_t columns, Type element) {
  Shape shape{std::ssize(values) / columns, columns};
  if (shape[0] == 1)
    shape.erase(shape.begin());
  auto table = DenseElementsAttr::get(tensorType(shape, b.builder.getF64Type()), values);
  return b.cast(b.constant(table), element);
}

Value fields(IdiomBuilder &b, Value x, int64_t first, int64_t count) {
  return b.sliceAxis(x, rankOf(x) - 1, first, count);
}

Value joinFields(IdiomBuilder &b, Value first, Value second) {
  int64_t rank = std::max(rankOf(first), rankOf(second));
  Shape a = shapeOf(b.withRank(first, rank));
  Shape c = shapeOf(b.withRank(second, rank));
  for (int64_t axis : llvm::seq(rank - 1))
    a[axis] = c[axis] = broadcastOf(a[axis], c[axis]);
  return b.concat({b.broadcast(first, a), b.broadcast(second, c)}, rank - 1);
}

Value gridCells(IdiomBuilder &b, const Extent &rows, const Extent &columns, Type element) {
  return b.cast(joinFields(b, b.along(b.iota(columns), 1, 4), b.along(b.iota(rows), 0, 4)),
                element);
}

Value sidesOf(IdiomBuilder &b, Value boxes, double margin) {
  return plus(b, b.sub(fields(b, boxes, 2), fields(b, boxes, 0)), margin);
}

Value areaOf(IdiomBuilder &b, Value boxes, double margin) {
  auto side = [&](int64_t k) {
    Value length = b.sub(fields(b, boxes, k + 2, 1), fields(b, boxes, k, 1));
    Value zero = b.like(length, 0);
    return b.select(b.compare(CompareKind::Lt, length, zero), zero, plus(b, length, margin));
  };
  Value width = side(0);
  return b.mul(width, side(1));
}

Value boxAround(IdiomBuilder &b, Value centres, Value sides, double margin) {
  Value reach = b.times(sides, 0.5);
  Value least = b.sub(centres, reach);
  return joinFields(b, least, plus(b, b.add(centres, reach), -margin));
}

Value decodeBoxes(IdiomBuilder &b, Value anchors, Value deltas, double margin,
                  std::optional<double> mostGrowth) {
  Value sides = sidesOf(b, anchors, margin);
  Value centres = b.add(fields(b, anchors, 0), b.times(sides, 0.5));
  centres = b.add(b.mul(fields(b, deltas, 0), sides), centres);
  Value growth =
      b.clamp(fields(b, deltas, 2), {}, mostGrowth ? b.like(deltas, *mostGrowth) : Value());
  return boxAround(b, centres, b.mul(b.unary(UnaryKind::Exp, growth), sides), margin);
}

Value roiPool(IdiomBuilder &b, RuntimeSizes &sizes, Value images, Value regions, Value owners,
              std::array<int64_t, 2> bins, double scale) {
  Shape in = shapeOf(images);
  Extent count = shapeOf(owners)[0];
  Value corners = roundedAway(b, b.times(b.widen(b.reshape(regions, {count, 4})), scale));
  corners = b.cast(b.cast(corners, b.builder.getI32Type()), b.builder.getI64Type());
  BinElements rows = coverBins(b, sizes, corners, 0, in[2], bins[0]);
  BinElements columns = coverBins(b, sizes, corners, 1, in[3], bins[1]);
  Value covered =
      b.gather(images, {b.along(owners, 0, 6), rows.indices, columns.indices}, {-1, 1, -1, -1},
               {count, in[1], bins[0], bins[1], rows.most, columns.most});
  Value maxima = b.reduce(ReduceKind::Max, covered, {4, 5});
  Value isEmpty = b.binary(BinaryKind::Or, rows.isEmpty, columns.isEmpty);
  return b.dropAxes(b.select(isEmpty, b.like(images, 0), maxima), {4, 5});
}

} // namespace ingot
