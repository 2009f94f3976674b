// Reductions, norms, running totals and products.
#include "compiler/import/Formulas.h"
#include "compiler/import/Ordered.h"
#include "compiler/import/Products.h"
#include "compiler/import/paddle/Arithmetic.h"
#include "compiler/import/paddle/Families.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

using enum ReduceKind;

/// Reduces `x` over the axes, and keeps them with extent 1.
using Reduction = std::function<Value(Node &, Value x, ArrayRef<int64_t> axes)>;

/// No axes stand for all.
Value reduced(Node &n, Value x, ArrayRef<int64_t> given, bool keeps, const Reduction &reduce) {
  Axes axes =
      given.empty() || rankOf(x) == 0 ? axisRange(0, rankOf(x)) : resolveAxes(given, rankOf(x));
  Value y = reduce(n, x, axes);
  return withDeclaredRank(n, keeps ? y : n.dropAxes(y, axes));
}

Value reduction(Node &n, const Reduction &reduce, StringRef axesName, StringRef keepsName) {
  n.ignore({"in_dtype"});
  Value x = n.input();
  Integers axes = n.integers(axesName, {"AxisTensor", "AxisTensorList"}, Shape());
  if (n.flag("reduce_all"))
    axes.clear();
  return reduced(n, n.cast(x, n.type("out_dtype", elementOf(x))), axes, n.flag(keepsName), reduce);
}

Reduction plain(ReduceKind kind) {
  return [kind](Node &n, Value x, ArrayRef<int64_t> axes) { return n.reduceOver(kind, x, axes); };
}

/// Which integers grow to int64 depends on the version of Paddle, so the file has the say.
Value accumulated(Node &n, Value x) {
  if (elementOf(x).isFloat())
    return x;
  Type declared = declaredElement(n, elementOf(x));
  return n.cast(x, declared.isFloat() || declared.isInteger(1) ? n.builder.getI64Type() : declared);
}

Value sum(Node &n, Value x, ArrayRef<int64_t> axes) {
  return n.reduceOver(Sum, accumulated(n, x), axes);
}

Value countOf(Node &n, Value x, ArrayRef<int64_t> axes) {
  Extent count = product(llvm::map_to_vector(axes, [&](int64_t axis) { return shapeOf(x)[axis]; }));
  return n.cast(n.size(count), elementOf(x));
}

Value mean(Node &n, Value x, ArrayRef<int64_t> axes) {
  if (elementOf(x).isFloat())
    return n.reduceOver(Mean, x, axes);
  Value wide = n.cast(x, n.builder.getI64Type());
  Value total = n.reduceOver(Sum, wide, axes);
  return n.cast(n.div(total, countOf(n, wide, axes)), elementOf(x));
}

Reduction ofTruths(ReduceKind kind) {
  return [kind](Node &n, Value x, ArrayRef<int64_t> axes) {
    Value bytes = n.cast(n.cast(x, n.builder.getI1Type()), n.builder.getI8Type());
    return n.compare(CompareKind::Gt, n.reduceOver(kind, bytes, axes), n.like(bytes, 0));
  };
}

Value squares(Node &n, Value x, ArrayRef<int64_t> axes) {
  return n.reduceOver(Sum, n.mul(x, x), axes);
}

Reduction normOfOrder(double order) {
  return [order](Node &n, Value given, ArrayRef<int64_t> axes) {
    Value x = n.widen(asReal(n, given));
    Value y = n.unary(UnaryKind::Abs, x);
    if (order == 0)
      y = n.reduceOver(Sum, n.cast(n.cast(x, n.builder.getI1Type()), elementOf(x)), axes);
    else if (std::isinf(order))
      y = n.reduceOver(order > 0 ? Max : Min, y, axes);
    else
      y = power(n, n.reduceOver(Sum, power(n, y, n.like(x, order)), axes), n.like(x, 1 / order));
    return n.cast(y, elementOf(given));
  };
}

Value pNorm(Node &n) {
  // Only the gradient uses it.
  n.ignore({"epsilon"});
  Axes axes{n.integer("axis", -1)};
  if (n.flag("asvector"))
    axes.clear();
  return reduced(n, n.floatInput(), axes, n.flag("keepdim"), normOfOrder(n.real("porder", 2)));
}

void normalize(Node &n) {
  Value x = n.widen(n.floatInput());
  Value total = squares(n, x, resolveAxis(n.integer("axis", 1), rankOf(x)));
  Value length = n.unary(UnaryKind::Sqrt, n.add(total, n.like(x, n.real("epsilon", 1e-10))));
  n.setOutput("Out", n.cast(n.div(x, length), elementOf(n.input())));
  n.setOutput("Norm", n.cast(length, elementOf(n.input())));
}

