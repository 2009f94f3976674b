// Convolution and pooling. ONNX has channels first, and the dialect has them last.
#include "compiler/import/Attributes.h"
#include "compiler/import/Layers.h"
#include "compiler/import/Patches.h"
#include "compiler/import/onnx/Operands.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

StringRef autoPad(Node &n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

/// The window with the padding that `pads` gives.
Window declaredWindow(Node &n, size_t rank, const Integers &taps) {
  Integers pads = listAttribute(n, "pads", 2 * rank, 0);
  if (autoPad(n) != "NOTSET" && pads != Integers(2 * rank, 0))
    throw ModelError("'pads' cannot be combined with 'auto_pad' {0}", autoPad(n));
  return {eachAtLeast(1, "kernel_shape", taps, rank), listAttribute(n, "strides", rank, 1),
          listAttribute(n, "dilations", rank, 1), Shape(pads.begin(), pads.begin() + rank),
          Shape(pads.begin() + rank, pads.end())};
}

/// Shares `total` between the two ends of an axis. A negative total is all at the high end.
void splitPadding(Node &n, Window &window, size_t axis, const Extent &total) {
  window.low[axis] = floorDiv(maxOf(total, 0) + (autoPad(n) == "SAME_UPPER" ? 0 : 1), 2);
  window.high[axis] = total - window.low[axis];
}

/// `x` has its channels last.
Window windowOver(Node &n, Value x, const Integers &taps) {
  Window window = declaredWindow(n, rankOf(x) - 2, taps);
  if (autoPad(n).starts_with("SAME"))
    padSame(window, ArrayRef(shapeOf(x)).drop_front(), autoPad(n) == "SAME_LOWER");
  return window;
}

/// The window of a transposed convolution, whose padding crops the result.
Window windowFrom(Node &n, Value x, const Integers &taps) {
  size_t rank = taps.size();
  Window window = declaredWindow(n, rank, taps);
  Integers extra = listAttribute(n, "output_padding", rank, 0);
  Integers sizes = n.integers("output_shape", Integers());
  // Some exporters count the batch and the channels in.
  if (sizes.size() == rank + 2)
    sizes.erase(sizes.begin(), sizes.begin() + 2);
  if (!sizes.empty())
    eachAtLeast(0, "output_shape", sizes, rank);

  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    Extent extent = shapeOf(x)[axis + 1];
    Extent whole = (extent - 1) * stride + window.span(axis) + extra[axis];
    if (!sizes.empty())
      splitPadding(n, window, axis, whole - sizes[axis]);
    else if (autoPad(n).starts_with("SAME"))
      splitPadding(n, window, axis, whole - extent * stride);
    window.high[axis] += -extra[axis];
  }
  return window;
}

/// The filter of a convolution over `x`, as `[taps..., its axis 1, its axis 0]`, and its taps.
std::pair<Value, Integers> filterFor(Node &n, Value x) {
  int64_t rank = rankOf(x);
  Value filter = withTapsFirst(n, n.inputOfRank(1, rank, rank));
  auto filterType = cast<RankedTensorType>(filter.getType());
  if (!filterType.hasStaticShape())
    throw ModelError("the filter needs a fixed shape; --dim can fix a dimension");
  Integers taps(filterType.getShape().drop_back(2));
  if (n.integers("kernel_shape", taps) != taps)
    throw ModelError("'kernel_shape' differs from the filter's shape");
  return {filter, taps};
}

Value withBias(Node &n, Value y) {
  if (!n.optionalInput(2))
    return y;
  Value bias = n.inputOfRank(2, 1, 1);
  n.requireEqual(shapeOf(bias)[0], shapeOf(y).back(), "the bias's length and the filter count");
  return n.add(y, bias);
}

Value conv(Node &n) {
  Value x = channelsLast(n, n.inputOfRank(0, 3));
  auto [filter, taps] = filterFor(n, x);
  Value y = n.conv(x, filter, windowOver(n, x, taps), n.integer("group", 1));
  return channelsFirst(n, withBias(n, y));
}

