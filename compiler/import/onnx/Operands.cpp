#include "compiler/import/onnx/Operands.h"

using namespace mlir;

namespace ingot::onnx {

int64_t countAttribute(Node &n, StringRef name) {
  int64_t count = n.integer(name);
  if (count < 1 || count > maxDimension)
    throw ModelError("attribute '{0}' is {1}, but must be from 1 to {2}", name, count,
                     maxDimension);
  return count;
}

Value withShape(Node &n, Value x, ArrayRef<Extent> shape, StringRef what) {
  if (rankOf(x) != std::ssize(shape))
    throw ModelError("the shape of {0} is {1}, but must be {2}", what, toString(shapeOf(x)),
                     toString(shape));
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x)))
    n.requireEqual(extent, shape[axis],
                   "axis " + Twine(axis) + " of " + what + " and what it needs");
  return n.reshape(x, shape);
}

Value withBias(Node &n, Value x, size_t number) {
  if (!n.optionalInput(number))
    return x;
  return n.add(x, n.fitting(n.cast(n.inputOfRank(number, 1, 1), elementOf(x)), shapeOf(x)));
}

void requireDefault(Node &n, StringRef attribute, int64_t value) {
  if (int64_t found = n.integer(attribute, value); found != value)
    throw ModelError("attribute '{0}' is {1}, but only {2} is supported", attribute, found, value);
}

} // namespace ingot::onnx