Value lengthOver(Node &n, Value x, ArrayRef<int64_t> axes) {
  return n.unary(UnaryKind::Sqrt, squares(n, x, axes));
}

Value clipByNorm(Node &n) {
  Value x = n.widen(n.floatInput());
  Value length = lengthOver(n, x, axisRange(0, rankOf(x)));
  Value most = n.number("max_norm", elementOf(x));
  return n.cast(n.mul(x, n.div(most, n.clamp(length, most, {}))), elementOf(n.input()));
}

/// `Y` has a row for each row of `X`, or one for all.
void cosineSimilarity(Node &n) {
  resolveAxis(1, rankOf(n.input()));
  Value x = n.widen(n.mergeAxes(n.floatInput(), 1));
  Value y = n.widen(n.mergeAxes(n.inputOfRank("Y", rankOf(n.input())), 1));
  n.requireEqual(shapeOf(x)[1], shapeOf(y)[1], "the lengths of the rows of 'X' and 'Y'");
  Value xLength = lengthOver(n, x, 1);
  Value yLength = lengthOver(n, y, 1);
  Value products = n.reduce(Sum, n.mul(x, n.fitting(y, shapeOf(x))), 1);
  Type element = elementOf(n.input());
  n.setOutput("Out", n.cast(n.div(products, n.mul(xLength, yLength)), element));
  n.setOutput("XNorm", n.cast(xLength, element));
  n.setOutput("YNorm", n.cast(yLength, element));
}

Value variance(Node &n, Value given, ArrayRef<int64_t> axes) {
  // `correction` says the same.
  n.ignore({"unbiased"});
  Value x = n.widen(asReal(n, given));
  Value freedom = n.sub(countOf(n, x, axes), n.like(x, n.real("correction", 1)));
  Value total = squares(n, n.sub(x, mean(n, x, axes)), axes);
  return n.div(total, n.clamp(freedom, n.like(x, 0), {}));
}

Value sumOfNumbers(Node &n, Value x, ArrayRef<int64_t> axes) {
  return sum(n, n.select(n.compare(CompareKind::Eq, x, x), x, n.like(x, 0)), axes);
}

Value cumulative(Node &n, BinaryKind kind, StringRef axisName) {
  Value x = kind == BinaryKind::Add ? accumulated(n, n.input()) : n.input();
  int64_t axis = n.integer(axisName, -1);
  if (n.flag("flatten"))
    x = n.mergeAxes(x, 0);
  Value rows = n.withRank(x, 1);
  return n.reshape(runningTotal(n, kind, rows, resolveAxis(axis, rankOf(rows)), n.flag("exclusive"),
                                n.flag("reverse")),
                   shapeOf(x));
}

Value trace(Node &n) {
  Value x = n.input("Input");
  Axes axes = resolveAxes({n.integer("axis1", 0), n.integer("axis2", 1)}, rankOf(x));
  // Paddle 2 disregards their order.
  if (!n.isPir())
    llvm::sort(axes);
  Value offsets = n.sub(n.positions(shapeOf(x), axes[1]), n.positions(shapeOf(x), axes[0]));
  Value isOn = n.compare(CompareKind::Eq, offsets, n.size(n.integer("offset", 0)));
  return reduced(n, n.select(isOn, x, n.like(x, 0)), axes, /*keeps=*/false, plain(Sum));
}

/// A vector is never transposed.
Value factor(Node &n, StringRef slot, StringRef transposes) {
  Value x = n.input(slot);
  return n.flag(transposes) && rankOf(x) > 1 ? n.moveAxis(x, rankOf(x) - 1, rankOf(x) - 2) : x;
}

Value matmul(Node &n, StringRef transposesX, StringRef transposesY) {
  Value x = factor(n, "X", transposesX);
  return withDeclaredRank(n, matrixProduct(n, x, factor(n, "Y", transposesY)));
}

/// Sums over the axes of `x` from `xSplit` on, and those of `y` before `ySplit`.
Value flatProduct(Node &n, Value x, int64_t xSplit, Value y, int64_t ySplit) {
  if (xSplit < 1 || xSplit >= rankOf(x) || ySplit < 1 || ySplit >= rankOf(y))
    throw ModelError("{0} and {1} cannot be made matrices at axes {2} and {3}",
                     toString(shapeOf(x)), toString(shapeOf(y)), xSplit, ySplit);
  Shape right = shapeOf(y);
  ArrayRef<Extent> columns = ArrayRef(right).drop_front(ySplit);
  x = n.mergeAxes(x, xSplit);
  Value result =
      n.matmul(x, n.reshape(y, {product(ArrayRef(right).take_front(ySplit)), product(columns)}));
  return n.reshape(result, replaceAxis(shapeOf(x), xSplit, columns));
}

