#include "compiler/import/Formulas.h"

#include "compiler/import/KnownValues.h"

#include <numbers>

using namespace mlir;

namespace ingot {
namespace {

using enum UnaryKind;
using enum BinaryKind;
using enum CompareKind;

Value bySquaring(IdiomBuilder &b, Value base, int64_t exponent) {
  if (exponent == 1)
    return base;
  Value half = bySquaring(b, base, exponent / 2);
  Value square = b.mul(half, half);
  return exponent % 2 == 0 ? square : b.mul(square, base);
}

/// A scalar as an extent, if it is a size or a whole number, even one held in a float.
std::optional<Extent> wholeNumber(IdiomBuilder &b, Value input) {
  Value value = b.onlyElement(input);
  if (auto cast = input.getDefiningOp<CastOp>();
      cast && elementOf(value).isFloat() && cast.getInput().getDefiningOp<ExtentsOp>())
    value = cast.getInput();
  std::optional<SmallTensor> known = knownValue(b, value);
  if (!known)
    return std::nullopt;
  const Scalar &number = known->elements[0];
  if (elementOf(value).isInteger())
    return number.integer;
  if (number.real != std::floor(number.real) || std::abs(number.real) > maxDimension)
    return std::nullopt;
  return Extent(static_cast<int64_t>(number.real));
}

/// A step of 0 fails the call.
Extent bindRangeLength(IdiomBuilder &b, RuntimeSizes &sizes, ValueRange bounds) {
  Type wide =
      elementOf(bounds[0]).isFloat() ? Type(b.builder.getF64Type()) : b.builder.getI64Type();
  auto operand = [&](size_t number) { return b.cast(b.onlyElement(bounds[number]), wide); };
  Value distance = b.sub(operand(1), operand(0));
  Value step = operand(2);
  Value length =
      wide.isFloat()
          ? b.cast(b.unary(UnaryKind::Ceil, b.div(distance, step)), b.builder.getI64Type())
          : b.div(b.add(distance, b.sub(step, b.unary(UnaryKind::Sign, step))), step);
  Value stands = b.compare(CompareKind::Eq, step, b.like(step, 0));
  return sizes.bind(b, b.select(stands, b.size(-1), b.binary(BinaryKind::Max, length, b.size(0))),
                    0, Signs::NeverNegative);
}

Extent rangeLength(IdiomBuilder &b, RuntimeSizes &sizes, ValueRange bounds) {
  std::optional<Extent> start = wholeNumber(b, bounds[0]);
  std::optional<Extent> limit = wholeNumber(b, bounds[1]);
  std::optional<Extent> delta = wholeNumber(b, bounds[2]);
  if (delta == Extent(0))
    throw ShapeError("the step is 0");
  if (!start || !limit || !delta || !(provablyLess(*delta, 0) || provablyAtMost(0, *delta)))
    return bindRangeLength(b, sizes, bounds);
  Extent distance = *limit - *start;
  const Extent &step = *delta;
  if (provablyLess(step, 0))
    return maxOf(ceilDiv(-distance, -step), 0);
  b.requireAtMost(1, step, "a step that depends on dimensions must be positive");
  return maxOf(ceilDiv(distance, step), 0);
}

} // namespace

/// The quotient corrects for what rounding 1 + x lost.
Value logOfOnePlus(IdiomBuilder &b, Value x) {
  Value sum = b.add(x, b.like(x, 1));
  Value kept = b.sub(sum, b.like(x, 1));
  Value ratio = b.select(b.compare(Eq, kept, x), b.like(x, 1), b.div(x, kept));
  return b.select(b.compare(Eq, kept, b.like(x, 0)), x, b.mul(b.unary(Log, sum), ratio));
}

/// Near zero it is tanh(x / 2) * (exp(x) + 1), in which nothing cancels.
Value expMinusOne(IdiomBuilder &b, Value x) {
  Value one = b.like(x, 1);
  Value grown = b.unary(Exp, x);
  return b.select(b.compare(Lt, b.unary(Abs, x), one),
                  b.mul(b.unary(Tanh, b.times(x, 0.5)), b.add(grown, one)), b.sub(grown, one));
}

Value truncated(IdiomBuilder &b, Value x) {
  return b.select(b.compare(Lt, x, b.like(x, 0)), b.unary(Ceil, x), b.unary(Floor, x));
}

Value roundedAway(IdiomBuilder &b, Value x) {
  Value whole = truncated(b, x);
  Value goesOn = b.compare(Ge, b.unary(Abs, b.sub(x, whole)), b.like(x, 0.5));
  return b.select(goesOn, b.add(whole, b.unary(Sign, x)), whole);
}

Value hasSignBit(IdiomBuilder &b, Value x) {
  if (elementOf(x).isFloat())
    x = b.create<BitcastOp>(
        tensorType(shapeOf(x), b.builder.getIntegerType(elementOf(x).getIntOrFloatBitWidth())), x);
  return b.compare(Lt, x, b.like(x, 0));
}

Value arcTangent(IdiomBuilder &b, Value y, Value x) {
  Value rise = b.unary(Abs, y);
  Value run = b.unary(Abs, x);
  // Two zeros or two infinities have no quotient.
  Value slope = b.select(b.compare(Eq, rise, run), b.unary(Sign, rise), b.div(rise, run));
  Value angle = b.unary(Atan, slope);
  angle = b.select(hasSignBit(b, x), b.sub(b.like(x, std::numbers::pi), angle), angle);
  return b.select(hasSignBit(b, y), b.unary(Neg, angle), angle);
}

Value power(IdiomBuilder &b, Value base, Value exponent) {
  Type element = elementOf(base);
  if (std::optional<double> known = frozenNumber(b, exponent)) {
    base = b.withRank(base, rankOf(exponent));
    // Each multiplication rounds, so only small powers of floats are taken this way.
    if (*known == std::floor(*known) && *known >= 1 && *known <= (element.isFloat() ? 4 : 63))
      return bySquaring(b, base, static_cast<int64_t>(*known));
    if (*known == 0.5 && element.isFloat())
      return b.unary(Sqrt, base);
  }
  base = element.isFloat() ? b.widen(base) : b.cast(base, b.builder.getF64Type());
  return b.cast(b.binary(Pow, base, b.cast(exponent, elementOf(base))), element);
}

Value tanhGelu(IdiomBuilder &b, Value x) {
  // (1 + tanh(u)) / 2 is sigmoid(2 * u).
  Value cubic = b.add(x, b.times(b.mul(b.mul(x, x), x), 0.044715));
  return b.mul(x, b.unary(Sigmoid, b.times(cubic, 2 * std::sqrt(2 / std::numbers::pi))));
}

Value logSumExp(IdiomBuilder &b, Value x, ArrayRef<int64_t> axes) {
  Value largest = b.reduceOver(ReduceKind::Max, x, axes);
  Value shift = b.select(b.isInfinite(largest), b.like(x, 0), largest);
  Value sum = b.reduceOver(ReduceKind::Sum, b.unary(Exp, b.sub(x, shift)), axes);
  return b.add(b.unary(Log, sum), shift);
}

Value diagonalNumbers(IdiomBuilder &b, Value x) {
  Shape shape = shapeOf(x);
  return b.sub(b.positions(shape, rankOf(x) - 1), b.positions(shape, rankOf(x) - 2));
}

Value rangeOf(IdiomBuilder &b, RuntimeSizes &sizes, Value start, Value limit, Value step) {
  Type element = commonElement({start, limit, step});
  Extent length = rangeLength(b, sizes, {start, limit, step});
  start = b.widen(b.onlyElement(start));
  step = b.widen(b.onlyElement(step));
  Value values = b.cast(b.iota(length), elementOf(start));
  if (knownNumber(b, step) != 1)
    values = b.mul(values, step);
  if (knownNumber(b, start) != 0)
    values = b.add(values, start);
  return b.cast(values, element);
}

} // namespace ingot
