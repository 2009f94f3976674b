#include "compiler/import/PointSampling.h"

using namespace mlir;

namespace ingot {
namespace {

using enum UnaryKind;

/// One of the elements on an axis that a coordinate draws on.
struct Tap {
  Value index;
  /// Null for 1.
  Value weight;
  /// Where this is false the element counts as 0. Null if it never is.
  Value inside;
};
using Taps = SmallVector<Tap, 4>;

Tap tapAt(IdiomBuilder &b, Value wanted, Value weight, const Extent &extent,
          const GridSampling &method) {
  if (method.surround == Surround::Reflection) {
    Extent period = method.alignsCorners ? maxOf(2 * extent - 2, 1) : 2 * extent;
    Value forward = b.binary(BinaryKind::Mod, wanted, b.size(period));
    Value backward = b.sub(b.size(method.alignsCorners ? period : period - 1), forward);
    return {b.binary(BinaryKind::Min, forward, backward), weight};
  }
  Value index = clampToAxis(b, wanted, extent);
  return {index, weight,
          method.surround == Surround::Zeros ? b.compare(CompareKind::Eq, index, wanted) : Value()};
}

Taps tapsAround(IdiomBuilder &b, Value place, const Extent &extent, const GridSampling &method) {
  // Nothing changes further out, and an infinite coordinate has no fraction.
  if (method.surround != Surround::Reflection)
    place = b.clamp(place, b.like(place, -3), b.sizeLike(place, extent + 2));
  if (method.mode == Interpolation::Nearest) {
    Value whole = method.round ? method.round(place, extent) : b.unary(Round, place);
    return {tapAt(b, b.toIndex(whole), {}, extent, method)};
  }
  InterpolationKernel kernel{method.mode};
  Value whole = b.unary(Floor, place);
  Value fraction = b.sub(place, whole);
  Taps taps;
  for (int tap : kernel.taps())
    taps.push_back(tapAt(b, b.add(b.toIndex(whole), b.size(tap)),
                         kernel.weightOfTap(b, fraction, tap), extent, method));
  if (method.surround == Surround::ZerosBeyondCells)
    for (Tap &tap : taps)
      tap.inside = tapAt(b, b.toIndex(whole), {}, extent, {}).inside;
  return taps;
}

/// Combines the weighted elements that `read` gives for each choice of a tap on every axis.
Value blend(IdiomBuilder &b, ArrayRef<Taps> axes, function_ref<Value(ValueRange)> read,
            BinaryKind combine = BinaryKind::Add, ArrayRef<Value> chosen = {}) {
  if (axes.empty())
    return read(chosen);
  Value result;
  for (const Tap &tap : axes.front()) {
    SmallVector<Value> indices(chosen);
    indices.push_back(tap.index);
    Value term = blend(b, axes.drop_front(), read, combine, indices);
    if (tap.inside)
      term = b.select(tap.inside, term, b.like(term, 0));
    if (tap.weight)
      term = b.mul(term, tap.weight);
    result = result ? b.binary(combine, result, term) : term;
  }
  return result;
}

/// For `gather`: the first `followed` axes follow the result's, and the rest are indexed.
Axes indexedAfter(int64_t followed, int64_t rank) {
  Axes sources = axisRange(0, followed);
  sources.resize(rank, -1);
  return sources;
}

/// The samples of every bin of every region on one axis.
struct BinSamples {
  /// The most that any bin has.
  Extent most;
  Value count;
  /// Which of `most` the region has.
  Value taken;
  Taps taps;
};

/// All values have the axes `[R, C, rows, columns, row samples, column samples]`.
BinSamples sampleBins(IdiomBuilder &b, RuntimeSizes &sizes, Value regions, int64_t axis,
                      const Extent &extent, const RegionPooling &method) {
  auto side = [&](int64_t column) {
    Value x = b.along(b.mergeAxes(b.sliceAxis(regions, 1, column, 1), 0), 0, 6);
    return b.sub(b.times(x, method.scale), b.like(x, method.halfPixel ? 0.5 : 0));
  };
  auto counting = [&](const Extent &count, int64_t along) {
    return b.cast(b.along(b.iota(count), along, 6), elementOf(regions));
  };
  Value start = side(1 - axis);
  Value length = b.sub(side(3 - axis), start);
  if (!method.halfPixel)
    length = b.clamp(length, b.like(length, 1), {});
  Value bin = b.div(length, b.sizeLike(length, method.bins[axis]));

  BinSamples samples{method.samples, b.sizeLike(bin, method.samples)};
  if (method.samples == 0) {
    samples.count = b.unary(Relu, b.unary(Ceil, bin));
    Value most = b.onlyElement(b.reduce(ReduceKind::Max, b.toIndex(samples.count), 0));
    samples.most = sizes.bind(b, b.clamp(most, b.size(1), {}), 0, Signs::NeverNegative);
  }
  Value number = counting(samples.most, 4 + axis);
  samples.taken = b.compare(CompareKind::Lt, number, samples.count);
  Value place = b.add(b.add(start, b.mul(counting(method.bins[axis], 2 + axis), bin)),
                      b.div(b.mul(b.add(number, b.like(bin, 0.5)), bin), samples.count));
  Value near = b.compare(CompareKind::Eq, place,
                         b.clamp(place, b.like(place, -1), b.sizeLike(place, extent)));
  place = b.clamp(place, b.like(place, 0), b.sizeLike(place, extent - 1));
  samples.taps = tapsAround(b, place, extent, {.surround = Surround::Border});
  for (Tap &tap : samples.taps)
    tap.inside = near;
  return samples;
}

void requireShape(IdiomBuilder &b, Value x, ArrayRef<Extent> shape, StringRef what) {
  if (rankOf(x) != std::ssize(shape))
    throw ShapeError("the shape of {0} is {1}, but must be {2}", what, toString(shapeOf(x)),
                     toString(shape));
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x)))
    b.requireEqual(extent, shape[axis],
                   "axis " + Twine(axis) + " of " + what + " and the extent that it needs");
}

} // namespace

