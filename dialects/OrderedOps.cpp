#include "dialects/Ops.h"

using namespace mlir;

namespace ingot {

RankedTensorType CumulateOp::inferType(Conditions &) {
  using enum BinaryKind;
  if (!llvm::is_contained({Add, Mul, Min, Max}, getKind()) || elementOf(getInput()).isInteger(1))
    throw ShapeError("cannot cumulate {0} by {1}", elementName(elementOf(getInput())),
                     stringifyEnum(getKind()));
  if (std::cmp_greater_equal(getAxis(), rankOf(getInput())))
    throw ShapeError("the input {0} has no axis {1}", toString(shapeOf(getInput())), getAxis());
  return getInput().getType();
}

RankedTensorType ScatterOp::inferType(Conditions &conditions) {
  commonElement({getInput(), getUpdates()});
  requireIndexes(getInput(), getIndices(), getSources(), shapeOf(getUpdates()), conditions);
  return getInput().getType();
}

RankedTensorType ArgSortOp::inferType(Conditions &conditions) {
  Shape shape = shapeOf(getInput());
  if (shape.empty() || getType().getRank() == 0)
    throw ShapeError("a scalar has no axis to sort");
  Extent count = shapeOf(getType()).back();
  conditions.requireAtMost(0, count, "a count cannot be negative");
  conditions.requireAtMost(count, shape.back(), "more elements are asked for than there are");
  shape.back() = count;
  return tensorType(shape, IntegerType::get(getContext(), 64));
}

RankedTensorType SuppressOp::inferType(Conditions &conditions) {
  Shape boxes = shapeOf(getBoxes());
  Shape shape = shapeOf(getEligible());
  if (shape.empty() || boxes.size() != shape.size() + 1 || boxes.back() != 4)
    throw ShapeError("{0} is not a box for each of {1}", toString(boxes), toString(shape));
  for (auto [given, needed] : llvm::zip(boxes, shape))
    conditions.requireEqual(given, needed, "the numbers of boxes and of scores");
  return getEligible().getType();
}

} // namespace ingot
