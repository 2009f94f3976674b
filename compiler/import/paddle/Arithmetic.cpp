// Elementwise ops, activations, products and constants.
#include "compiler/import/Activations.h"
#include "compiler/import/paddle/Node.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// `axis` is where the first axis of the operand of lower rank lies in the other.
Value elementwise(Node &n, BinaryKind kind) {
  Value x = kind == BinaryKind::Div ? n.floatInput() : n.input();
  Value y = n.input("Y");
  int64_t rank = std::max(rankOf(x), rankOf(y));
  Value &lower = rankOf(x) < rank ? x : y;
  if (int64_t axis = n.integer("axis", -1); axis != -1 && rankOf(lower) < rank) {
    if (axis < 0 || axis > rank - rankOf(lower))
      throw ModelError("attribute 'axis' is {0}, where {1} does not fit into {2} axes", axis,
                       toString(shapeOf(lower)), rank);
    Shape shape = shapeOf(lower);
    shape.resize(rank - axis, 1);
    lower = n.reshape(lower, shape);
  }
  return n.binary(kind, x, y);
}

Value scale(Node &n) {
  Value x = n.input();
  double given = n.real("scale", 1);
  double bias = n.real("bias", 0);
  auto scaled = [&](Value y) {
    if (!n.hasInput("ScaleTensor"))
      return n.times(y, given);
    return n.mul(y, n.cast(n.onlyElement(n.input("ScaleTensor")), elementOf(x)));
  };
  auto shifted = [&](Value y) { return bias == 0 ? y : n.add(y, n.like(y, bias)); };
  if (!isa<FloatType>(elementOf(x))) {
    double factor = n.hasInput("ScaleTensor") ? n.real("ScaleTensor", 1) : given;
    if (factor != std::trunc(factor) || bias != std::trunc(bias))
      throw ModelError("a 'scale' or 'bias' with a fraction is not supported for integers");
  }
  return n.flag("bias_after_scale", true) ? shifted(scaled(x)) : scaled(shifted(x));
}

Value hardSwish(Node &n) {
  Value x = n.floatInput();
  Value gate = n.clamp(n.add(x, n.like(x, n.real("offset", 3))), n.like(x, 0),
                       n.like(x, n.real("threshold", 6)));
  return n.times(n.mul(x, gate), 1 / n.real("scale", 6));
}

Value softmax(Node &n) {
  n.ignore({"data_format"});
  Value x = n.floatInput();
  int64_t axis = resolveAxis(n.integer("axis", -1), rankOf(x));
  int64_t last = rankOf(x) - 1;
  return n.moveAxis(n.softmax(n.moveAxis(x, axis, last)), last, axis);
}

Value matmul(Node &n, StringRef transposesX, StringRef transposesY) {
  auto matrix = [&](StringRef slot, StringRef transposes) {
    Value x = n.floatInput(slot);
    if (rankOf(x) < 2)
      throw ModelError("input '{0}' is {1}, but fewer than 2 axes are not supported", slot,
                       toString(shapeOf(x)));
    return n.flag(transposes) ? n.moveAxis(x, rankOf(x) - 1, rankOf(x) - 2) : x;
  };
  Value x = matrix("X", transposesX);
  return n.matmul(x, matrix("Y", transposesY));
}

/// An `i64` never passes through a `double`, which would round it.
Value exactScalar(Node &n, int64_t value, Type element) { return n.cast(n.size(value), element); }

Value fillValue(Node &n) {
  Type element = n.type("dtype");
  StringRef spelled = n.text("str_value", "");
  ArrayRef<Item> given = n.items("value");
  if (n.hasInput("ValueTensor"))
    return n.cast(n.onlyElement(n.input("ValueTensor")), element);
  if (int64_t whole = 0; !spelled.getAsInteger(10, whole))
    return exactScalar(n, whole, element);
  if (spelled.empty() && given.size() == 1 && std::holds_alternative<int64_t>(given.front()))
    return exactScalar(n, n.integer("value"), element);
  double value = n.real("value", 0);
  if (!spelled.empty() && !llvm::to_float(spelled, value))
    throw ModelError("attribute 'str_value' is '{0}', which is not a number", spelled);
  return n.cast(n.scalar(value, n.builder.getF64Type()), element);
}

