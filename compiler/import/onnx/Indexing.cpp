// Slices, gathers and padding.
#include "compiler/import/Layers.h"
#include "compiler/import/onnx/Operators.h"
#include "dialects/LowerBounds.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// No axis is this long, so a bound beyond it can only mean the axis's end.
constexpr int64_t beyondAnyAxis = int64_t{1} << 40;

Extent fromStart(const Extent &index, const Extent &extent) {
  return index + oneIfLess(index, 0) * extent;
}

Extent clampBound(const Extent &bound, const Extent &extent, const Extent &low,
                  const Extent &high) {
  if (provablyAtMost(beyondAnyAxis, bound))
    return high;
  if (provablyAtMost(bound, -beyondAnyAxis))
    return minOf(low, high);
  return minOf(maxOf(fromStart(bound, extent), low), high);
}

/// The axes that `count` bounds or pads apply to.
Axes axesFor(const std::optional<Axes> &given, size_t count, int64_t rank) {
  Axes axes = resolveAxes(given.value_or(axisRange(0, static_cast<int64_t>(count))), rank);
  if (axes.size() != count)
    throw ModelError("there are {0} axes, but values for {1}", axes.size(), count);
  return axes;
}

/// `Slice`'s rule on one axis, for bounds or a step that only run time knows.
Value sliceByData(Node &n, Value x, int64_t axis, Value first, Value end, Value step) {
  Extent extent = shapeOf(x)[axis];
  Value zero = n.size(0);
  step = n.clamp(step, n.size(-beyondAnyAxis), n.size(beyondAnyAxis));
  Value back = n.cast(n.compare(CompareKind::Lt, step, zero), elementOf(step));
  auto clamped = [&](Value bound, Value low) {
    bound = n.select(n.compare(CompareKind::Lt, bound, zero), n.add(bound, n.size(extent)), bound);
    return n.clamp(bound, low, n.sub(n.size(extent), back));
  };
  first = clamped(first, zero);
  Value distance = n.sub(clamped(end, n.sub(zero, back)), first);
  Value count = n.div(n.add(distance, n.sub(step, n.unary(UnaryKind::Sign, step))), step);
  // A step of 0 fails the call.
  Extent size = n.bindSize(n.select(n.compare(CompareKind::Eq, step, zero), n.size(-1),
                                    n.binary(BinaryKind::Max, count, zero)));
  if (knownNumber(n, step) == 1)
    return n.sliceAxis(x, axis, n.bindSize(first), size);
  return n.take(x, axis, n.add(n.mul(n.iota(size), step), first));
}

/// The starts, ends or steps.
struct SliceList {
  SliceList(Node &n, StringRef name, size_t number, std::optional<size_t> ones = {})
      : n(n), number(number) {
    if (n.opset() >= 10 && n.optionalInput(number))
      known = n.partlyKnown(number, name);
    else if (ones)
      known.assign(*ones, Extent(1));
    else if (n.opset() < 10)
      llvm::append_range(known, n.integers(name));
    else
      throw ModelError("'{0}' is missing", name);
  }

  [[nodiscard]] Value scalar(size_t index) const {
    return known[index] ? n.size(*known[index])
                        : elementAt(n, n.input(number), static_cast<int64_t>(index));
  }

  Node &n;
  size_t number;
  PartlyKnown known;
};

Value slice(Node &n) {
  Value x = n.input(0);
  SliceList firsts(n, "starts", 1);
  SliceList ends(n, "ends", 2);
  Axes axes = axesFor(n.movedIntegers("axes", 3, 10), firsts.known.size(), rankOf(x));
  SliceList strides(n, "steps", 4, axes.size());
  if (ends.known.size() != axes.size() || strides.known.size() != axes.size())
    throw ModelError("'starts', 'ends' and 'steps' must be equally long");

  Shape sizes = shapeOf(x);
  Shape starts(sizes.size(), 0);
  Integers steps(sizes.size(), 1);
  for (auto [k, axis, first, end, stride] :
       llvm::enumerate(axes, firsts.known, ends.known, strides.known)) {
    if (stride == Extent(0))
      throw ModelError("the step on axis {0} is 0", axis);
    if (!first || !end || !stride || !stride->isConstant()) {
      x = sliceByData(n, x, axis, firsts.scalar(k), ends.scalar(k), strides.scalar(k));
      sizes[axis] = shapeOf(x)[axis];
      continue;
    }
    Extent extent = sizes[axis];
    int64_t step = std::clamp(*stride->constant(), -beyondAnyAxis, beyondAnyAxis);
    Extent last = step > 0 ? extent : extent - 1;
    LowerBounds bounds(shapeOf(x));
    starts[axis] = bounds.simplify(clampBound(*first, extent, 0, last));
    Extent distance = clampBound(*end, extent, step > 0 ? 0 : -1, last) - starts[axis];
    sizes[axis] =
        bounds.simplify(maxOf(ceilDiv(step > 0 ? distance : -distance, std::abs(step)), 0));
    steps[axis] = provablyAtMost(sizes[axis], 1) ? 1 : step;
  }
  return n.slice(x, starts, steps, sizes);
}