Value gridSample(IdiomBuilder &b, Value images, Value grid, const GridSampling &method) {
  int64_t rank = rankOf(images);
  Shape in = shapeOf(images);
  Shape points = shapeOf(grid);
  points.resize(rank, 1);
  points.front() = in[0];
  points.back() = rank - 2;
  requireShape(b, grid, points, "the grid");
  points.pop_back();

  bool picks = method.mode == Interpolation::Nearest;
  Value x = picks ? images : b.widen(images);
  SmallVector<Taps> axes;
  for (int64_t axis : llvm::seq<int64_t>(2, rank)) {
    Value unit = b.widen(b.sliceAxis(grid, rank - 1, rank - 1 - axis, 1));
    unit = b.reshape(picks ? unit : b.cast(unit, elementOf(x)), replaceAxis(points, 0, {in[0], 1}));
    Value one = b.like(unit, 1);
    Value span = b.sizeLike(unit, method.alignsCorners ? in[axis] - 1 : in[axis]);
    Value doubled = b.mul(b.add(unit, one), span);
    Value place = b.times(method.alignsCorners ? doubled : b.sub(doubled, one), 0.5);
    axes.push_back(tapsAround(b, place, in[axis], method));
  }
  Shape shape = replaceAxis(points, 0, {in[0], in[1]});
  auto read = [&](ValueRange at) { return b.gather(x, at, indexedAfter(2, rank), shape); };
  return b.cast(blend(b, axes, read), elementOf(images));
}

Value affineGrid(IdiomBuilder &b, Value matrices, ArrayRef<Extent> sizes, bool alignsCorners) {
  int64_t rank = std::ssize(sizes) - 1;
  requireShape(b, matrices, {sizes[0], rank, rank + 1}, "the matrices");
  // The terms cancel near the image's centre.
  Value wide = b.cast(matrices, b.builder.getF64Type());
  Shape spread(rank + 2, 1);
  spread.front() = shapeOf(matrices)[0];
  spread.back() = rank;
  auto column = [&](int64_t k) { return b.reshape(b.sliceAxis(wide, 2, k, 1), spread); };
  Value grid = column(rank);
  for (int64_t axis : llvm::seq<int64_t>(1, rank + 1)) {
    Value doubled = b.times(b.along(b.iota(sizes[axis]), axis, rank + 2), 2);
    Extent span = alignsCorners ? maxOf(sizes[axis] - 1, 1) : sizes[axis];
    Value centred = b.add(doubled, b.size((alignsCorners ? 0 : 1) - span));
    Value unit = b.div(b.cast(centred, elementOf(wide)), b.sizeLike(wide, span));
    grid = b.add(grid, b.mul(column(rank - axis), unit));
  }
  return b.cast(grid, elementOf(matrices));
}

