#include "compiler/import/Idioms.h"

#include "compiler/import/Reader.h"

using namespace mlir;

namespace ingot {

int64_t resolveAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw ShapeError("a tensor of rank {0} has no axis {1}", rank, axis);
  return axis < 0 ? axis + rank : axis;
}

Axes resolveAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Axes resolved;
  for (int64_t axis : axes) {
    if (llvm::is_contained(resolved, resolveAxis(axis, rank)))
      throw ShapeError("axis {0} is named twice", axis);
    resolved.push_back(resolveAxis(axis, rank));
  }
  return resolved;
}

Axes axisRange(int64_t first, int64_t end) {
  return llvm::to_vector(llvm::seq(first, std::max(first, end)));
}

Axes indexedOn(int64_t axis, int64_t rank) {
  Axes sources = axisRange(0, rank);
  sources[axis] = -1;
  return sources;
}

Shape replaceAxis(ArrayRef<Extent> shape, int64_t axis, ArrayRef<Extent> extents) {
  Shape result(shape.take_front(axis));
  llvm::append_range(result, extents);
  llvm::append_range(result, shape.drop_front(axis + 1));
  return result;
}

Shape settleOpenExtent(ArrayRef<Extent> from, Shape to) {
  auto *open = llvm::find(to, -1);
  if (open == to.end())
    return to;
  if (llvm::count(to, -1) > 1)
    throw ModelError("the shape {0} leaves more than one extent open", toString(to));
  Extent others = -product(to);
  if (provablyAtMost(others, 0))
    throw ModelError("the shape {0} does not settle its open extent", toString(to));
  *open = floorDiv(product(from), others);
  return to;
}

void padSame(Window &window, ArrayRef<Extent> spatial, bool favoursLow) {
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    Extent reach = (ceilDiv(spatial[axis], stride) - 1) * stride + window.span(axis);
    Extent total = maxOf(reach - spatial[axis], 0);
    window.low[axis] = floorDiv(total + (favoursLow ? 1 : 0), 2);
    window.high[axis] = total - window.low[axis];
  }
}

Value IdiomBuilder::times(Value x, double factor) {
  if (elementOf(x).isInteger() && (factor != std::trunc(factor) || std::abs(factor) > maxDimension))
    throw ShapeError("integers cannot be scaled by {0}", factor);
  return factor == 1 ? x : mul(x, like(x, factor));
}

Value IdiomBuilder::clamp(Value x, Value low, Value high) {
  if (low)
    x = binary(BinaryKind::Max, x, low);
  return high ? binary(BinaryKind::Min, x, high) : x;
}

Value IdiomBuilder::isInfinite(Value x) {
  Value magnitude = unary(UnaryKind::Abs, x);
  return compare(CompareKind::Eq, magnitude, like(x, std::numeric_limits<double>::infinity()));
}

Value IdiomBuilder::widen(Value x) {
  return elementOf(x).isF16() || elementOf(x).isBF16() ? cast(x, builder.getF32Type()) : x;
}

void IdiomBuilder::requireEqual(const Extent &a, const Extent &b, const Twine &what) {
  Conditions conditions;
  conditions.requireEqual(a, b, what);
  require(conditions);
}

void IdiomBuilder::requireAtMost(const Extent &a, const Extent &b, const Twine &what) {
  Conditions conditions;
  conditions.requireAtMost(a, b, what);
  require(conditions);
}

Value IdiomBuilder::fitting(Value x, ArrayRef<Extent> shape) {
  Conditions conditions;
  conditions.requireBroadcasts(shapeOf(x), shape.take_back(rankOf(x)));
  require(conditions);
  return x;
}

Value IdiomBuilder::onlyElement(Value x) { return reshape(x, {}); }

Value IdiomBuilder::along(Value x, int64_t axis, int64_t rank) {
  if (rankOf(x) != 1)
    throw ShapeError("expected a vector, but found the shape {0}", toString(shapeOf(x)));
  Shape shape(rank, 1);
  shape[axis] = shapeOf(x)[0];
  return reshape(x, shape);
}

Value IdiomBuilder::positions(ArrayRef<Extent> shape, int64_t axis) {
  return along(iota(shape[axis]), axis, std::ssize(shape));
}

Value IdiomBuilder::insertAxis(Value x, int64_t axis) {
  Shape shape = shapeOf(x);
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value IdiomBuilder::dropAxes(Value x, ArrayRef<int64_t> axes) {
  Shape kept;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x))) {
    if (llvm::is_contained(axes, static_cast<int64_t>(axis)))
      requireEqual(extent, 1, "the extent of axis " + Twine(axis) + ", which is removed, and 1");
    else
      kept.push_back(extent);
  }
  return reshape(x, kept);
}

Value IdiomBuilder::mergeAxes(Value x, int64_t first) {
  Shape shape = shapeOf(x);
  Shape merged(ArrayRef(shape).take_front(first));
  merged.push_back(product(ArrayRef(shape).drop_front(first)));
  return reshape(x, merged);
}

Value IdiomBuilder::repeatEach(Value x, int64_t axis, const Extent &count) {
  if (count == 1)
    return x;
  Shape shape = shapeOf(x);
  Shape spread = shape;
  spread.insert(spread.begin() + axis + 1, count);
  shape[axis] *= count;
  return reshape(broadcast(insertAxis(x, axis + 1), spread), shape);
}

Value IdiomBuilder::take(Value x, int64_t axis, Value indices) {
  Shape shape = replaceAxis(shapeOf(x), axis, shapeOf(indices));
  Shape placed(shape.size(), 1);
  llvm::copy(shapeOf(indices), placed.begin() + axis);
  Axes sources = axisRange(0, axis);
  sources.push_back(-1);
  llvm::append_range(sources, axisRange(axis + rankOf(indices), std::ssize(shape)));
  return gather(x, reshape(indices, placed), sources, shape);
}

Value IdiomBuilder::unpackBits(Value bytes, int64_t bits) {
  Value shifts = cast(mul(iota(8 / bits), size(bits)), elementOf(bytes));
  Value fields = binary(BinaryKind::Shr, insertAxis(bytes, rankOf(bytes)), shifts);
  fields = binary(BinaryKind::And, fields, like(bytes, (1 << bits) - 1));
  return mergeAxes(fields, rankOf(bytes) - 1);
}

Value IdiomBuilder::reduceOver(ReduceKind kind, Value x, ArrayRef<int64_t> axes) {
  Axes sorted(axes);
  llvm::sort(sorted);
  return axes.empty() ? x : reduce(kind, x, sorted);
}

Value IdiomBuilder::softmaxAlong(Value x, int64_t axis, bool log) {
  int64_t last = rankOf(x) - 1;
  return moveAxis(softmax(moveAxis(x, axis, last), log), last, axis);
}

} // namespace ingot
