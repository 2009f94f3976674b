#include "compiler/import/onnx/Operands.h"

#include "compiler/import/Attributes.h"

using namespace mlir;

namespace ingot::onnx {

int64_t countAttribute(Node &n, StringRef name, std::optional<int64_t> fallback) {
  return atLeast(1, name, n.integer(name, fallback));
}

Integers listAttribute(Node &n, StringRef name, size_t count, int64_t least) {
  return eachAtLeast(least, name, n.integers(name, Integers(count, least)), count);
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

SmallVector<Value> listedParts(Node &n, Value x, int64_t axis, ArrayRef<Extent> sizes) {
  SmallVector<Value> parts;
  Extent start = 0;
  for (const Extent &size : sizes) {
    parts.push_back(n.sliceAxis(x, axis, start, size));
    start += size;
  }
  n.requireEqual(start, shapeOf(x)[axis], "the sum of the parts and the extent that is split");
  return parts;
}

} // namespace ingot::onnx
