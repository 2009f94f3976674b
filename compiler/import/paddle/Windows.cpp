// Convolution and pooling. The functions take images with their channels last.
#include "compiler/import/Attributes.h"
#include "compiler/import/Layers.h"
#include "compiler/import/Patches.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Layout.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

using Layer = Value (*)(Node &, Value);

Value onImages(Node &n, StringRef slot, int64_t rank, Layer build) {
  Value x = n.floatInputOfRank(slot, rank);
  int64_t channels = channelAxis(n, x, "data_format");
  return n.moveAxis(build(n, n.moveAxis(x, channels, rank - 1)), rank - 1, channels);
}

/// A positive number for each spatial axis of `x`.
Integers perAxis(Node &n, Value x, StringRef name) {
  return eachAtLeast(1, name, n.integers(name, {}, Shape(rankOf(x) - 2, 1)), rankOf(x) - 2);
}

Window windowOver(Node &n, Value x, const Integers &taps, const Integers &dilations) {
  size_t rank = taps.size();
  Integers pads = n.integers("paddings", {}, Shape(rank, 0));
  size_t sides = pads.size() == rank ? 1 : 2;
  eachAtLeast(0, "paddings", pads, sides * rank);
  Window window{taps, perAxis(n, x, "strides"), dilations, Shape(rank, 0), Shape(rank, 0)};
  StringRef algorithm = n.choice("padding_algorithm", {"EXPLICIT", "SAME", "VALID"});
  if (algorithm == "EXPLICIT")
    for (size_t axis : llvm::seq(rank)) {
      window.low[axis] = pads[sides * axis];
      window.high[axis] = pads[(sides * axis) + sides - 1];
    }
  if (algorithm == "SAME") {
    window.dilations.assign(rank, 1);
    padSame(window, ArrayRef(shapeOf(x)).slice(1, rank));
  }
  return window;
}

Window filterWindow(Node &n, Value x) {
  auto filter = cast<RankedTensorType>(n.inputOfRank("Filter", rankOf(x)).getType());
  if (!filter.hasStaticShape())
    throw ModelError("the filter needs a fixed shape; --dim can fix a dimension");
  return windowOver(n, x, Integers(filter.getShape().drop_front(2)), perAxis(n, x, "dilations"));
}

Value conv(Node &n, Value x) {
  Window window = filterWindow(n, x);
  return n.conv(x, withTapsFirst(n, n.input("Filter")), window, n.integer("groups", 1));
}

Value convTranspose(Node &n, Value x) {
  Window window = filterWindow(n, x);
  Shape extra = n.sizeList("output_padding", {}, Shape());
  Shape sizes = n.runtimeSizeList("output_size", {}, Signs::NeverNegative, Shape());
  if (!sizes.empty()) {
    Conditions conditions;
    Shape least = window.coverage(shapeOf(x), conditions);
    extra = sizes;
    for (auto [amount, extent] : llvm::zip(extra, least))
      amount += -extent;
  }
  if (!extra.empty() && extra.size() != window.taps.size())
    throw ModelError("'output_padding' and 'output_size' need {0} values or none",
                     window.taps.size());
  for (auto [high, amount] : llvm::zip(window.high, extra)) {
    n.requireAtMost(0, amount, "the output cannot be smaller than what the windows cover");
    high += -amount;
  }
  int64_t groups = n.integer("groups", 1);
  return n.convTranspose(x, withGroupedOutputs(n, withTapsFirst(n, n.input("Filter")), groups),
                         window, groups);
}

Window poolingWindow(Node &n, Value x) {
  Window window = windowOver(n, x, perAxis(n, x, "ksize"), Integers(rankOf(x) - 2, 1));
  bool roundsUp = n.flag("ceil_mode");
  for (auto [axis, taps, stride, high] :
       llvm::enumerate(window.taps, window.strides, window.high)) {
    Extent end = shapeOf(x)[axis + 1] + window.low[axis];
    if (roundsUp)
      high += stride - 1;
    // Paddle's division rounds toward zero, so an input a little too short still has one window.
    high = maxOf(high, minOf(taps - end, high + stride - 1));
    if (!provablyLess(window.low[axis], taps) || !provablyLess(high, taps)) {
      StringRef what = "a window that holds only padding is not supported";
      n.requireAtMost(window.low[axis], taps - 1, what);
      n.requireAtMost(floorDiv(end + high - taps, stride) * stride, end - 1, what);
    }
  }
  return window;
}

