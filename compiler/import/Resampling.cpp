// Coordinates are exact fractions wherever the scale is one, so rounding never decides a tie.
#include "compiler/import/Resampling.h"

#include "compiler/import/KnownValues.h"

using namespace mlir;

namespace ingot {
namespace {

using enum UnaryKind;

Value real(IdiomBuilder &b, const Extent &x) { return b.cast(b.size(x), b.builder.getF64Type()); }

Value scaleOf(IdiomBuilder &b, const Scaling &s) {
  return s.scale ? s.scale : b.div(real(b, s.up), real(b, s.down));
}

/// Moves `x` to a multiple of 1/2 if the rounding of a float32 scale can explain the difference.
Value snap(IdiomBuilder &b, Value x) {
  Value tidy = b.times(b.unary(Round, b.times(x, 2)), 0.5);
  Value slack = b.times(b.add(b.unary(Abs, x), b.like(x, 0.5)), 0x1p-24);
  return b.select(b.compare(CompareKind::Le, b.unary(Abs, b.sub(x, tidy)), slack), tidy, x);
}

Value floorToIndex(IdiomBuilder &b, Value x) {
  return b.cast(b.unary(Floor, x), b.builder.getI64Type());
}

Extent floorToExtent(IdiomBuilder &b, RuntimeSizes &sizes, Value x) {
  return sizes.bind(b, floorToIndex(b, x), 0, Signs::NeverNegative);
}

void requireTrue(IdiomBuilder &b, RuntimeSizes &sizes, Value condition, const Twine &message) {
  Extent fails = sizes.bind(b, b.unary(Not, condition), 0, Signs::NeverNegative);
  if (fails != 0)
    RequireOp::create(b.builder, b.loc, fails, message.str());
}

/// Output element `i` lies at `(step * i + offset) / divisor` in the input.
struct Coordinates {
  Extent step;
  Extent offset;
  Extent divisor;
};

struct Samples {
  /// The element at or before each coordinate, which may lie outside the input.
  Value whole;
  Value fraction;
};

class AxisResampler {
public:
  AxisResampler(IdiomBuilder &b, RuntimeSizes &sizes, Value x, const Scaling &s,
                const Resampling &method)
      : b(b), sizes(sizes), x(x), s(s), method(method), extent(shapeOf(x)[s.axis]) {}

  Value build() {
    if (isExact() && s.up == s.down)
      return x;
    if (method.kernel.mode == Interpolation::Nearest)
      return isExact() ? nearestExactly() : b.take(x, s.axis, clampToAxis(b, nearest(), extent));
    bool mayShrink = s.scale || !provablyAtMost(s.down, s.up);
    return method.antialiases && mayShrink ? filter() : interpolate();
  }

  Value isOutside() {
    Value place = realCoordinates();
    Value inside = b.clamp(place, real(b, 0), real(b, extent - 1));
    return b.along(b.compare(CompareKind::Ne, place, inside), s.axis, rankOf(x));
  }

private:
  [[nodiscard]] bool isExact() const {
    return !s.scale && !s.places && method.alignment != Alignment::Region;
  }

  [[nodiscard]] Coordinates exactCoordinates() const {
    if (method.alignment == Alignment::Origin)
      return {s.down, 0, s.up};
    if (method.alignment == Alignment::Corners)
      return {extent - 1, 0, maxOf(s.size - 1, 1)};
    Coordinates centred{2 * s.down, s.down - s.up, 2 * s.up};
    if (method.alignment == Alignment::EdgesShifted)
      centred.offset = s.down;
    else if (method.alignment == Alignment::EdgesCentred)
      centred.offset += extent * s.up - s.size * s.down;
    else if (method.alignment == Alignment::EdgesUnlessSingle)
      centred.offset *= oneIfLess(1, s.size);
    return centred;
  }

  Value realCoordinates() {
    return s.places ? s.places : snap(b, realCoordinatesOf(iotaOfReals(s.size)));
  }

  Value realCoordinatesOf(Value i) {
    Value half = b.like(i, 0.5);
    Value several = real(b, oneIfLess(1, s.size));
    Value progress = b.div(i, real(b, maxOf(s.size - 1, 1)));
    if (method.alignment == Alignment::Origin)
      return b.div(i, s.scale);
    if (method.alignment == Alignment::Corners)
      return b.mul(progress, real(b, extent - 1));
    if (method.alignment == Alignment::Region) {
      progress = b.add(progress, b.sub(half, b.mul(half, several)));
      return b.mul(b.add(s.from, b.mul(progress, b.sub(s.to, s.from))), real(b, extent - 1));
    }
    Value shifted = b.div(b.add(i, half), s.scale);
    if (method.alignment == Alignment::EdgesShifted)
      return shifted;
    Value place = b.sub(shifted, half);
    if (method.alignment == Alignment::EdgesCentred)
      return b.add(place, b.mul(half, b.sub(real(b, extent), b.div(real(b, s.size), s.scale))));
    return method.alignment == Alignment::EdgesUnlessSingle ? b.mul(place, several) : place;
  }