Value mul(Node &n) {
  // These concern only integer kernels.
  if (elementOf(n.input()).isFloat())
    n.ignore({"scale_x", "scale_y", "scale_out"});
  return flatProduct(n, n.input(), n.integer("x_num_col_dims", 1), n.input("Y"),
                     n.integer("y_num_col_dims", 1));
}

Value fullyConnected(Node &n) {
  if (n.flag("padding_weights"))
    throw ModelError("attribute 'padding_weights' is supported only as false");
  Value y = flatProduct(n, n.input("Input"), n.integer("in_num_col_dims", 1), n.input("W"), 1);
  if (n.hasInput("Bias"))
    y = n.add(y, n.mergeAxes(n.input("Bias"), 0));
  return n.choice("activation_type", {"", "relu"}).empty() ? y : n.unary(UnaryKind::Relu, y);
}

Value addProduct(Node &n) {
  Value y = n.times(n.matmul(n.input(), n.input("Y")), n.real("Alpha", 1));
  double beta = n.real("Beta", 1);
  Value addend = n.fitting(n.input("Input"), shapeOf(y));
  return beta == 0 ? y : n.add(y, n.times(addend, beta));
}

Value bilinear(Node &n) {
  Value y = einsum(n, "bi,oij,bj->bo", {n.input(), n.input("Weight"), n.input("Y")});
  return n.hasInput("Bias") ? n.add(y, n.input("Bias")) : y;
}

Value cross(Node &n) {
  constexpr int64_t firstOfThree = 9;
  Value x = n.input();
  Shape shape = shapeOf(x);
  Value y = n.fitting(n.inputOfRank("Y", rankOf(x)), shape);
  int64_t axis = n.integer("dim", firstOfThree);
  if (axis == firstOfThree) {
    // Dynamic extents are passed over, so they must not turn out to be 3.
    axis = llvm::find(shape, Extent(3)) - shape.begin();
    if (axis == rankOf(x))
      throw ModelError("no axis of {0} is fixed at 3; 'dim' can name one", toString(shape));
    for (const Extent &before : ArrayRef(shape).take_front(axis))
      n.requireAtMost(1, maxOf(before - 3, Extent(3) - before),
                      "without 'dim', no dynamic axis before the vectors' may be 3");
  }
  axis = resolveAxis(axis, rankOf(x));
  n.requireEqual(shape[axis], 3, "the extent of 'dim' and 3");
  auto part = [&](Value of, int64_t i) { return n.sliceAxis(of, axis, i % 3, 1); };
  Values parts;
  for (int64_t i : {1, 2, 3})
    parts.push_back(n.sub(n.mul(part(x, i), part(y, i + 1)), n.mul(part(x, i + 1), part(y, i))));
  return n.concat(parts, axis);
}

Value chainProduct(Node &n) {
  Values factors = n.inputs("X");
  Value y = factors.front();
  for (Value next : llvm::drop_begin(factors))
    y = matrixProduct(n, y, next);
  return withDeclaredRank(n, y);
}

Value kronecker(Node &n) {
  int64_t rank = std::max(rankOf(n.input()), rankOf(n.input("Y")));
  Value x = n.withRank(n.input(), rank);
  Value y = n.withRank(n.input("Y"), rank);
  Shape shape;
  for (int64_t axis = 0; axis < rank; ++axis) {
    shape.push_back(shapeOf(x)[2 * axis] * shapeOf(y)[2 * axis]);
    x = n.insertAxis(x, (2 * axis) + 1);
    y = n.insertAxis(y, 2 * axis);
  }
  return n.reshape(n.mul(x, y), shape);
}

} // namespace

