#include "compiler/import/Indexing.h"

#include "dialects/LowerBounds.h"
#include "dialects/SmallTensor.h"

using namespace mlir;

namespace ingot {
namespace {

/// No axis is this long, so a longer step changes nothing.
constexpr int64_t beyondAnyAxis = int64_t{1} << 40;

Extent clampBound(const Extent &bound, const Extent &extent, const Extent &low,
                  const Extent &high) {
  if (provablyAtMost(maxDimension, bound))
    return high;
  if (provablyLess(bound, -maxDimension))
    return minOf(low, high);
  return minOf(maxOf(fromStart(bound, extent), low), high);
}

Span spanByData(IdiomBuilder &b, RuntimeSizes &sizes, const Extent &extent, Value first, Value end,
                const Given &stride, EarlyStart early) {
  Value zero = b.size(0);
  Value step = b.clamp(stride.scalar(b), b.size(-beyondAnyAxis), b.size(beyondAnyAxis));
  Value back = b.cast(b.compare(CompareKind::Lt, step, zero), elementOf(step));
  auto clamped = [&](Value bound, Value low) {
    bound = b.select(b.compare(CompareKind::Lt, bound, zero), b.add(bound, b.size(extent)), bound);
    return b.clamp(bound, low, b.sub(b.size(extent), back));
  };
  first = clamped(first, early == EarlyStart::IsEmpty ? b.sub(zero, back) : zero);
  Value distance = b.sub(clamped(end, b.sub(zero, back)), first);
  Value count = b.div(b.add(distance, b.sub(step, b.unary(UnaryKind::Sign, step))), step);
  // A step of 0 fails the call.
  count = b.select(b.compare(CompareKind::Eq, step, zero), b.size(-1),
                   b.binary(BinaryKind::Max, count, zero));
  Span span{Given(count).extent(b, sizes)};
  if (stride.is(1))
    span.first = Given(first).extent(b, sizes);
  else
    span.places = b.add(b.mul(b.iota(span.count), step), first);
  return span;
}

/// Finds at run time which of the unknown extents copy the input's, and which one is open.
void bindExtents(IdiomBuilder &b, RuntimeSizes &sizes, ArrayRef<Extent> from, GivenList &to,
                 bool zeroCopies) {
  auto replaced = [&](Value x, int64_t marker, Value by) {
    return b.select(b.compare(CompareKind::Eq, x, b.size(marker)), by, x);
  };
  SmallVector<Value> asked;
  Value negatedOthers = b.size(1);
  for (auto [axis, given] : llvm::enumerate(to)) {
    asked.push_back(given.scalar(b));
    if (!given.known && zeroCopies)
      asked.back() = replaced(asked.back(), 0, b.size(axis < from.size() ? from[axis] : -2));
    negatedOthers = b.mul(negatedOthers, asked.back());
  }
  bool mayBeOpen = llvm::none_of(to, [](const Given &given) { return given.is(-1); });
  Value open = b.div(b.size(-product(from)), negatedOthers);
  for (auto [given, extent] : llvm::zip(to, asked))
    if (!given.known)
      given = Given(mayBeOpen ? replaced(extent, -1, open) : extent).extent(b, sizes);
}

Shape knownPart(ArrayRef<Given> list) {
  return llvm::map_to_vector<4>(
      list, [](const Given &given) { return given.known.value_or(Extent::dimension("?")); });
}

bool isContiguous(const Span &span) { return !span.places && span.step == 1; }

} // namespace

Value Given::scalar(IdiomBuilder &b) const {
  return known ? b.size(*known) : elementAt(b, tensor, index);
}

Extent Given::extent(IdiomBuilder &b, RuntimeSizes &sizes, Signs sign) const {
  return known ? *known : sizes.bind(b, tensor, index, sign);
}

GivenList givenBy(IdiomBuilder &b, Value tensor) {
  GivenList all;
  for (const std::optional<Extent> &known : knownElements(b, tensor))
    all.push_back(known ? Given(*known) : Given(tensor, std::ssize(all)));
  return all;
}

Extent fromStart(const Extent &index, const Extent &extent) {
  return index + oneIfLess(index, 0) * extent;
}

Value reshapeAsAsked(IdiomBuilder &b, RuntimeSizes &sizes, Value x, ArrayRef<Given> asked,
                     bool zeroCopies) {
  Shape from = shapeOf(x);
  std::string spelled = toString(knownPart(asked));
  GivenList given(asked);
  for (auto [axis, extent] : llvm::enumerate(given)) {
    if (!extent.is(0) || !zeroCopies)
      continue;
    if (axis >= from.size())
      throw ShapeError("the shape {0} copies axis {1}, which the input lacks", spelled, axis);
    extent = from[axis];
  }
  if (llvm::any_of(given, [](const Given &extent) { return !extent.known; }))
    bindExtents(b, sizes, from, given, zeroCopies);
  return b.reshape(x, settleOpenExtent(from, knownPart(given)));
}

Value asMatrix(IdiomBuilder &b, Value x, int64_t axis) {
  Shape shape = shapeOf(x);
  if (axis != rankOf(x))
    axis = resolveAxis(axis, rankOf(x));
  return b.reshape(
      x, {product(ArrayRef(shape).take_front(axis)), product(ArrayRef(shape).drop_front(axis))});
}

Value dropUnitAxes(IdiomBuilder &b, Value x) {
  Axes axes;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x))) {
    if (extent == 1)
      axes.push_back(static_cast<int64_t>(axis));
    else
      b.requireAtMost(
          1, maxOf(extent - 1, 1 - extent),
          llvm::formatv("without 'axes', {0} is kept and so cannot be 1 unless --dim fixes it",
                        extent));
  }
  return b.dropAxes(x, axes);
}

