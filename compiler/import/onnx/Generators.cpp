// Operators that make a tensor from attributes, sizes or a shape.
#include "compiler/import/Formulas.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

Value constant(Node &n) {
  for (StringRef name : {"value_int", "value_float"})
    if (n.has(name))
      return n.tensor(name);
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

Value range(Node &n) {
  // Half precision is always computed in float32.
  n.ignore({"stash_type"});
  return rangeOf(n, n.sizes(), n.input(0), n.input(1), n.input(2));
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
