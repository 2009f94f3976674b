// Resize and Upsample, one axis at a time. Coordinates are exact fractions, so rounding never
// decides a tie.
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// How one axis changes: to `size` elements, by the scale `up / down`.
struct Scaling {
  int64_t axis;
  Extent size;
  Extent up;
  Extent down;
};

/// Output element `i` lies at `(step * i + offset) / divisor` in the input.
struct Coordinates {
  Extent step;
  Extent offset;
  Extent divisor;
};

struct Method {
  StringRef mode;
  StringRef transformation = "asymmetric";
  /// Empty before opset 11, which rounds down when enlarging and up when shrinking.
  StringRef rounding;
  double cubicCoefficient = 0;
  bool excludesOutside = false;
};

/// Takes `scale` for a simple fraction that rounds to it, so that 0.7 of 10 elements is 7.
Scaling byScale(int64_t axis, const Extent &extent, double scale) {
  if (!(scale >= 0x1p-20 && scale <= 0x1p20))
    throw ModelError("the scale of axis {0} is {1}, but must be positive and moderate", axis,
                     scale);
  std::pair<int64_t, int64_t> earlier{0, 1};
  std::pair<int64_t, int64_t> fraction{1, 0};
  for (double rest = scale;; rest = 1 / (rest - std::floor(rest))) {
    auto whole = static_cast<int64_t>(rest);
    earlier = std::exchange(fraction, {(whole * fraction.first) + earlier.first,
                                       (whole * fraction.second) + earlier.second});
    auto [up, down] = fraction;
    if (static_cast<float>(static_cast<double>(up) / static_cast<double>(down)) ==
        static_cast<float>(scale))
      return {axis, floorDiv(extent * up, down), up, down};
  }
}

Scaling bySize(int64_t axis, const Extent &extent, const Extent &size) {
  if (extent != 0 && floorMod(size, extent) == 0 && floorDiv(size, extent).isConstant())
    return {axis, size, floorDiv(size, extent), 1};
  return {axis, size, size, extent};
}

Coordinates coordinatesOf(const Scaling &s, const Extent &extent, StringRef transformation) {
  if (transformation == "asymmetric")
    return {s.down, 0, s.up};
  if (transformation == "align_corners")
    return {extent - 1, 0, maxOf(s.size - 1, 1)};
  Coordinates centred{2 * s.down, s.down - s.up, 2 * s.up};
  if (transformation == "tf_half_pixel_for_nn")
    centred.offset = s.down;
  else if (transformation == "half_pixel_symmetric")
    centred.offset += extent * s.up - s.size * s.down;
  else if (transformation == "pytorch_half_pixel")
    centred.offset *= oneIfLess(1, s.size);
  return centred;
}

/// The coordinates whose floor is the nearest element.
Coordinates rounded(const Coordinates &c, StringRef rounding) {
  if (rounding == "floor")
    return c;
  if (rounding == "ceil")
    return {c.step, c.offset + c.divisor - 1, c.divisor};
  return {2 * c.step, 2 * c.offset + c.divisor - (rounding == "round_prefer_floor" ? 1 : 0),
          2 * c.divisor};
}

struct Samples {
  /// The element at or before each coordinate, which may lie outside the input.
  Value whole;
  /// The rest, times the divisor.
  Value remainder;
};

Samples sample(Node &n, const Coordinates &c, const Extent &count) {
  Value scaled = n.add(n.mul(n.iota(count), n.size(c.step)), n.size(c.offset));
  Value remainder = n.binary(BinaryKind::Mod, scaled, n.size(c.divisor));
  return {n.div(n.sub(scaled, remainder), n.size(c.divisor)), remainder};
}

Value clampToAxis(Node &n, Value index, const Extent &extent) {
  return n.clamp(index, n.size(0), n.size(extent - 1));
}

Value nearest(Node &n, Value x, const Scaling &s, const Method &method) {
  Extent extent = shapeOf(x)[s.axis];
  StringRef rounding = method.rounding;
  if (rounding.empty())
    rounding = provablyLess(s.up, s.down) ? "ceil" : "floor";
  Coordinates c = rounded(coordinatesOf(s, extent, method.transformation), rounding);
  if (s.down == 1 && c.divisor == c.step * s.up && provablyAtMost(0, c.offset) &&
      provablyLess(c.offset, c.step))
    return n.repeatEach(x, s.axis, s.up);
  return n.take(x, s.axis, clampToAxis(n, sample(n, c, s.size).whole, extent));
}

/// Keys' cubic kernel at `distance`, which is below 1 for the inner taps and from 1 to 2 otherwise.
Value cubicWeight(Node &n, Value distance, bool inner, double a) {
  std::array coefficients =
      inner ? std::array{a + 2, -(a + 3), 0.0, 1.0} : std::array{a, -5 * a, 8 * a, -4 * a};
  Value weight = n.like(distance, coefficients[0]);
  for (double coefficient : llvm::drop_begin(coefficients))
    weight = n.add(n.mul(weight, distance), n.like(distance, coefficient));
  return weight;
}