Value gather(Node &n) {
  Value x = n.input(0);
  Value indices = n.input(1);
  int64_t axis = resolveAxis(n.integer("axis", 0), rankOf(x));
  std::optional<SmallTensor> known = SmallTensor::of(indices);
  if (!known || known->elements.size() != 1 || !elementOf(indices).isInteger())
    return n.take(x, axis, indices);

  Shape shape = shapeOf(x);
  Extent index = known->elements[0].integer;
  n.requireAtMost(index, shape[axis] - 1, "the index is out of range");
  n.requireAtMost(-shape[axis], index, "the index is out of range");
  Value row = n.sliceAxis(x, axis, fromStart(index, shape[axis]), 1);
  return n.reshape(row, replaceAxis(shape, axis, shapeOf(indices)));
}

Value gatherElements(Node &n) {
  Value x = n.input(0);
  Value indices = n.inputOfRank(1, rankOf(x), rankOf(x));
  Axes sources = axisRange(0, rankOf(x));
  sources[resolveAxis(n.integer("axis", 0), rankOf(x))] = -1;
  return n.gather(x, indices, sources, shapeOf(indices));
}

Value gatherNd(Node &n) {
  Value x = n.input(0);
  Value tuples = n.inputOfRank(1, 1);
  int64_t batchRank = n.integer("batch_dims", 0);
  if (batchRank < 0 || batchRank >= std::min(rankOf(x), rankOf(tuples)))
    throw ModelError("attribute 'batch_dims' is {0}, but must be below both ranks", batchRank);
  Shape shape = shapeOf(tuples);
  Extent last = shape.pop_back_val();
  int64_t width = last.constant().value_or(0);
  if (width < 1 || width > rankOf(x) - batchRank)
    throw ModelError("the last extent of the indices is {0}, but must be fixed, from 1 to {1}",
                     last, rankOf(x) - batchRank);

  Shape placed = shape;
  Axes sources = axisRange(0, batchRank);
  sources.append(width, -1);
  for (const Extent &extent : llvm::to_vector(llvm::drop_begin(shapeOf(x), batchRank + width))) {
    sources.push_back(std::ssize(shape));
    shape.push_back(extent);
    placed.push_back(1);
  }
  SmallVector<Value> indices;
  for (int64_t k : llvm::seq(width))
    indices.push_back(n.reshape(n.sliceAxis(tuples, rankOf(tuples) - 1, k, 1), placed));
  return n.gather(x, indices, sources, shape);
}

Value pad(Node &n) {
  Value x = n.input(0);
  Shape pads = n.movedExtents("pads", 1, 11, Signs::Any).value_or(Shape());
  Axes axes =
      resolveAxes(n.movedIntegers("axes", 3, 18).value_or(axisRange(0, rankOf(x))), rankOf(x));
  if (pads.size() != 2 * axes.size())
    throw ModelError("'pads' has {0} values, but {1} axes need {2}", pads.size(), axes.size(),
                     2 * axes.size());
  Shape low(rankOf(x), 0);
  Shape high = low;
  for (auto [position, axis] : llvm::enumerate(axes)) {
    low[axis] = pads[position];
    high[axis] = pads[position + axes.size()];
    n.requireAtMost(-low[axis] - high[axis], shapeOf(x)[axis], "more is cropped than there is");
  }
  // An extent padded by data gets one name, or a product of several has hundreds of terms.
  PartlyKnown known = n.opset() < 11 ? PartlyKnown() : n.partlyKnown(1, "pads");
  for (auto [position, axis] : llvm::enumerate(axes)) {
    size_t trailing = position + axes.size();
    if (known.empty() || (known[position] && known[trailing]))
      continue;
    Value size = n.size(shapeOf(x)[axis]);
    for (size_t index : {position, trailing})
      size = n.add(size, elementAt(n, n.input(1), static_cast<int64_t>(index)));
    high[axis] = n.bindSize(size) - shapeOf(x)[axis] - low[axis];
  }

  Value fill = n.opset() < 11 ? n.like(x, n.real("value", 0)) : n.optionalInput(2);
  StringRef mode = n.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant")
    return n.pad(x, low, high, fill ? n.onlyElement(fill) : fill);
  for (int64_t axis : axes) {
    Extent padded = shapeOf(x)[axis] + low[axis] + high[axis];
    Extent skipped = maxOf(-low[axis], 0);
    x = n.sliceAxis(x, axis, skipped, shapeOf(x)[axis] - skipped + minOf(high[axis], 0));
    if (!provablyAtMost(maxOf(low[axis], high[axis]), 0))
      x = padFromInput(n, x, axis, maxOf(low[axis], 0), maxOf(high[axis], 0), mode);
    // The same extent, without the mins and maxes.
    if (shapeOf(x)[axis] != padded)
      x = n.sliceAxis(x, axis, 0, padded);
  }
  return x;
}

} // namespace

void addIndexing(OperatorTable &table) {
  table.add("Gather", 1, gather);
  table.add("GatherElements", 11, gatherElements);
  table.add("GatherND", 11, gatherNd);
  table.add("Pad", 2, pad);
  table.add("Slice", 1, slice);
}

} // namespace ingot::onnx
