// Reductions, the positions of extremes, running totals and softmax.
#include "compiler/import/Formulas.h"
#include "compiler/import/Ordered.h"
#include "compiler/import/Selection.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

using enum ReduceKind;

/// Reduces `x` over the axes, and keeps them with extent 1.
using Reduction = std::function<Value(Node &, Value x, ArrayRef<int64_t> axes)>;

Spelling reduction(int64_t axesInputSince, Reduction reduce) {
  return [axesInputSince, reduce = std::move(reduce)](Node &n) {
    Value x = n.input(0);
    Axes axes = resolveAxes(n.movedIntegers("axes", 1, axesInputSince).value_or(Axes()), rankOf(x));
    if (!n.flag("noop_with_empty_axes") && axes.empty())
      axes = axisRange(0, rankOf(x));
    Value y = n.cast(reduce(n, x, axes), elementOf(x));
    return n.flag("keepdims", true) ? y : n.dropAxes(y, axes);
  };
}

Reduction plain(ReduceKind kind) {
  return [kind](Node &n, Value x, ArrayRef<int64_t> axes) { return n.reduceOver(kind, x, axes); };
}

Value asFloats(Node &n, Value x) {
  return elementOf(x).isFloat() ? n.widen(x) : n.cast(x, n.builder.getF64Type());
}

Value mean(Node &n, Value x, ArrayRef<int64_t> axes) {
  return n.reduceOver(Mean, elementOf(x).isFloat() ? x : asFloats(n, x), axes);
}

Value sumOfMagnitudes(Node &n, Value x, ArrayRef<int64_t> axes) {
  return n.reduceOver(Sum, n.unary(UnaryKind::Abs, x), axes);
}

Value sumOfSquares(Node &n, Value x, ArrayRef<int64_t> axes) {
  x = n.widen(x);
  return n.reduceOver(Sum, n.mul(x, x), axes);
}

Value length(Node &n, Value x, ArrayRef<int64_t> axes) {
  return n.unary(UnaryKind::Sqrt, sumOfSquares(n, asFloats(n, x), axes));
}

Value logSum(Node &n, Value x, ArrayRef<int64_t> axes) {
  return n.unary(UnaryKind::Log, n.reduceOver(Sum, asFloats(n, x), axes));
}

Value logSumOfExps(Node &n, Value x, ArrayRef<int64_t> axes) {
  return logSumExp(n, asFloats(n, x), axes);
}

Value argExtreme(Node &n, ReduceKind kind) {
  int64_t axis = resolveAxis(n.integer("axis", 0), rankOf(n.input(0)));
  Value y = findExtreme(n, kind, n.input(0), axis, n.flag("select_last_index"));
  return n.flag("keepdims", true) ? y : n.dropAxes(y, axis);
}

Value cumulate(Node &n, BinaryKind kind) {
  n.onlyElement(n.input(1));
  int64_t axis = resolveAxis(n.knownIntegers(1, "axis")[0], rankOf(n.input(0)));
  return runningTotal(n, kind, n.input(0), axis, n.flag("exclusive"), n.flag("reverse"));
}

/// `apply` works on the last axis. Before opset 13, all axes from `axis` on form one row.
Value overRows(Node &n, function_ref<Value(Value)> apply) {
  Value x = n.floatInput(0);
  bool flattens = n.opset() < 13;
  int64_t axis = resolveAxis(n.integer("axis", flattens ? 1 : -1), rankOf(x));
  if (flattens)
    return n.reshape(apply(n.mergeAxes(x, axis)), shapeOf(x));
  int64_t last = rankOf(x) - 1;
  return n.moveAxis(apply(n.moveAxis(x, axis, last)), last, axis);
}

Value hardmax(Node &n, Value x) {
  int64_t axis = rankOf(x) - 1;
  Value first = findExtreme(n, Max, x, axis, /*last=*/false);
  return n.cast(n.compare(CompareKind::Eq, n.positions(shapeOf(x), axis), first), elementOf(x));
}

} // namespace

void addReductions(OperatorTable &table) {
  table.add("ReduceL1", 1, reduction(18, sumOfMagnitudes));
  table.add("ReduceL2", 1, reduction(18, length));
  table.add("ReduceLogSum", 1, reduction(18, logSum));
  table.add("ReduceLogSumExp", 1, reduction(18, logSumOfExps));
  table.add("ReduceMax", 1, reduction(18, plain(Max)));
  table.add("ReduceMean", 1, reduction(18, mean));
  table.add("ReduceMin", 1, reduction(18, plain(Min)));
  table.add("ReduceProd", 1, reduction(18, plain(Product)));
  table.add("ReduceSum", 1, reduction(13, plain(Sum)));
  table.add("ReduceSumSquare", 1, reduction(18, sumOfSquares));

  table.add("ArgMax", 1, [](Node &n) { return argExtreme(n, Max); });
  table.add("ArgMin", 1, [](Node &n) { return argExtreme(n, Min); });
  table.add("CumProd", 26, [](Node &n) { return cumulate(n, BinaryKind::Mul); });
  table.add("CumSum", 11, [](Node &n) { return cumulate(n, BinaryKind::Add); });

  table.add("Hardmax", 1,
            [](Node &n) { return overRows(n, [&](Value x) { return hardmax(n, x); }); });
  table.add("LogSoftmax", 1, [](Node &n) {
    return overRows(n, [&](Value x) { return n.softmax(x, /*log=*/true); });
  });
  table.add("Softmax", 1,
            [](Node &n) { return overRows(n, [&](Value x) { return n.softmax(x); }); });
}

} // namespace ingot::onnx
