// Resizing. Coordinates are computed in float32, as Paddle does, since its rounding
// decides which element is nearest.
#include "compiler/import/KnownValues.h"
#include "compiler/import/Resampling.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Layout.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// What an op asks of one spatial axis.
struct Target {
  int64_t axis;
  Extent size;
  /// A `f64` scalar, or null where the sizes alone decide the coordinates.
  Value scale;
};

/// One for each of `count` axes, or none.
Values scalesOf(Node &n, size_t count) {
  Type f64 = n.builder.getF64Type();
  n.ignore({"scale", "Scale"});
  Values scales;
  if (n.hasInput("SizeTensor"))
    return scales;
  if (n.hasInput("Scale")) {
    Value all = n.mergeAxes(n.floatInput("Scale"), 0);
    for (int64_t i : llvm::seq(shapeOf(all)[0].constant().value_or(0)))
      scales.push_back(n.cast(n.onlyElement(n.sliceAxis(all, 0, i, 1)), f64));
  } else {
    SmallVector<double> given = n.reals("scale");
    if (llvm::all_of(given, [](double scale) { return scale <= 0; }))
      return scales;
    for (double scale : given)
      scales.push_back(n.scalar(scale, f64));
  }
  if (scales.size() == 1)
    scales.resize(count, scales.front());
  if (scales.size() != count)
    throw ModelError("the scale needs a fixed number of values, 1 or {0}", count);
  return scales;
}

/// Paddle 2 multiplies in float32 and Paddle 3 in float64, and both round down.
Extent scaledSize(Node &n, const Extent &extent, Value scale) {
  // With so few bits, neither product is rounded.
  constexpr int64_t parts = 64;
  double known = knownNumber(n, scale).value_or(0) * parts;
  if (known >= 1 && known <= maxDimension && known == std::floor(known))
    return floorDiv(extent * static_cast<int64_t>(known), parts);
  Type real = n.isPir() ? Type(n.builder.getF64Type()) : n.builder.getF32Type();
  Value size = n.mul(n.cast(n.size(extent), real), n.cast(scale, real));
  return n.sizes.bind(n, n.cast(size, n.builder.getI64Type()), 0, Signs::NeverNegative);
}

SmallVector<Target> targetsOf(Node &n, Value x) {
  size_t count = rankOf(x) - 2;
  Values scales = scalesOf(n, count);
  Shape sizes{n.integer("out_d", -1), n.integer("out_h", -1), n.integer("out_w", -1)};
  sizes.erase(sizes.begin(), sizes.end() - count);
  for (auto [axis, scale] : llvm::enumerate(scales))
    sizes[axis] = scaledSize(n, shapeOf(x)[axis + 1], scale);
  sizes = n.runtimeSizeList("SizeTensor", {"SizeTensor", "OutSize"}, Signs::NeverNegative, sizes);
  if (sizes.size() != count)
    throw ModelError("the output size has {0} values, but needs {1}", sizes.size(), count);
  SmallVector<Target> targets;
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    n.requireAtMost(1, size, "the output size must be positive");
    targets.push_back({std::ssize(targets) + 1, size, scales.empty() ? Value() : scales[axis]});
  }
  return targets;
}

/// Whether the nearest elements are just the input's, each repeated. That fails if float32 rounds
/// the step between them down.
bool repeatsElements(Node &n, const Extent &extent, const Target &target) {
  Scaling scaling = Scaling::bySize(target.axis, extent, target.size);
  auto factor = static_cast<double>(scaling.up.constant().value_or(0));
  return scaling.down == 1 && factor > 0 && static_cast<float>(1 / factor) * factor >= 1 &&
         (!target.scale || knownNumber(n, target.scale) == factor);
}

/// How far apart the result's elements lie in the input. Where `growth`, that of all axes together,
/// is 0, Paddle copies its input whatever the scale.
Value stepOf(Node &n, const Extent &extent, const Target &target, const Extent &growth,
             bool alignsCorners) {
  Type f32 = n.builder.getF32Type();
  auto real = [&](const Extent &size) { return n.cast(n.size(size), f32); };
  Value step;
  if (alignsCorners)
    step = n.div(real(extent - 1), real(maxOf(target.size - 1, 1)));
  else if (target.scale)
    step = n.cast(n.reciprocal(target.scale), f32);
  else
    step = n.div(real(extent), real(target.size));
  step = n.mul(step, real(minOf(target.size - 1, 1)));
  return n.select(n.compare(CompareKind::Eq, n.size(growth), n.size(0)), real(1), step);
}

/// The ops of Paddle 1 take only the size from a scale.
Value resize(Node &n, bool stepsByScale) {
  StringRef name =
      n.choice("interp_method", {"bilinear", "nearest", "linear", "trilinear", "bicubic"});
  Value x = n.input();
  if (rankOf(x) < 3 || rankOf(x) > 5)
    throw ModelError("input 'X' is {0}, but needs 3 to 5 axes", toString(shapeOf(x)));
  bool isNearest = name == "nearest";
  if (!isNearest)
    n.floatInput();
  int64_t channels = channelAxis(n, x, "data_layout");
  x = n.moveAxis(x, channels, rankOf(x) - 1);
  bool alignsCorners = n.flag("align_corners", true);
  bool alignsEdges =
      (n.integer("align_mode", 1) == 0 || name == "bicubic") && !alignsCorners && !isNearest;
  Interpolation smooth = name == "bicubic" ? Interpolation::Cubic : Interpolation::Linear;
  Resampling method{.kernel = {isNearest ? Interpolation::Nearest : smooth},
                    .rounding = alignsCorners ? Rounding::HalfUp : Rounding::Down};

  SmallVector<Target> targets = targetsOf(n, x);
  Extent growth = 0;
  for (const Target &target : targets) {
    Extent more = target.size - shapeOf(x)[target.axis];
    growth += maxOf(more, -more);
  }
  SmallVector<Scaling> scalings;
  for (Target &target : targets) {
    Extent extent = shapeOf(x)[target.axis];
    if (!stepsByScale)
      target.scale = {};
    Scaling &scaling = scalings.emplace_back(Scaling::bySize(target.axis, extent, target.size));
    if (growth == 0 || (isNearest && !alignsCorners && repeatsElements(n, extent, target)))
      continue;
    Value step = stepOf(n, extent, target, growth, alignsCorners);
    Value number = n.cast(n.iota(target.size), elementOf(step));
    Value half = n.like(step, 0.5);
    scaling.places =
        alignsEdges ? n.sub(n.mul(step, n.add(number, half)), half) : n.mul(step, number);
    if (isNearest && alignsCorners)
      scaling.places = n.cast(scaling.places, n.builder.getF64Type());
  }
  return n.moveAxis(resample(n, n.sizes, x, scalings, method), rankOf(x) - 1, channels);
}

} // namespace

void addResizing(OperatorTable &table) {
  for (StringRef type : {"bicubic_interp_v2", "bilinear_interp_v2", "linear_interp_v2",
                         "nearest_interp_v2", "trilinear_interp_v2"}) {
    StringRef plain = type.drop_back(3);
    table.add(type, [](Node &n) { return resize(n, true); });
    table.add(plain, [](Node &n) { return resize(n, false); });
    table.spell(plain, {type, "X OutSize SizeTensor Scale", "Out", "data_format data_layout"});
  }
}

} // namespace ingot::paddle
