// Convolution and pooling. ONNX has channels first, and the dialect has them last.
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

Value channelsLast(Node &n, Value x) { return n.moveAxis(x, 1, rankOf(x) - 1); }
Value channelsFirst(Node &n, Value x) { return n.moveAxis(x, rankOf(x) - 1, 1); }

Integers perAxis(StringRef name, Integers values, size_t count, int64_t least) {
  if (values.size() != count)
    throw ModelError("'{0}' has {1} values, but needs {2}", name, values.size(), count);
  for (int64_t value : values)
    if (value < least || value > maxDimension)
      throw ModelError("'{0}' holds {1}, but must be from {2} to {3}", name, value, least,
                       maxDimension);
  return values;
}

StringRef autoPad(Node &n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

/// `x` has its channels last.
Window windowOver(Node &n, Value x, const Integers &taps) {
  size_t rank = rankOf(x) - 2;
  Window window{perAxis("kernel_shape", taps, rank, 1),
                perAxis("strides", n.integers("strides", Integers(rank, 1)), rank, 1),
                perAxis("dilations", n.integers("dilations", Integers(rank, 1)), rank, 1)};
  Integers pads = perAxis("pads", n.integers("pads", Integers(2 * rank, 0)), 2 * rank, 0);
  StringRef mode = autoPad(n);
  if (mode != "NOTSET" && pads != Integers(2 * rank, 0))
    throw ModelError("'pads' cannot be combined with 'auto_pad' {0}", mode);

  for (size_t axis : llvm::seq(rank)) {
    Extent low = pads[axis];
    Extent high = pads[rank + axis];
    if (mode.starts_with("SAME")) {
      Extent extent = shapeOf(x)[axis + 1];
      int64_t stride = window.strides[axis];
      Extent total = maxOf((ceilDiv(extent, stride) - 1) * stride + window.span(axis) - extent, 0);
      low = floorDiv(mode == "SAME_UPPER" ? total : total + 1, 2);
      high = total - low;
    }
    window.low.push_back(low);
    window.high.push_back(high);
  }
  return window;
}

Value conv(Node &n) {
  Value x = channelsLast(n, n.inputOfRank(0, 3));
  int64_t rank = rankOf(x);
  Axes perm = axisRange(2, rank);
  perm.append({1, 0});
  Value filter = n.transpose(n.inputOfRank(1, rank, rank), perm);
  auto filterType = cast<RankedTensorType>(filter.getType());
  if (!filterType.hasStaticShape())
    throw ModelError("the filter needs a fixed shape; --dim can fix a dimension");
  Integers taps(filterType.getShape().drop_back(2));
  if (n.integers("kernel_shape", taps) != taps)
    throw ModelError("'kernel_shape' differs from the filter's shape");

  Value y = n.conv(x, filter, windowOver(n, x, taps), n.integer("group", 1));
  if (n.optionalInput(2)) {
    Value bias = n.inputOfRank(2, 1, 1);
    n.requireEqual(shapeOf(bias)[0], shapeOf(y).back(), "the bias's length and the filter count");
    y = n.add(y, bias);
  }
  return channelsFirst(n, y);
}

/// `ceil_mode` as more padding: enough for one more window, unless that would start beyond the
/// input. With `auto_pad`, ONNX's formulas give the same size in both modes.
Window withCeiling(Node &n, Value x, Window window) {
  if (!n.flag("ceil_mode") || autoPad(n) != "NOTSET")
    return window;
  for (auto [axis, high] : llvm::enumerate(window.high)) {
    int64_t stride = window.strides[axis];
    high = minOf(high + stride - 1, window.span(axis) - 1);
    Extent reach = shapeOf(x)[axis + 1] + window.low[axis] + high - window.span(axis);
    if (reach.isConstant())
      high = maxOf(high - floorMod(reach, stride), 0);
  }
  return window;
}

Value pool(Node &n, PoolKind kind, Value x) {
  return n.pool(kind, x, withCeiling(n, x, windowOver(n, x, n.integers("kernel_shape"))));
}

Value maxPool(Node &n) {
  // This orders only the second output.
  n.ignore({"storage_order"});
  return channelsFirst(n, pool(n, PoolKind::Max, channelsLast(n, n.inputOfRank(0, 3))));
}

Value averagePool(Node &n) {
  Value x = n.widen(channelsLast(n, n.inputOfRank(0, 3)));
  Window declared = windowOver(n, x, n.integers("kernel_shape"));
  Window window = withCeiling(n, x, declared);
  Value sums = n.pool(PoolKind::Sum, x, window);

  // The same window over ones counts what each sum holds.
  Shape counted = shapeOf(x);
  counted.front() = counted.back() = 1;
  if (n.flag("count_include_pad"))
    for (auto [axis, high] : llvm::enumerate(window.high)) {
      Extent included = minOf(declared.high[axis], high);
      counted[axis + 1] += std::exchange(window.low[axis], 0) + included;
      high = high - included;
    }
  Shape none(window.taps.size(), 0);
  double taps = 1;
  for (int64_t count : window.taps)
    taps *= static_cast<double>(count);
  Value share =
      window.low == none && window.high == none
          ? n.like(x, 1 / taps)
          : n.reciprocal(n.pool(PoolKind::Sum, n.broadcast(n.like(x, 1), counted), window));
  return channelsFirst(n, n.cast(n.mul(sums, share), elementOf(n.floatInput(0))));
}

/// The `p`-th root of what `sum` makes of the `p`-th powers.
Value lpNorm(Node &n, Value x, function_ref<Value(Value)> sum) {
  auto p = static_cast<double>(n.integer("p", 2));
  if (p < 1)
    throw ModelError("attribute 'p' must be positive");
  if (p == 2)
    return n.unary(UnaryKind::Sqrt, sum(n.mul(x, x)));
  Value total = sum(n.binary(BinaryKind::Pow, n.unary(UnaryKind::Abs, x), n.like(x, p)));
  return n.binary(BinaryKind::Pow, total, n.like(x, 1 / p));
}

Value globalPool(Node &n, ReduceKind kind, Value x) {
  return n.reduceOver(kind, x, axisRange(2, rankOf(x)));
}

} // namespace

void addWindows(OperatorTable &table) {
  table.add("AveragePool", 1, averagePool);
  table.add("Conv", 1, conv);
  table.add("GlobalAveragePool", 1,
            [](Node &n) { return globalPool(n, ReduceKind::Mean, n.floatInput(0)); });
  table.add("GlobalLpPool", 2, [](Node &n) {
    return lpNorm(n, n.floatInput(0), [&](Value x) { return globalPool(n, ReduceKind::Sum, x); });
  });
  table.add("GlobalMaxPool", 1, [](Node &n) { return globalPool(n, ReduceKind::Max, n.input(0)); });
  table.add("LpPool", 2, [](Node &n) {
    return channelsFirst(n, lpNorm(n, channelsLast(n, n.inputOfRank(0, 3)),
                                   [&](Value x) { return pool(n, PoolKind::Sum, x); }));
  });
  table.add("MaxPool", 1, maxPool);
}

} // namespace ingot::onnx