Value filled(Node &n, ArrayRef<Extent> shape) {
  for (const Extent &extent : shape)
    n.requireAtMost(0, extent, "a size cannot be negative");
  return n.broadcast(fillValue(n), shape);
}

Value fillLikeBatch(Node &n) {
  Shape shape = n.sizeList("shape");
  Shape from = shapeOf(n.input("Input"));
  shape[resolveAxis(n.integer("output_dim_idx", 0), std::ssize(shape))] =
      from[resolveAxis(n.integer("input_dim_idx", 0), std::ssize(from))];
  return filled(n, shape);
}

} // namespace

void addArithmetic(OperatorTable &table) {
  using enum BinaryKind;
  using enum UnaryKind;
  for (auto [type, kind] : {std::pair{"elementwise_add", Add},
                            {"elementwise_div", Div},
                            {"elementwise_mul", Mul},
                            {"elementwise_sub", Sub}})
    table.add(type, [kind](Node &n) { return elementwise(n, kind); });
  for (auto [type, kind] : {std::pair{"relu", Relu}, {"sigmoid", Sigmoid}, {"tanh", Tanh}})
    table.add(type, [kind](Node &n) { return n.unary(kind, n.floatInput()); });
  table.add("cast", [](Node &n) {
    n.ignore({"in_dtype"});
    return n.cast(n.input(), n.type("out_dtype"));
  });
  table.add("fill_constant", [](Node &n) {
    return filled(n, n.sizeList("shape", {"ShapeTensor", "ShapeTensorList"}));
  });
  table.add("fill_constant_batch_size_like", fillLikeBatch);
  table.add("full_int_array", [](Node &n) {
    Shape values = n.sizeList("value");
    return n.extents(values, {std::ssize(values)}, n.type("dtype"));
  });
  table.add("hard_sigmoid", [](Node &n) {
    return hardSigmoid(n, n.floatInput(), n.real("slope", 0.2), n.real("offset", 0.5));
  });
  table.add("hard_swish", hardSwish);
  table.add("matmul", [](Node &n) {
    if (n.integer("head_number", 1) != 1)
      throw ModelError("attribute 'head_number' is supported only as 1");
    return n.times(matmul(n, "transpose_X", "transpose_Y"), n.real("alpha", 1));
  });
  table.add("matmul_v2", [](Node &n) { return matmul(n, "trans_x", "trans_y"); });
  table.add("relu6", [](Node &n) {
    Value x = n.floatInput();
    return n.clamp(x, n.like(x, 0), n.like(x, n.real("threshold", 6)));
  });
  table.add("scale", scale);
  table.add("softmax", softmax);
  table.add("swish", [](Node &n) {
    Value x = n.floatInput();
    return n.mul(x, n.unary(Sigmoid, n.times(x, n.real("beta", 1))));
  });

  table.spell("add", {"elementwise_add", "X Y"});
  table.spell("cast", {"cast", "X", "Out", "dtype out_dtype"});
  table.spell("divide", {"elementwise_div", "X Y"});
  table.spell("full", {"fill_constant", ""});
  table.spell("full_int_array", {"full_int_array", ""});
  table.spell("full_with_tensor", {"fill_constant", "ValueTensor shape"});
  table.spell("hardsigmoid", {"hard_sigmoid"});
  table.spell("hardswish", {"hard_swish"});
  table.spell("matmul", {"matmul_v2", "X Y", "Out", "transpose_x trans_x transpose_y trans_y"});
  table.spell("multiply", {"elementwise_mul", "X Y"});
  table.spell("relu", {"relu"});
  table.spell("relu6", {"relu6"});
  table.spell("scale", {"scale", "X ScaleTensor"});
  table.spell("sigmoid", {"sigmoid"});
  table.spell("softmax", {"softmax"});
  table.spell("subtract", {"elementwise_sub", "X Y"});
  table.spell("swish", {"swish"});
  table.spell("tanh", {"tanh"});
}

} // namespace ingot::paddle