Value convTranspose(Node &n) {
  Value x = channelsLast(n, n.inputOfRank(0, 3));
  auto [filter, taps] = filterFor(n, x);
  int64_t groups = n.integer("group", 1);
  filter = withGroupedOutputs(n, filter, groups);
  return channelsFirst(n, withBias(n, n.convTranspose(x, filter, windowFrom(n, x, taps), groups)));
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

Window poolingWindow(Node &n, Value x) {
  return withCeiling(n, x, windowOver(n, x, n.integers("kernel_shape")));
}

Value toColumnMajor(Node &n, Value offsets, ArrayRef<Extent> shape) {
  Value reordered = n.size(0);
  for (const Extent &extent : llvm::reverse(shape)) {
    Value size = n.size(extent);
    reordered = n.add(n.mul(reordered, size), n.binary(BinaryKind::Rem, offsets, size));
    offsets = n.div(offsets, size);
  }
  return reordered;
}

/// MaxPool's `Indices` count through the whole input, and `storage_order` orders only each plane.
Value indicesOfMaxima(Node &n, Value x, Value maxima, const Window &window) {
  Shape shape = shapeOf(x);
  ArrayRef<Extent> plane = ArrayRef(shape).drop_front().drop_back();
  Value offsets = offsetsOfMaxima(n, x, maxima, window);
  Value planeNumber =
      n.add(n.mul(n.positions(shape, 0), n.size(shape.back())), n.iota(shape.back()));
  Value indices = n.add(n.flag("storage_order") ? toColumnMajor(n, offsets, plane) : offsets,
                        n.mul(planeNumber, n.size(product(plane))));
  return n.select(n.compare(CompareKind::Lt, offsets, n.size(0)), offsets, indices);
}

Value maxPool(Node &n) {
  Value x = channelsLast(n, n.inputOfRank(0, 3));
  Window window = poolingWindow(n, x);
  Value maxima = n.pool(PoolKind::Max, x, window);
  if (n.needs(1))
    n.setOutput(1, channelsFirst(n, indicesOfMaxima(n, x, maxima, window)));
  else
    n.ignore({"storage_order"});
  return channelsFirst(n, maxima);
}

/// The indices count through the shape that the window implies. `output_shape` only pads that.
Value maxUnpool(Node &n) {
  Value x = n.inputOfRank(0, 3);
  Value indices = n.inputOfRank(1, rankOf(x), rankOf(x));
  Shape shape = shapeOf(x);
  for (auto [given, needed] : llvm::zip(shapeOf(indices), shape))
    n.requireEqual(given, needed, "the extents of the indices and of the values");
  Conditions conditions;
  Window window = declaredWindow(n, shape.size() - 2, n.integers("kernel_shape"));
  llvm::copy(window.coverage(shapeOf(channelsLast(n, x)), conditions), shape.begin() + 2);
  n.require(conditions);
  Value y = placeAtOffsets(n, x, indices, shape);
  if (!n.optionalInput(2))
    return y;

  Shape high = n.knownExtents(2, "output_shape");
  if (high.size() != shape.size())
    throw ModelError("'output_shape' has {0} values, but needs {1}", high.size(), shape.size());
  for (auto [amount, extent] : llvm::zip(high, shape)) {
    n.requireAtMost(extent, amount, "'output_shape' must hold what the windows cover");
    amount = amount - extent;
  }
  return n.pad(y, Shape(shape.size(), 0), high);
}

Value columnsToImage(Node &n) {
  Shape image = n.knownExtents(1, "image_shape");
  Shape taps = n.knownExtents(2, "block_shape");
  if (image.empty() || image.size() != taps.size())
    throw ModelError("'image_shape' has {0} values and 'block_shape' has {1}, but both need one "
                     "for each spatial axis",
                     image.size(), taps.size());
  // The block's extents need not be fixed, so they cannot be a window's.
  Window steps = declaredWindow(n, image.size(), Integers(image.size(), 1));
  return sumPatches(n, n.inputOfRank(0, 3, 3),
                    {image, taps, steps.strides, steps.dilations, steps.low, steps.high});
}

Value averagePool(Node &n) {
  Value x = channelsLast(n, n.inputOfRank(0, 3));
  Window declared = windowOver(n, x, n.integers("kernel_shape"));
  Window window = withCeiling(n, x, declared);
  Value y = averageWindows(n, x, declared, window, n.flag("count_include_pad"));
  return channelsFirst(n, n.cast(y, elementOf(n.floatInput(0))));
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
  table.add("Col2Im", 18, columnsToImage);
  table.add("Conv", 1, conv);
  table.add("ConvTranspose", 1, convTranspose);
  table.add("GlobalAveragePool", 1,
            [](Node &n) { return globalPool(n, ReduceKind::Mean, n.floatInput(0)); });
  table.add("GlobalLpPool", 2, [](Node &n) {
    return lpNorm(n, n.floatInput(0), [&](Value x) { return globalPool(n, ReduceKind::Sum, x); });
  });
  table.add("GlobalMaxPool", 1, [](Node &n) { return globalPool(n, ReduceKind::Max, n.input(0)); });
  table.add("LpPool", 2, [](Node &n) {
    return channelsFirst(n, lpNorm(n, channelsLast(n, n.inputOfRank(0, 3)), [&](Value x) {
                           return n.pool(PoolKind::Sum, x, poolingWindow(n, x));
                         }));
  });
  table.add("MaxPool", 1, maxPool);
  table.add("MaxUnpool", 9, maxUnpool);
}

} // namespace ingot::onnx
