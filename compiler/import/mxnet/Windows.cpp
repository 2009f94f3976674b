// Convolution, dense layers, pooling and resizing.
#include "compiler/import/Layers.h"
#include "compiler/import/PointSampling.h"
#include "compiler/import/Resampling.h"
#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

bool hasChannelsLast(Node &n) {
  return n.choice("layout", {"NCHW", "NCW", "NCDHW", "NHWC", "NWC", "NDHWC"}).ends_with("C");
}

/// The first input, with its channels last.
Value image(Node &n) {
  Value x = n.inputOfRank(0, 3, 5);
  return hasChannelsLast(n) ? x : channelsLast(n, x);
}

Value inOwnLayout(Node &n, Value y) { return hasChannelsLast(n) ? y : channelsFirst(n, y); }

Window windowOver(Node &n, Value x) {
  size_t rank = rankOf(x) - 2;
  if (n.integers("kernel").empty())
    throw ModelError("attribute 'kernel' is missing");
  Integers pads = n.perAxis("pad", rank, 0);
  Shape padding(pads.begin(), pads.end());
  return {n.perAxis("kernel", rank, 1), n.perAxis("stride", rank, 1), n.perAxis("dilate", rank, 1),
          padding, padding};
}

/// The weight, as `[taps..., its channels, its axis 0]`.
Value filterFor(Node &n, const Window &window, size_t number = 1) {
  int64_t rank = std::ssize(window.taps) + 2;
  Value filter = n.inputOfRank(number, rank, rank);
  if (hasChannelsLast(n))
    filter = channelsFirst(n, filter);
  for (auto [axis, taps] : llvm::enumerate(window.taps))
    n.requireEqual(shapeOf(filter)[axis + 2], taps, "the weight's extent and 'kernel'");
  return withTapsFirst(n, filter);
}

/// `width` is the attribute that gives the last extent of `y`.
Value withBias(Node &n, Value y, StringRef width, bool lacksBiasByDefault, size_t number = 2) {
  n.requireEqual(shapeOf(y).back(), n.integer(width), "the weight's outputs and '" + width + "'");
  if (n.flag("no_bias", lacksBiasByDefault))
    return y;
  Value bias = n.mergeAxes(n.input(number), 0);
  n.requireEqual(shapeOf(bias)[0], shapeOf(y).back(), "the bias's length and '" + width + "'");
  return n.add(y, bias);
}

Value convolution(Node &n) {
  Value x = image(n);
  Window window = windowOver(n, x);
  Value y = n.conv(x, filterFor(n, window), window, n.positive("num_group", 1));
  return inOwnLayout(n, withBias(n, y, "num_filter", false));
}

/// The modulated kind has a mask before its weight, and fades out at the image's edge.
Value deformableConvolution(Node &n, bool isModulated) {
  n.choice("layout", {"NCHW"});
  n.ignore({"im2col_step"});
  Value x = n.inputOfRank(0, 4, 4);
  Window window = windowOver(n, x);
  size_t weight = isModulated ? 3 : 2;
  Value y = deformableConv(n, x, n.transpose(filterFor(n, window, weight), {3, 2, 0, 1}),
                           n.input(1), isModulated ? n.input(2) : Value(), window,
                           n.positive("num_group", 1), n.positive("num_deformable_group", 1),
                           isModulated ? Surround::Zeros : Surround::ZerosBeyondCells);
  return channelsFirst(n, withBias(n, channelsLast(n, y), "num_filter", false, weight + 1));
}

Value transposedConvolution(Node &n, Value x, const Window &window, int64_t groups) {
  return n.convTranspose(x, withGroupedOutputs(n, filterFor(n, window), groups), window, groups);
}

Value deconvolution(Node &n) {
  Value x = image(n);
  Window window = windowOver(n, x);
  Integers extra = n.perAxis("adj", window.taps.size(), 0);
  Integers target = n.perAxis("target_shape", window.taps.size(), 0);
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    window.high[axis] += -extra[axis];
    if (*llvm::max_element(target) == 0)
      continue;
    Extent total = (shapeOf(x)[axis + 1] - 1) * stride + window.span(axis) - target[axis];
    n.requireAtMost(0, total, "'target_shape' cannot exceed what the windows cover");
    window.low[axis] = ceilDiv(total, 2);
    window.high[axis] = total - window.low[axis];
  }
  Value y = transposedConvolution(n, x, window, n.positive("num_group", 1));
  return inOwnLayout(n, withBias(n, y, "num_filter", true));
}

Value fullyConnected(Node &n) {
  Value x = n.inputOfRank(0, 1);
  if (n.flag("flatten", true))
    x = n.mergeAxes(x, 1);
  Value y = n.matmul(n.withRank(x, 2), n.transpose(n.inputOfRank(1, 2, 2), {1, 0}));
  y = withBias(n, y, "num_hidden", false);
  return rankOf(x) == 1 ? n.mergeAxes(y, 0) : y;
}

/// The `full` convention rounds the number of windows up, and `same` has one for each stride.
Window withConvention(Node &n, Value x, Window window) {
  StringRef convention = n.choice("pooling_convention", {"valid", "full", "same"});
  if (convention == "same") {
    if (window.low != Shape{0} || n.choice("pool_type", {"max", "avg", "sum", "lp"}) != "max")
      throw ModelError("attribute 'pooling_convention' is 'same', which MXNet has only for the "
                       "maximum along one axis without 'pad'");
    window.high[0] = window.span(0) - 1;
    return window;
  }
  bool roundsUp = convention == "full";
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    Extent travel = shapeOf(x)[axis + 1] + window.low[axis] * 2 - window.span(axis);
    Extent extra = roundsUp ? stride - 1 : 0;
    if (roundsUp && travel.isConstant())
      extra = floorMod(-travel, stride);
    window.high[axis] += extra;
    n.requireAtMost(0, travel + extra, "the window must fit in the padded input");
    // What MXNet gives for a window of padding alone depends on how it was built.
    if (!provablyLess(window.high[axis], window.span(axis)))
      n.requireAtMost(floorDiv(travel + extra, stride) * stride - window.low[axis] + 1,
                      shapeOf(x)[axis + 1], "the last window must start inside the input");
    n.requireAtMost(window.low[axis] + 1, window.span(axis), "'pad' must be less than 'kernel'");
  }
  return window;
}