/// The result's spatial extents if the pooling is adaptive or global, and otherwise nothing.
Shape cellsOf(Node &n, Value x) {
  bool isAdaptive = n.flag("adaptive");
  bool isGlobal = n.flag("global_pooling");
  if (!isAdaptive && !isGlobal)
    return {};
  n.ignore({"ksize", "strides", "paddings", "padding_algorithm", "ceil_mode"});
  Shape cells =
      isGlobal ? Shape(rankOf(x) - 2, 1) : n.runtimeSizeList("ksize", {}, Signs::NeverNegative);
  if (std::ssize(cells) != rankOf(x) - 2)
    throw ModelError("'ksize' is {0}, but needs {1} values", toString(cells), rankOf(x) - 2);
  return cells;
}

Value pool(Node &n, Value x) {
  bool averages = n.choice("pooling_type", {"max", "avg"}) == "avg";
  bool excludesPadding = n.flag("exclusive", true);
  // Paddle's kernel gives such a result the adaptive shape, but fills it from ordinary windows.
  if (n.flag("adaptive") && !averages && !n.flag("global_pooling"))
    throw ModelError("'adaptive' is supported only for averages; maxima need the op 'with_index'");
  if (Shape cells = cellsOf(n, x); !cells.empty())
    return poolCells(n, averages ? ReduceKind::Mean : ReduceKind::Max, x, cells);
  Window window = poolingWindow(n, x);
  if (!averages)
    return n.pool(PoolKind::Max, x, window);
  // Paddle counts as much padding after the input as there is before it.
  Window counted = window;
  counted.high = window.low;
  return n.cast(averageWindows(n, x, counted, window, !excludesPadding), elementOf(x));
}

/// As `offsetsOfMaxima`, for cells.
Value offsetsInCells(Node &n, Value x, Value maxima, const Shape &cells) {
  Shape image = shapeOf(x);
  image.front() = image.back() = 1;
  Value offsets = elementsOfCells(n, n.reshape(n.iota(product(image)), image), cells);
  Axes taps;
  Value spread = maxima;
  for (int64_t axis = 2; axis < rankOf(offsets); axis += 2) {
    taps.push_back(axis);
    spread = n.insertAxis(spread, axis);
  }
  Value isMaximum = n.compare(CompareKind::Eq, elementsOfCells(n, x, cells), spread);
  Value candidates = n.select(isMaximum, offsets, n.size(product(image)));
  return n.dropAxes(n.reduce(ReduceKind::Min, candidates, taps), taps);
}

Value poolWithIndex(Node &n, Value x) {
  Shape cells = cellsOf(n, x);
  Window window = cells.empty() ? poolingWindow(n, x) : Window();
  Value y =
      cells.empty() ? n.pool(PoolKind::Max, x, window) : poolCells(n, ReduceKind::Max, x, cells);
  if (n.isRead("Mask")) {
    Value mask = cells.empty() ? offsetsOfMaxima(n, x, y, window) : offsetsInCells(n, x, y, cells);
    n.setOutput("Mask", channelsFirst(n, n.cast(mask, n.builder.getI32Type())));
  }
  return y;
}

} // namespace

void addWindows(OperatorTable &table) {
  auto addConv = [&](StringRef type, int64_t rank, Layer build, StringRef inputs) {
    table.add(type, [=](Node &n) { return onImages(n, "Input", rank, build); }, "Output");
    table.spell(type, {type, inputs, "Output"});
  };
  addConv("conv2d", 4, conv, "Input Filter");
  addConv("conv2d_transpose", 4, convTranspose, "Input Filter output_size");
  addConv("conv3d", 5, conv, "Input Filter");
  addConv("conv3d_transpose", 5, convTranspose, "Input Filter");
  addConv("depthwise_conv2d", 4, conv, "Input Filter");
  addConv("depthwise_conv2d_transpose", 4, convTranspose, "Input Filter output_size");

  auto addPool = [&](StringRef type, int64_t rank, Layer build) {
    table.add(type, [=](Node &n) { return onImages(n, "X", rank, build); });
    table.spell(type, {type, "X ksize", "Out Mask", "kernel_size ksize"});
  };
  addPool("max_pool2d_with_index", 4, poolWithIndex);
  addPool("max_pool3d_with_index", 5, poolWithIndex);
  addPool("pool2d", 4, pool);
  addPool("pool3d", 5, pool);
}

} // namespace ingot::paddle