void addReductions(OperatorTable &table) {
  auto add = [&](StringRef type, StringRef pirName, const Reduction &reduce) {
    table.add(type, [reduce](Node &n) { return reduction(n, reduce, "dim", "keep_dim"); });
    table.spell(pirName, {type, "X dim", "Out", "axis dim keepdim keep_dim dtype out_dtype"});
  };
  add("frobenius_norm", "frobenius_norm", normOfOrder(2));
  add("l1_norm", "l1_norm", normOfOrder(1));
  add("mean", "mean_all", mean);
  add("nansum", "nansum", sumOfNumbers);
  add("reduce_all", "all", ofTruths(Min));
  add("reduce_amax", "amax", plain(Max));
  add("reduce_amin", "amin", plain(Min));
  add("reduce_any", "any", ofTruths(Max));
  add("reduce_max", "max", plain(Max));
  add("reduce_mean", "mean", mean);
  add("reduce_min", "min", plain(Min));
  add("reduce_prod", "prod", plain(Product));
  add("reduce_sum", "sum", sum);
  add("std", "std", [](Node &n, Value x, ArrayRef<int64_t> axes) {
    return n.cast(n.unary(UnaryKind::Sqrt, variance(n, x, axes)), elementOf(x));
  });
  add("var", "var", [](Node &n, Value x, ArrayRef<int64_t> axes) {
    return n.cast(variance(n, x, axes), elementOf(x));
  });
  table.add("clip_by_norm", clipByNorm);
  table["cos_sim"] = cosineSimilarity;
  table.add("cumprod", [](Node &n) { return cumulative(n, BinaryKind::Mul, "dim"); });
  table.add("cumsum", [](Node &n) { return cumulative(n, BinaryKind::Add, "axis"); });
  table.add("dist", [](Node &n) {
    return reduced(n, n.sub(n.floatInput(), n.input("Y")), {}, /*keeps=*/false,
                   normOfOrder(n.real("p", 2)));
  });
  table.add("logsumexp", [](Node &n) { return reduction(n, logSumExp, "axis", "keepdim"); });
  table["norm"] = normalize;
  table.add("p_norm", pNorm);
  table.add("squared_l2_norm", [](Node &n) { return squares(n, n.mergeAxes(n.input(), 0), 0); });
  table.add("trace", trace);

  for (StringRef type : {"clip_by_norm", "cumprod", "logsumexp", "p_norm", "squared_l2_norm"})
    table.spell(type, {type});
  table.spell("cumsum", {"cumsum", "X axis"});
  table.spell("dist", {"dist", "X Y"});
  table.spell("norm", {"norm", "X", "Out Norm"});
  table.spell("trace", {"trace", "Input"});
}

void addProducts(OperatorTable &table) {
  table.add("addmm", addProduct);
  table.add("bilinear_tensor_product", bilinear);
  table.add("bmm", [](Node &n) { return n.matmul(n.inputOfRank("X", 3), n.inputOfRank("Y", 3)); });
  table.add("cross", cross);
  table.add("dot", [](Node &n) {
    return reduced(n, n.mul(n.input(), n.input("Y")), -1, /*keeps=*/false, plain(Sum));
  });
  table.add("einsum", [](Node &n) {
    return withDeclaredRank(n, einsum(n, n.text("equation", ""), n.inputs("Operands")));
  });
  table.add("fc", fullyConnected);
  table.add("kron", kronecker);
  table.add("linear_v2", [](Node &n) {
    return n.add(matrixProduct(n, n.input(), factor(n, "Y", "transpose_weight")), n.input("Bias"));
  });
  table.add("matmul", [](Node &n) {
    if (n.integer("head_number", 1) != 1)
      throw ModelError("attribute 'head_number' is supported only as 1");
    if ((rankOf(n.input()) == 1 && n.flag("transpose_X")) ||
        (rankOf(n.input("Y")) == 1 && n.flag("transpose_Y")))
      throw ModelError("a transposed vector is not supported; reshape it to a matrix");
    return n.times(matmul(n, "transpose_X", "transpose_Y"), n.real("alpha", 1));
  });
  table.add("matmul_v2", [](Node &n) { return matmul(n, "trans_x", "trans_y"); });
  table.add("mul", mul);
  table.add("multi_dot", chainProduct);
  table.add("mv", [](Node &n) { return matrixProduct(n, n.input(), n.inputOfRank("Vec", 1)); });

  table.spell("addmm", {"addmm", "Input X Y", "Out", "alpha Alpha beta Beta"});
  table.spell("baddbmm", {"addmm", "Input X Y", "Out", "alpha Alpha beta Beta"});
  table.spell("bilinear", {"bilinear_tensor_product", "X Y Weight Bias"});
  for (StringRef type : {"bmm", "dot", "kron"})
    table.spell(type, {type, "X Y"});
  table.spell("cross", {"cross", "X Y", "Out", "axis dim"});
  table.spell("einsum", {"einsum", "Operands", "Out InnerCache XShape"});
  table.spell("linear_v2", {"linear_v2", "X Y Bias"});
  table.spell("matmul", {"matmul_v2", "X Y", "Out", "transpose_x trans_x transpose_y trans_y"});
  table.spell("multi_dot", {"multi_dot"});
  table.spell("mv", {"mv", "X Vec"});
}

} // namespace ingot::paddle