Value roiAlign(IdiomBuilder &b, RuntimeSizes &sizes, Value images, Value regions, Value owners,
               const RegionPooling &method) {
  Value owner = b.along(owners, 0, 6);
  Extent count = shapeOf(owners)[0];
  requireShape(b, regions, {count, 4}, "the regions");
  Value x = b.widen(images);
  regions = b.reshape(b.cast(regions, elementOf(x)), {count, 4});
  BinSamples rows = sampleBins(b, sizes, regions, 0, shapeOf(x)[2], method);
  BinSamples columns = sampleBins(b, sizes, regions, 1, shapeOf(x)[3], method);

  Shape shape{count, shapeOf(x)[1], method.bins[0], method.bins[1], rows.most, columns.most};
  auto read = [&](ValueRange at) {
    return b.gather(x, {owner, at[0], at[1]}, {-1, 1, -1, -1}, shape);
  };
  Value samples = blend(b, {rows.taps, columns.taps}, read,
                        method.takesMax ? BinaryKind::Max : BinaryKind::Add);
  double neutral = method.takesMax ? -std::numeric_limits<double>::infinity() : 0;
  samples =
      b.select(b.binary(BinaryKind::And, rows.taken, columns.taken), samples, b.like(x, neutral));
  Value y = b.reduce(method.takesMax ? ReduceKind::Max : ReduceKind::Sum, samples, {4, 5});
  Value taken = b.mul(rows.count, columns.count);
  Value zero = b.like(x, 0);
  y = b.select(b.compare(CompareKind::Eq, taken, zero), zero,
               method.takesMax ? y : b.div(y, taken));
  return b.cast(b.dropAxes(y, {4, 5}), elementOf(images));
}

Value deformableConv(IdiomBuilder &b, Value images, Value filter, Value offsets, Value mask,
                     const Window &window, int64_t groups, int64_t offsetGroups,
                     Surround surround) {
  Shape in = shapeOf(images);
  int64_t rank = std::ssize(window.taps);
  int64_t taps = llvm::product_of(window.taps);
  Conditions conditions;
  Shape channelsLast = replaceAxis(in, 1, {});
  channelsLast.push_back(in[1]);
  Shape positions = window.positions(channelsLast, conditions);
  b.require(conditions);
  auto atPositions = [&](Shape leading) {
    leading.append(positions);
    return leading;
  };
  requireShape(b, offsets, atPositions({in[0], offsetGroups * taps * rank}), "the offsets");
  Extent depth = shapeOf(filter)[1];
  Extent outputs = shapeOf(filter)[0];
  b.requireEqual(in[1], depth * groups, "the channels of the input and of the filter's groups");

  Extent channels = floorDiv(in[1], offsetGroups);
  Value x = b.reshape(b.widen(images), replaceAxis(in, 1, {offsetGroups, channels}));
  Shape shape = atPositions({in[0], offsetGroups, channels, taps});
  Shape perTap = replaceAxis(shape, 2, {1});
  offsets = b.reshape(b.cast(offsets, elementOf(x)), replaceAxis(perTap, 3, {taps, rank}));
  SmallVector<Taps> axes;
  int64_t later = taps;
  for (int64_t i : llvm::seq(rank)) {
    later /= window.taps[i];
    Value tap = b.binary(BinaryKind::Mod, b.div(b.positions(shape, 3), b.size(later)),
                         b.size(window.taps[i]));
    Value start =
        b.sub(b.mul(b.positions(shape, 4 + i), b.size(window.strides[i])), b.size(window.low[i]));
    Value regular = b.cast(b.add(start, b.mul(tap, b.size(window.dilations[i]))), elementOf(x));
    Value place = b.add(regular, b.reshape(b.sliceAxis(offsets, 4, i, 1), perTap));
    axes.push_back(tapsAround(b, place, in[2 + i], {.surround = surround}));
  }
  auto read = [&](ValueRange at) { return b.gather(x, at, indexedAfter(3, rank + 3), shape); };
  Value columns = blend(b, axes, read);
  if (mask) {
    requireShape(b, mask, atPositions({in[0], offsetGroups * taps}), "the mask");
    columns = b.mul(columns, b.reshape(b.widen(mask), perTap));
  }
  Value y = b.matmul(b.reshape(b.widen(filter), {groups, floorDiv(outputs, groups), depth * taps}),
                     b.reshape(columns, {in[0], groups, depth * taps, product(positions)}));
  return b.cast(b.reshape(y, atPositions({in[0], outputs})), elementOf(images));
}

} // namespace ingot