  Value iotaOfReals(const Extent &count) { return b.cast(b.iota(count), b.builder.getF64Type()); }

  Samples sample(const Coordinates &c, Type element) {
    Value scaled = b.add(b.mul(b.iota(s.size), b.size(c.step)), b.size(c.offset));
    Value divisor = b.size(c.divisor);
    Value remainder = b.binary(BinaryKind::Mod, scaled, divisor);
    return {b.div(b.sub(scaled, remainder), divisor),
            b.div(b.cast(remainder, element), b.cast(divisor, element))};
  }

  Samples samples() {
    if (isExact())
      return sample(exactCoordinates(), elementOf(x));
    Value place = realCoordinates();
    return {floorToIndex(b, place), b.cast(b.sub(place, b.unary(Floor, place)), elementOf(x))};
  }

  Value nearestExactly() {
    Rounding rounding = method.rounding;
    if (rounding == Rounding::UpIfShrinking)
      rounding = provablyLess(s.up, s.down) ? Rounding::Up : Rounding::Down;
    // Shifted so that the floor is the nearest element.
    Coordinates c = exactCoordinates();
    if (rounding == Rounding::Up)
      c.offset += c.divisor - 1;
    else if (rounding != Rounding::Down)
      c = {2 * c.step, 2 * c.offset + c.divisor - (rounding == Rounding::HalfDown ? 1 : 0),
           2 * c.divisor};
    if (s.down == 1 && c.divisor == c.step * s.up && provablyAtMost(0, c.offset) &&
        provablyLess(c.offset, c.step))
      return b.repeatEach(x, s.axis, s.up);
    return b.take(x, s.axis, clampToAxis(b, sample(c, b.builder.getF32Type()).whole, extent));
  }

  Value nearest() {
    Value place = realCoordinates();
    Value half = b.like(place, 0.5);
    switch (method.rounding) {
    case Rounding::HalfDown:
      return floorToIndex(b, b.unary(Ceil, b.sub(place, half)));
    case Rounding::HalfUp:
      return floorToIndex(b, b.add(place, half));
    case Rounding::Down:
      return floorToIndex(b, place);
    case Rounding::Up:
      return floorToIndex(b, b.unary(Ceil, place));
    case Rounding::UpIfShrinking:
      Value shrinks = b.compare(CompareKind::Lt, scaleOf(b, s), real(b, 1));
      return floorToIndex(b, b.select(shrinks, b.unary(Ceil, place), place));
    }
    llvm_unreachable("every rounding is handled");
  }

  Value unlessExcluded(Value weight, Value wanted, Value index) {
    return method.excludesOutside
               ? b.select(b.compare(CompareKind::Eq, index, wanted), weight, b.like(weight, 0))
               : weight;
  }

  /// An axis that may keep its size is often the batch, where a NaN must not reach a neighbour.
  Value weigh(Value elements, Value weight) {
    Value term = b.mul(elements, weight);
    if ((isExact() || s.places) && provablyDifferent(s.up, s.down))
      return term;
    Value zero = b.like(term, 0);
    return b.select(b.compare(CompareKind::Eq, weight, zero), zero, term);
  }

  Value interpolate() {
    auto [whole, fraction] = samples();
    Value sum;
    Value weights;
    for (int tap : method.kernel.taps()) {
      Value wanted = b.add(whole, b.size(tap));
      Value index = clampToAxis(b, wanted, extent);
      Value weight = unlessExcluded(method.kernel.weightOfTap(b, fraction, tap), wanted, index);
      weight = b.along(weight, s.axis, rankOf(x));
      Value term = weigh(b.take(x, s.axis, index), weight);
      sum = sum ? b.add(sum, term) : term;
      weights = weights ? b.add(weights, weight) : weight;
    }
    return method.excludesOutside ? b.div(sum, weights) : sum;
  }