Value pool(Node &n, Value x, StringRef kind) {
  bool countsPadding = n.flag("count_include_pad", true);
  if (n.flag("global_pool")) {
    n.ignore({"kernel", "stride", "pad", "pooling_convention"});
    ReduceKind total = kind == "avg" ? ReduceKind::Mean : ReduceKind::Sum;
    return n.reduce(kind == "max" ? ReduceKind::Max : total, x, axisRange(1, rankOf(x) - 1));
  }
  Window declared = windowOver(n, x);
  Window window = withConvention(n, x, declared);
  if (kind == "avg")
    return n.cast(averageWindows(n, x, declared, window, countsPadding), elementOf(x));
  return n.pool(kind == "max" ? PoolKind::Max : PoolKind::Sum, x, window);
}

Value pooling(Node &n) {
  Value x = image(n);
  StringRef kind = n.choice("pool_type", {"max", "avg", "sum", "lp"});
  n.ignore({"p_value"});
  if (kind == "lp" && n.choice("p_value", {"2", "1"}) == "2")
    return inOwnLayout(n, n.unary(UnaryKind::Sqrt, pool(n, n.mul(x, x), kind)));
  return inOwnLayout(n, pool(n, x, kind));
}

Value adaptiveAveragePooling(Node &n) {
  Value x = n.inputOfRank(0, 4, 4);
  Integers sizes = n.integers("output_size");
  if (sizes.size() < 2)
    sizes.assign(2, n.positive("output_size", 1));
  else
    sizes = n.perAxis("output_size", 2, 1);
  return channelsFirst(n, poolCells(n, ReduceKind::Mean, channelsLast(n, x), {sizes[0], sizes[1]}));
}

Value upSampling(Node &n) {
  int64_t scale = n.positive("scale");
  n.ignore({"num_args", "num_filter"});
  bool sums = n.choice("multi_input_mode", {"concat", "sum"}) == "sum";
  Shape first = shapeOf(n.inputOfRank(0, 4, 4));
  if (n.choice("sample_type", {"nearest", "bilinear"}) == "bilinear") {
    Shape padding(2, scale / 2);
    Window window{Integers(2, (2 * scale) - (scale % 2)), {scale, scale}, {1, 1}, padding, padding};
    return channelsFirst(n, transposedConvolution(n, image(n), window, n.positive("num_filter")));
  }
  // Every input grows to the size that the first does.
  Values grown;
  for (size_t number : llvm::seq(n.inputs().size())) {
    Value x = n.inputOfRank(number, 4, 4);
    for (int64_t axis : {2, 3}) {
      Extent size = first[axis] * scale;
      x = n.repeatEach(x, axis, number == 0 ? scale : floorDiv(size, shapeOf(x)[axis]));
      n.requireEqual(shapeOf(x)[axis], size, "the extents of the enlarged inputs");
    }
    grown.push_back(sums && !grown.empty() ? n.add(grown.pop_back_val(), x) : x);
  }
  return n.concat(grown, 1);
}

Value bilinearResize(Node &n) {
  Value x = n.inputOfRank(0, 4, 4);
  StringRef mode = n.choice("mode", {"size", "like", "odd_scale", "to_even_down", "to_even_up",
                                     "to_odd_down", "to_odd_up"});
  SmallVector<Scaling> scalings;
  for (auto [axis, name] : {std::pair{2, "height"}, {3, "width"}}) {
    Extent extent = shapeOf(x)[axis];
    Extent size = n.positive(name, 1);
    if (std::string scale = std::string("scale_") + name; n.has(scale) || mode == "odd_scale") {
      Extent odd = mode == "odd_scale" ? floorMod(extent, 2) : 0;
      size = Scaling::byScale(axis, extent - odd, n.real(scale)).size + odd;
    }
    if (mode.starts_with("to_")) {
      Extent change = floorMod(extent + (mode.contains("odd") ? 1 : 0), 2);
      size = mode.ends_with("up") ? extent + change : extent - change;
    }
    if (mode == "like")
      size = shapeOf(n.inputOfRank(1, 4, 4))[axis];
    scalings.push_back(Scaling::bySize(axis, extent, size));
  }
  Alignment alignment = n.flag("align_corners", true) ? Alignment::Corners : Alignment::Edges;
  return resample(n, n.sizes, x, scalings, {.alignment = alignment});
}

} // namespace

void addWindows(OperatorTable &table) {
  table.add("Convolution Convolution_v1", convolution);
  table.add("Deconvolution", deconvolution);
  table.add("_contrib_DeformableConvolution",
            [](Node &n) { return deformableConvolution(n, false); });
  table.add("_contrib_ModulatedDeformableConvolution",
            [](Node &n) { return deformableConvolution(n, true); });
  table.add("FullyConnected", fullyConnected);
  table.add("Pooling", pooling);
  table.add("_contrib_AdaptiveAvgPooling2D", adaptiveAveragePooling);
  table.add("UpSampling", upSampling);
  table.add("_contrib_BilinearResize2D", bilinearResize);
}

} // namespace ingot::mxnet
