#include "dialects/Ops.h"

using namespace mlir;

namespace ingot {

RankedTensorType tensorType(ArrayRef<Extent> shape, Type element) {
  SmallVector<int64_t> sizes;
  for (const Extent &extent : shape) {
    if (provablyLess(extent, 0))
      throw ShapeError("the shape {0} has a negative extent", toString(shape));
    sizes.push_back(extent.constant().value_or(ShapedType::kDynamic));
  }
  Attribute encoding;
  if (ShapedType::isDynamicShape(sizes))
    encoding = ExtentsAttr::get(element.getContext(), Shape(shape));
  return RankedTensorType::get(sizes, element, encoding);
}

Shape shapeOf(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  if (auto extents = dyn_cast_or_null<ExtentsAttr>(type.getEncoding()))
    return Shape(extents.getValues());
  return {type.getShape().begin(), type.getShape().end()};
}

int64_t rankOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()).getRank(); }
Type elementOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()).getElementType(); }
int64_t bytesPerElement(Type element) { return (element.getIntOrFloatBitWidth() + 7) / 8; }

Extent bytesOf(Type tensor) {
  return product(shapeOf(tensor)) * bytesPerElement(cast<ShapedType>(tensor).getElementType());
}

std::string elementName(Type element) {
  if (element.isInteger(1))
    return "bool";
  std::string bits = std::to_string(element.getIntOrFloatBitWidth());
  if (element.isInteger())
    return (element.isUnsignedInteger() ? "uint" : "int") + bits;
  return (element.isBF16() ? "bfloat" : "float") + bits;
}

Type commonElement(ValueRange values) {
  Type element = elementOf(values.front());
  for (Value value : values)
    if (elementOf(value) != element)
      throw ShapeError("the operands are {0} and {1}, but must have one type", elementName(element),
                       elementName(elementOf(value)));
  return element;
}

void Conditions::requireEqual(const Extent &a, const Extent &b, const Twine &what) {
  if (a == b)
    return;
  std::string message = llvm::formatv("{0} must be equal, but are {1} and {2}", what.str(), a, b);
  if (provablyDifferent(a, b))
    throw ShapeError("{0}", message);
  open.push_back({a - b, message});
}

void Conditions::requireAtMost(const Extent &a, const Extent &b, const Twine &what) {
  if (provablyAtMost(a, b))
    return;
  std::string message = llvm::formatv("{0}: {1} must be at most {2}", what.str(), a, b);
  if (provablyLess(b, a))
    throw ShapeError("{0}", message);
  open.push_back({maxOf(a - b, 0), message});
}

void Conditions::requireBroadcasts(ArrayRef<Extent> from, ArrayRef<Extent> to) {
  auto message = [&] {
    return "the shape " + toString(from) + " does not broadcast to " + toString(to);
  };
  if (from.size() != to.size())
    throw ShapeError("{0}: the ranks differ", message());
  for (auto [source, target] : llvm::zip(from, to)) {
    if (source == target || source == 1)
      continue;
    if (provablyDifferent(source, target) && provablyDifferent(source, 1))
      throw ShapeError("{0}", message());
    open.push_back({(source - target) * (source - 1), message()});
  }
}

Shape Conditions::broadcast(ArrayRef<Extent> a, ArrayRef<Extent> b) {
  Shape result;
  for (auto [x, y] : llvm::zip(a, b))
    result.push_back(broadcastOf(x, y));
  requireBroadcasts(a, result);
  requireBroadcasts(b, result);
  return result;
}

static void checkWindow(const Window &window, size_t inputRank) {
  size_t rank = window.taps.size();
  if (rank == 0 || inputRank != rank + 2)
    throw ShapeError("a window with {0} axes does not suit an input of rank {1}", rank, inputRank);
  if (window.strides.size() != rank || window.dilations.size() != rank ||
      window.low.size() != rank || window.high.size() != rank)
    throw ShapeError("strides, dilations and pads must each cover the window's {0} axes", rank);
  for (int64_t size : llvm::concat<const int64_t>(window.taps, window.strides, window.dilations))
    if (size < 1 || size > maxDimension)
      throw ShapeError("window sizes, strides and dilations must be positive, but one is {0}",
                       size);
}

Shape Window::positions(ArrayRef<Extent> input, Conditions &conditions, bool mayOverhang) const {
  checkWindow(*this, input.size());
  Shape result;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    Extent padded = input[axis + 1] + low[axis] + high[axis];
    bool overhangs = mayOverhang && !provablyAtMost(span(axis), low[axis] + high[axis] + 1);
    int64_t least = overhangs ? std::max<int64_t>(span(axis) - strides[axis] + 1, 1) : span(axis);
    conditions.requireAtMost(least, padded, "the window must fit in the padded input");
    Extent travel = padded - span(axis);
    result.push_back(floorDiv(overhangs ? maxOf(travel, 0) : travel, strides[axis]) + 1);
  }
  return result;
}

Shape Window::coverage(ArrayRef<Extent> input, Conditions &conditions) const {
  checkWindow(*this, input.size());
  Shape result;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    result.push_back((input[axis + 1] - 1) * strides[axis] + span(axis) - low[axis] - high[axis]);
    conditions.requireAtMost(1, input[axis + 1], "a spatial axis cannot be empty");
    conditions.requireAtMost(0, result.back(), "more is cropped than there is");
  }
  return result;
}

} // namespace ingot
