// Reductions, norms and running totals.
#include "compiler/import/Formulas.h"
#include "compiler/import/Ordered.h"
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
  return n.withDeclaredRank(keeps ? y : n.dropAxes(y, axes));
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

} // namespace ingot::paddle