/// Each axis gains one in front of it, which is repeated and then merged into it.
Value tile(IdiomBuilder &b, Value x, ArrayRef<Extent> counts) {
  Shape spread;
  Shape repeated;
  Shape merged;
  for (auto [extent, count] : llvm::zip(shapeOf(x), counts)) {
    if (count != 1) {
      spread.push_back(1);
      repeated.push_back(count);
    }
    spread.push_back(extent);
    repeated.push_back(extent);
    merged.push_back(extent * count);
  }
  return b.reshape(b.broadcast(b.reshape(x, spread), repeated), merged);
}

Value depthToSpace(IdiomBuilder &b, Value x, int64_t block, BlockOrder order) {
  Shape s = shapeOf(x);
  Extent channels = floorDiv(s[1], block * block);
  if (order == BlockOrder::ChannelLast)
    x = b.transpose(b.reshape(x, {s[0], block, block, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2});
  else
    x = b.transpose(b.reshape(x, {s[0], channels, block, block, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return b.reshape(x, {s[0], channels, s[2] * block, s[3] * block});
}

Value spaceToDepth(IdiomBuilder &b, Value x, int64_t block, BlockOrder order) {
  Shape s = shapeOf(x);
  Extent rows = floorDiv(s[2], block);
  Extent columns = floorDiv(s[3], block);
  x = b.transpose(b.reshape(x, {s[0], s[1], rows, block, columns, block}),
                  order == BlockOrder::ChannelLast ? Axes{0, 3, 5, 1, 2, 4}
                                                   : Axes{0, 1, 3, 5, 2, 4});
  return b.reshape(x, {s[0], s[1] * block * block, rows, columns});
}

Span resolveSpan(IdiomBuilder &b, RuntimeSizes &sizes, ArrayRef<Extent> shape, int64_t axis,
                 const Given &first, const Given &end, const Given &step, EarlyStart early) {
  if (step.is(0))
    throw ShapeError("the step on axis {0} is 0", axis);
  const Extent &extent = shape[axis];
  std::optional<int64_t> fixed = step.known ? step.known->constant() : std::nullopt;
  if (!first.known || !end.known || !fixed)
    return spanByData(b, sizes, extent, first.scalar(b), end.scalar(b), step, early);

  int64_t stride = std::clamp(*fixed, -beyondAnyAxis, beyondAnyAxis);
  Extent lowest = stride > 0 ? 0 : -1;
  LowerBounds bounds(shape);
  Extent start = bounds.simplify(
      clampBound(*first.known, extent, early == EarlyStart::IsEmpty ? lowest : 0, extent + lowest));
  Extent distance = clampBound(*end.known, extent, lowest, extent + lowest) - start;
  Extent count =
      bounds.simplify(maxOf(ceilDiv(stride > 0 ? distance : -distance, std::abs(stride)), 0));
  return {count, start, provablyAtMost(count, 1) ? 1 : stride};
}

SmallVector<Span, 4> wholeSpans(ArrayRef<Extent> shape) {
  return llvm::map_to_vector<4>(shape, [](const Extent &extent) { return Span{extent}; });
}

Value readSpans(IdiomBuilder &b, Value x, ArrayRef<Span> spans) {
  Shape starts;
  Axes steps;
  Shape counts;
  for (const Span &span : spans) {
    if (span.places)
      x = b.take(x, std::ssize(counts), span.places);
    starts.push_back(span.first);
    steps.push_back(span.step);
    counts.push_back(span.count);
  }
  return b.slice(x, starts, steps, counts);
}

Value writeSpans(IdiomBuilder &b, Value x, ArrayRef<Span> spans, Value updates) {
  Shape shape = shapeOf(x);
  Axes partial = llvm::filter_to_vector(axisRange(0, rankOf(x)), [&](int64_t axis) {
    return !isContiguous(spans[axis]) || spans[axis].count != shape[axis];
  });
  if (partial.empty())
    return updates;
  // Unlike a scatter, a concatenation fuses, and folds where it edits a shape.
  if (int64_t axis = partial[0]; partial.size() == 1 && isContiguous(spans[axis]) &&
                                 spans[axis].first.isConstant() && shape[axis].isConstant()) {
    Extent end = spans[axis].first + spans[axis].count;
    SmallVector<Value> parts{b.sliceAxis(x, axis, 0, spans[axis].first), updates,
                             b.sliceAxis(x, axis, end, shape[axis] - end)};
    llvm::erase_if(parts, [&](Value part) { return shapeOf(part)[axis] == 0; });
    return b.concat(parts, axis);
  }
  SmallVector<Value> indices;
  Axes sources = axisRange(0, rankOf(x));
  for (int64_t axis : partial) {
    const Span &span = spans[axis];
    Value places = span.places
                       ? span.places
                       : b.add(b.mul(b.iota(span.count), b.size(span.step)), b.size(span.first));
    indices.push_back(b.along(places, axis, rankOf(x)));
    sources[axis] = -1;
  }
  return b.scatter(ScatterKind::Replace, x, updates, indices, sources);
}

Places placesAlong(Value indices, int64_t axis) {
  return {{indices}, indexedOn(axis, rankOf(indices)), shapeOf(indices)};
}

Places placesOfTuples(IdiomBuilder &b, ArrayRef<Extent> shape, Value tuples, int64_t batchRank) {
  if (rankOf(tuples) == 0)
    throw ShapeError("the indices are a scalar, but need an axis of coordinates");
  Places places{{}, axisRange(0, batchRank), shapeOf(tuples)};
  Extent last = places.shape.pop_back_val();
  int64_t width = last.constant().value_or(-1);
  if (width < 0 || width > std::ssize(shape) - batchRank)
    throw ShapeError("the last extent of the indices is {0}, but must be fixed, and at most {1}",
                     last, std::ssize(shape) - batchRank);

  Shape placed = places.shape;
  places.sources.append(width, -1);
  for (const Extent &extent : shape.drop_front(batchRank + width)) {
    places.sources.push_back(std::ssize(placed));
    places.shape.push_back(extent);
    placed.push_back(1);
  }
  for (int64_t k : llvm::seq(width))
    places.indices.push_back(b.reshape(b.sliceAxis(tuples, rankOf(tuples) - 1, k, 1), placed));
  return places;
}

} // namespace ingot