Value interpolate(Node &n, Value x, const Scaling &s, const Method &method) {
  Extent extent = shapeOf(x)[s.axis];
  Coordinates c = coordinatesOf(s, extent, method.transformation);
  auto [whole, remainder] = sample(n, c, s.size);
  Value fraction = n.div(n.cast(remainder, elementOf(x)), n.cast(n.size(c.divisor), elementOf(x)));

  bool cubic = method.mode == "cubic";
  Value sum;
  Value weights;
  for (int tap : cubic ? llvm::seq(-1, 3) : llvm::seq(0, 2)) {
    Value distance = n.unary(UnaryKind::Abs, n.sub(fraction, n.like(x, tap)));
    Value weight = cubic ? cubicWeight(n, distance, tap == 0 || tap == 1, method.cubicCoefficient)
                         : n.sub(n.like(x, 1), distance);
    Value wanted = n.add(whole, n.size(tap));
    Value index = clampToAxis(n, wanted, extent);
    if (method.excludesOutside)
      weight = n.select(n.compare(CompareKind::Eq, index, wanted), weight, n.like(x, 0));
    weight = n.along(weight, s.axis, rankOf(x));
    Value term = n.mul(n.take(x, s.axis, index), weight);
    sum = sum ? n.add(sum, term) : term;
    weights = weights ? n.add(weights, weight) : weight;
  }
  return method.excludesOutside ? n.div(sum, weights) : sum;
}

Value resample(Node &n, ArrayRef<Scaling> scalings, const Method &method) {
  bool picks = method.mode == "nearest";
  Value x = picks ? n.input(0) : n.widen(n.floatInput(0));
  for (const Scaling &scaling : scalings)
    if (scaling.up != scaling.down)
      x = picks ? nearest(n, x, scaling, method) : interpolate(n, x, scaling, method);
  return n.cast(x, elementOf(n.input(0)));
}

template <typename Values, typename Make>
SmallVector<Scaling> scalings(Node &n, StringRef name, const Values &values, Make make) {
  Shape shape = shapeOf(n.input(0));
  Axes axes = resolveAxes(n.integers("axes", axisRange(0, std::ssize(shape))), std::ssize(shape));
  if (values.size() != axes.size())
    throw ModelError("'{0}' has {1} values for {2} axes", name, values.size(), axes.size());
  SmallVector<Scaling> result;
  for (auto [axis, value] : llvm::zip(axes, values))
    result.push_back(make(axis, shape[axis], value));
  return result;
}

/// Gives every axis the smallest or the largest of the scales, and rounds the sizes.
void keepAspectRatio(Node &n, MutableArrayRef<Scaling> all, bool largest) {
  Scaling chosen = all.front();
  for (const Scaling &other : all) {
    Extent smaller = oneIfLess(other.up * chosen.down, chosen.up * other.down);
    if (!smaller.isConstant())
      throw ModelError("'keep_aspect_ratio_policy' needs fixed extents; --dim can fix them");
    if ((smaller == 1) != largest)
      chosen = other;
  }
  for (Scaling &scaling : all) {
    Extent extent = shapeOf(n.input(0))[scaling.axis];
    scaling = {scaling.axis, floorDiv(2 * extent * chosen.up + chosen.down, 2 * chosen.down),
               chosen.up, chosen.down};
  }
}

Value upsample(Node &n) {
  SmallVector<double> scales = n.opset() < 9 ? n.reals("scales") : n.knownFloats(1, "scales");
  return resample(n, scalings(n, "scales", scales, byScale),
                  {.mode = n.choice("mode", {"nearest", "linear"})});
}

Value resize(Node &n) {
  Method method{
      n.choice("mode", {"nearest", "linear", "cubic"}),
      n.choice("coordinate_transformation_mode",
               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                "asymmetric", "tf_half_pixel_for_nn"}),
      n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      n.real("cubic_coeff_a", -0.75F), n.flag("exclude_outside")};
  if (n.flag("antialias") && method.mode != "nearest")
    throw ModelError("attribute 'antialias' is 1, but only 0 is supported");
  // The region and what lies outside it concern only tf_crop_and_resize.
  n.optionalInput(1);
  n.ignore({"extrapolation_value"});

  StringRef policy = n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  auto given = [&](size_t i) { return n.optionalInput(i) && product(shapeOf(n.input(i))) != 0; };
  if (given(2) == given(3))
    throw ModelError("exactly one of 'scales' and 'sizes' must be given");
  if (given(2))
    return resample(n, scalings(n, "scales", n.knownFloats(2, "scales"), byScale), method);
  SmallVector<Scaling> sized = scalings(n, "sizes", n.knownExtents(3, "sizes"), bySize);
  if (policy != "stretch")
    keepAspectRatio(n, sized, policy == "not_smaller");
  return resample(n, sized, method);
}

} // namespace

void addResize(OperatorTable &table) {
  table.add("Resize", 10, upsample);
  table.add("Resize", 11, resize);
  table.add("Upsample", 7, upsample);
}

} // namespace ingot::onnx