  /// As `interpolate` with a stretched kernel, whose taps are too many to spell out.
  Value filter() {
    Value shrinkage = b.binary(BinaryKind::Min, scaleOf(b, s), real(b, 1));
    int radius = method.kernel.radius();
    Extent reach = s.scale
                       ? floorToExtent(b, sizes, b.unary(Ceil, b.div(real(b, radius), shrinkage)))
                       : maxOf(ceilDiv(radius * s.down, maxOf(s.up, 1)), radius);
    auto [whole, fraction] = samples();
    Value taps = b.add(b.iota(2 * reach), b.size(1 - reach));
    Value wanted = b.add(b.insertAxis(whole, 1), taps);
    Value index = clampToAxis(b, wanted, extent);
    Value distance = b.unary(Abs, b.sub(b.cast(taps, elementOf(x)), b.insertAxis(fraction, 1)));
    Value weight = method.kernel.weightAt(b, b.mul(distance, b.cast(shrinkage, elementOf(x))));
    weight = unlessExcluded(weight, wanted, index);
    weight = b.div(weight, b.reduce(ReduceKind::Sum, weight, 1));
    weight = b.reshape(weight, replaceAxis(Shape(rankOf(x), 1), s.axis, shapeOf(weight)));
    Value sum = b.reduce(ReduceKind::Sum, weigh(b.take(x, s.axis, index), weight), s.axis + 1);
    return b.dropAxes(sum, s.axis + 1);
  }

  IdiomBuilder &b;
  RuntimeSizes &sizes;
  Value x;
  const Scaling &s;
  const Resampling &method;
  Extent extent;
};

} // namespace

Scaling Scaling::byScale(int64_t axis, const Extent &extent, double scale) {
  if (!(scale >= 0x1p-20 && scale <= 0x1p20))
    throw ShapeError("the scale of axis {0} is {1}, but must be positive and moderate", axis,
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

Scaling Scaling::byScale(IdiomBuilder &b, RuntimeSizes &sizes, int64_t axis, const Extent &extent,
                         Value scale) {
  if (std::optional<double> known = knownNumber(b, scale))
    return byScale(axis, extent, *known);
  scale = b.cast(scale, b.builder.getF64Type());
  requireTrue(b, sizes, b.compare(CompareKind::Gt, scale, real(b, 0)),
              "the scale of axis " + Twine(axis) + " must be positive");
  Extent size = floorToExtent(b, sizes, snap(b, b.mul(real(b, extent), scale)));
  return {.axis = axis, .size = size, .scale = scale};
}

Scaling Scaling::bySize(int64_t axis, const Extent &extent, const Extent &size) {
  if (extent != 0 && floorMod(size, extent) == 0 && floorDiv(size, extent).isConstant())
    return {axis, size, floorDiv(size, extent), 1};
  return {axis, size, size, extent};
}

void Scaling::requireWholeSize(IdiomBuilder &b, RuntimeSizes &sizes, const Extent &extent,
                               const Twine &message) const {
  Value exact = snap(b, b.mul(real(b, extent), scale));
  requireTrue(b, sizes, b.compare(CompareKind::Eq, exact, real(b, size)), message);
}

void keepAspectRatio(IdiomBuilder &b, RuntimeSizes &sizes, ArrayRef<Extent> shape,
                     MutableArrayRef<Scaling> scalings, bool largest) {
  if (scalings.empty())
    return;
  Scaling chosen = scalings.front();
  for (const Scaling &other : scalings.drop_front()) {
    Extent smaller = oneIfLess(other.up * chosen.down, chosen.up * other.down);
    if (chosen.scale || !smaller.isConstant())
      chosen.scale = b.binary(largest ? BinaryKind::Max : BinaryKind::Min, scaleOf(b, chosen),
                              scaleOf(b, other));
    else if ((smaller == 1) != largest)
      chosen = other;
  }
  for (Scaling &scaling : scalings) {
    const Extent &extent = shape[scaling.axis];
    chosen.axis = scaling.axis;
    if (chosen.scale) {
      Value size = snap(b, b.mul(real(b, extent), chosen.scale));
      chosen.size = floorToExtent(b, sizes, b.add(size, b.like(size, 0.5)));
    } else {
      chosen.size = floorDiv(2 * extent * chosen.up + chosen.down, 2 * chosen.down);
    }
    scaling = chosen;
  }
}

Value resample(IdiomBuilder &b, RuntimeSizes &sizes, Value x, ArrayRef<Scaling> scalings,
               const Resampling &method) {
  Type element = elementOf(x);
  if (method.kernel.mode != Interpolation::Nearest)
    x = b.widen(x);
  Value outside;
  for (const Scaling &scaling : scalings) {
    AxisResampler axis(b, sizes, x, scaling, method);
    x = axis.build();
    if (method.alignment == Alignment::Region)
      outside = outside ? b.binary(BinaryKind::Or, outside, axis.isOutside()) : axis.isOutside();
  }
  if (outside)
    x = b.select(outside, b.cast(b.scalar(method.fill, b.builder.getF64Type()), elementOf(x)), x);
  return b.cast(x, element);
}

} // namespace ingot
