// Operators that make a tensor from attributes, sizes or a shape.
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

Value constant(Node &n) {
  if (n.has("value_int"))
    return n.size(n.integer("value_int"));
  if (n.has("value_float"))
    return n.scalar(n.real("value_float"), n.builder.getF32Type());
  if (n.has("value_ints"))
    return n.listAsTensor("value_ints", /*ofFloats=*/false);
  if (n.has("value_floats"))
    return n.listAsTensor("value_floats", /*ofFloats=*/true);
  if (n.has("sparse_value"))
    return n.sparseTensor("sparse_value");
  for (StringRef name : {"value_string", "value_strings"})
    if (n.has(name))
      throw ModelError("attribute '{0}' is not supported, only numbers", name);
  return n.tensor("value");
}

Value constantOfShape(Node &n) {
  Value fill =
      n.has("value") ? n.onlyElement(n.tensor("value")) : n.scalar(0, n.builder.getF32Type());
  return n.broadcast(fill, n.knownExtents(0, "input"));
}

Value shape(Node &n) {
  Shape extents = shapeOf(n.input(0));
  int64_t rank = std::ssize(extents);
  auto bound = [&](StringRef name, int64_t fallback) {
    int64_t axis = n.integer(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  int64_t start = bound("start", 0);
  int64_t count = std::max<int64_t>(bound("end", rank) - start, 0);
  return n.extents(ArrayRef(extents).slice(start, count), {count}, n.builder.getI64Type());
}

/// A scalar input as an extent, if it is a size or a whole number, even one held in a float.
std::optional<Extent> wholeNumber(Node &n, size_t input) {
  Value value = n.onlyElement(n.input(input));
  if (auto cast = n.input(input).getDefiningOp<CastOp>();
      cast && elementOf(value).isFloat() && cast.getInput().getDefiningOp<ExtentsOp>())
    value = cast.getInput();
  std::optional<SmallTensor> known = knownValue(n, value);
  if (!known)
    return std::nullopt;
  const Scalar &number = known->elements[0];
  if (elementOf(value).isInteger())
    return number.integer;
  if (number.real != std::floor(number.real) || std::abs(number.real) > maxDimension)
    return std::nullopt;
  return Extent(static_cast<int64_t>(number.real));
}

/// A step of 0 fails the call.
Extent bindRangeLength(Node &n) {
  Type wide =
      elementOf(n.input(0)).isFloat() ? Type(n.builder.getF64Type()) : n.builder.getI64Type();
  auto operand = [&](size_t number) { return n.cast(n.onlyElement(n.input(number)), wide); };
  Value distance = n.sub(operand(1), operand(0));
  Value step = operand(2);
  Value length =
      wide.isFloat()
          ? n.cast(n.unary(UnaryKind::Ceil, n.div(distance, step)), n.builder.getI64Type())
          : n.div(n.add(distance, n.sub(step, n.unary(UnaryKind::Sign, step))), step);
  Value stands = n.compare(CompareKind::Eq, step, n.like(step, 0));
  return n.bindSize(n.select(stands, n.size(-1), n.binary(BinaryKind::Max, length, n.size(0))));
}

Extent rangeLength(Node &n) {
  std::optional<Extent> start = wholeNumber(n, 0);
  std::optional<Extent> limit = wholeNumber(n, 1);
  std::optional<Extent> delta = wholeNumber(n, 2);
  if (delta == Extent(0))
    throw ModelError("input 'delta' is 0");
  if (!start || !limit || !delta || !(provablyLess(*delta, 0) || provablyAtMost(0, *delta)))
    return bindRangeLength(n);
  Extent distance = *limit - *start;
  const Extent &step = *delta;
  if (provablyLess(step, 0))
    return maxOf(ceilDiv(-distance, -step), 0);
  n.requireAtMost(1, step, "a step that depends on dimensions must be positive");
  return maxOf(ceilDiv(distance, step), 0);
}

Value range(Node &n) {
  // Half precision is always computed in float32.
  n.ignore({"stash_type"});
  Type element = commonElement({n.input(0), n.input(1), n.input(2)});
  Value start = n.widen(n.onlyElement(n.input(0)));
  Value delta = n.widen(n.onlyElement(n.input(2)));
  Value values = n.cast(n.iota(rangeLength(n)), elementOf(start));
  if (knownNumber(n, delta) != 1)
    values = n.mul(values, delta);
  if (knownNumber(n, start) != 0)
    values = n.add(values, start);
  return n.cast(values, element);
}

/// Column minus row, over the last two axes of `x`.
Value diagonalNumbers(Node &n, Value x) {
  Shape shape = shapeOf(x);
  return n.sub(n.positions(shape, rankOf(x) - 1), n.positions(shape, rankOf(x) - 2));
}

Value eyeLike(Node &n) {
  Value x = n.inputOfRank(0, 2, 2);
  Value ones = n.compare(CompareKind::Eq, diagonalNumbers(n, x), n.size(n.integer("k", 0)));
  return n.cast(ones, n.has("dtype") ? n.type("dtype") : elementOf(x));
}

Value trilu(Node &n) {
  Value x = n.inputOfRank(0, 2);
  Value diagonal = n.optionalInput(1) ? n.onlyElement(n.input(1)) : n.size(0);
  CompareKind side = n.flag("upper", true) ? CompareKind::Ge : CompareKind::Le;
  return n.select(n.compare(side, diagonalNumbers(n, x), diagonal), x, n.like(x, 0));
}

Value oneHot(Node &n) {
  Extent depth = n.bindSize(n.input(1));
  int64_t axis = resolveAxis(n.integer("axis", -1), rankOf(n.input(0)) + 1);
  Value indices = n.insertAxis(n.cast(n.input(0), n.builder.getI64Type()), axis);
  Value classes = n.along(n.iota(depth), axis, rankOf(indices));
  Value hot = n.compare(CompareKind::Eq, indices, classes);
  if (n.opset() >= 11)
    hot = n.binary(BinaryKind::Or, hot,
                   n.compare(CompareKind::Eq, indices, n.sub(classes, n.size(depth))));
  Value values = n.reshape(n.input(2), {2});
  return n.select(hot, n.sliceAxis(values, 0, 1, 1), n.sliceAxis(values, 0, 0, 1));
}

} // namespace

void addGenerators(OperatorTable &table) {
  table.add("Constant", 1, constant);
  table.add("ConstantOfShape", 9, constantOfShape);
  table.add("EyeLike", 9, eyeLike);
  table.add("OneHot", 9, oneHot);
  table.add("Range", 11, range);
  table.add("Shape", 1, shape);
  table.add("Size", 1, [](Node &n) { return n.size(product(shapeOf(n.input(0)))); });
  table.add("Trilu", 14, trilu);
}

} // namespace ingot::onnx
