// Operators that pick elements by their values.
#include "compiler/import/Selection.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

Extent countOfTopK(Node &n) {
  if (n.opset() < 10)
    return n.integer("k");
  n.onlyElement(n.input(1));
  return n.knownExtents(1, "K")[0];
}

Value largestOrSmallest(Node &n) {
  // Sorted is one of the orders that an unsorted result may have.
  n.ignore({"sorted"});
  Value x = n.input(0);
  int64_t axis = resolveAxis(n.integer("axis", -1), rankOf(x));
  Picked picked = topK(n, x, axis, countOfTopK(n), n.flag("largest", true));
  n.setOutput(1, picked.positions);
  return picked.values;
}

/// Without an `axis`, the input counts as a vector.
std::pair<Value, int64_t> inputAndAxis(Node &n) {
  Value x = n.input(0);
  if (!n.has("axis"))
    return {n.mergeAxes(x, 0), 0};
  return {x, resolveAxis(n.integer("axis"), rankOf(x))};
}

Value compress(Node &n) {
  auto [x, axis] = inputAndAxis(n);
  return n.take(x, axis, nonZeroOffsets(n, n.sizes(), n.inputOfRank(1, 1, 1)));
}

Value unique(Node &n) {
  auto [x, axis] = inputAndAxis(n);
  Distinct distinct = distinctSlices(n, n.sizes(), x, axis, n.flag("sorted", true));
  n.setOutput(1, distinct.positions);
  n.setOutput(2, distinct.inverse);
  n.setOutput(3, distinct.counts);
  return distinct.values;
}

Value float32Input(Node &n, size_t number) {
  if (!elementOf(n.input(number)).isF32())
    throw ModelError("input {0} is {1}, but must be float32", number,
                     elementName(elementOf(n.input(number))));
  return n.input(number);
}

/// A box is any two opposite corners, or its centre and its size.
Value leastAndGreatestCorners(Node &n, Value boxes) {
  n.requireEqual(shapeOf(boxes)[2], 4, "the numbers in a box and 4");
  Value first = n.sliceAxis(boxes, 2, 0, 2);
  Value second = n.sliceAxis(boxes, 2, 2, 2);
  if (n.flag("center_point_box")) {
    Value reach = n.times(second, 0.5);
    return n.concat({n.sub(first, reach), n.add(first, reach)}, 2);
  }
  return n.concat(
      {n.binary(BinaryKind::Min, first, second), n.binary(BinaryKind::Max, first, second)}, 2);
}

Value nonMaxSuppression(Node &n) {
  for (size_t number : {0, 1}) {
    float32Input(n, number);
    n.inputOfRank(number, 3, 3);
  }
  Suppression rules{.overlapThreshold = n.like(n.input(0), 0), .limit = n.size(0)};
  if (n.optionalInput(2))
    rules.limit = n.cast(n.onlyElement(n.input(2)), n.builder.getI64Type());
  if (n.optionalInput(3))
    rules.overlapThreshold = n.onlyElement(float32Input(n, 3));
  if (n.optionalInput(4))
    rules.scoreThreshold = n.onlyElement(float32Input(n, 4));
  return suppressBoxes(n, n.sizes(), leastAndGreatestCorners(n, n.input(0)), n.input(1), rules);
}

} // namespace

void addOrdering(OperatorTable &table) {
  table.add("Compress", 9, compress);
  table.add("NonMaxSuppression", 10, nonMaxSuppression);
  table.add("NonZero", 9, [](Node &n) {
    return coordinatesOf(n, nonZeroOffsets(n, n.sizes(), n.input(0)), shapeOf(n.input(0)));
  });
  table.add("TopK", 1, largestOrSmallest);
  table.add("Unique", 11, unique);
}

} // namespace ingot::onnx
