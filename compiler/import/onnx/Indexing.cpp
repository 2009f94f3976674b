// Slices, gathers and padding.
#include "compiler/import/Indexing.h"
#include "compiler/import/Layers.h"
#include "compiler/import/onnx/Operators.h"
#include "dialects/SmallTensor.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// The axes that `count` bounds or pads apply to.
Axes axesFor(const std::optional<Axes> &given, size_t count, int64_t rank) {
  Axes axes = resolveAxes(given.value_or(axisRange(0, static_cast<int64_t>(count))), rank);
  if (axes.size() != count)
    throw ModelError("there are {0} axes, but values for {1}", axes.size(), count);
  return axes;
}

/// The starts, ends or steps.
GivenList sliceList(Node &n, StringRef name, size_t number, std::optional<size_t> ones = {}) {
  if (n.opset() >= 10 && n.optionalInput(number)) {
    n.partlyKnown(number, name);
    return givenBy(n, n.input(number));
  }
  if (ones)
    return GivenList(*ones, 1);
  if (n.opset() >= 10)
    throw ModelError("'{0}' is missing", name);
  return llvm::to_vector_of<Given, 4>(n.integers(name));
}

Value slice(Node &n) {
  Value x = n.input(0);
  GivenList firsts = sliceList(n, "starts", 1);
  GivenList ends = sliceList(n, "ends", 2);
  Axes axes = axesFor(n.movedIntegers("axes", 3, 10), firsts.size(), rankOf(x));
  GivenList steps = sliceList(n, "steps", 4, axes.size());
  if (ends.size() != axes.size() || steps.size() != axes.size())
    throw ModelError("'starts', 'ends' and 'steps' must be equally long");

  Shape shape = shapeOf(x);
  SmallVector<Span, 4> spans = wholeSpans(shape);
  for (auto [axis, first, end, step] : llvm::zip(axes, firsts, ends, steps))
    spans[axis] =
        resolveSpan(n, n.sizes(), shape, axis, first, end, step, EarlyStart::AtFirstElement);
  return readSpans(n, x, spans);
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
  return gatherAt(n, x, placesAlong(indices, resolveAxis(n.integer("axis", 0), rankOf(x))));
}

Value gatherNd(Node &n) {
  Value x = n.input(0);
  Value tuples = n.inputOfRank(1, 1);
  int64_t batchRank = n.integer("batch_dims", 0);
  if (batchRank < 0 || batchRank >= std::min(rankOf(x), rankOf(tuples)))
    throw ModelError("attribute 'batch_dims' is {0}, but must be below both ranks", batchRank);
  return gatherAt(n, x, placesOfTuples(n, shapeOf(x), tuples, batchRank));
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
