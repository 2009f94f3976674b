#include "compiler/import/Noise.h"

#include "llvm/Support/xxhash.h"

#include <numbers>

using namespace mlir;

namespace ingot {
namespace {

Type wordType(IdiomBuilder &b) { return b.builder.getIntegerType(64, /*isSigned=*/false); }

Value word(IdiomBuilder &b, uint64_t value) {
  return b.constant(DenseElementsAttr::get(tensorType({}, wordType(b)), value));
}

/// The output function of SplitMix64, on the state after `count` steps from `start`.
Value splitMix(IdiomBuilder &b, Value start, Value count) {
  auto fold = [&](Value x, int shift) {
    return b.binary(BinaryKind::Xor, x, b.binary(BinaryKind::Shr, x, word(b, shift)));
  };
  Value x = b.add(start, b.mul(count, word(b, 0x9e3779b97f4a7c15)));
  x = b.mul(fold(x, 30), word(b, 0xbf58476d1ce4e5b9));
  return fold(b.mul(fold(x, 27), word(b, 0x94d049bb133111eb)), 31);
}

/// Winitzki's approximation, which is within 0.2%, and two of Newton's steps.
Value inverseErf(IdiomBuilder &b, Value y) {
  constexpr double a = 0.147;
  Value logarithm = b.unary(UnaryKind::Log, b.sub(b.like(y, 1), b.mul(y, y)));
  Value t = b.add(b.times(logarithm, 0.5), b.like(y, 2 / (std::numbers::pi * a)));
  Value root = b.unary(UnaryKind::Sqrt, b.sub(b.mul(t, t), b.times(logarithm, 1 / a)));
  Value size = b.unary(UnaryKind::Sqrt, b.clamp(b.sub(root, t), b.like(y, 0), {}));
  Value x = b.select(b.compare(CompareKind::Lt, y, b.like(y, 0)), b.times(size, -1), size);
  for (int step = 0; step < 2; ++step) {
    Value excess = b.sub(b.unary(UnaryKind::Erf, x), y);
    Value overSlope = b.times(b.unary(UnaryKind::Exp, b.mul(x, x)), 0.5 / std::numbers::inv_sqrtpi);
    x = b.sub(x, b.mul(excess, overSlope));
  }
  return x;
}

void checkFloat(Type element) {
  if (!element.isFloat())
    throw ShapeError("the result would be {0}, but must hold floats", elementName(element));
}

} // namespace

Noise Noise::fresh(IdiomBuilder &b, std::optional<uint64_t> seed) {
  Block *body = cast<ModuleOp>(b.symbols.getOp()).getBody();
  auto atStart = OpBuilder::atBlockBegin(body);
  auto counter = GlobalOp::create(atStart, b.loc, "random draws", ParameterKind::Mutable,
                                  tensorType({}, wordType(b)), BytesAttr());
  // Made unique, the name also keeps nodes without a seed apart.
  StringRef name = b.symbols.insert(counter).getValue();
  Value draws = b.add(b.parameter(counter), word(b, 1));
  SetParameterOp::create(b.builder, b.loc, name, draws);
  return {b, splitMix(b, word(b, seed.value_or(llvm::xxh3_64bits(name))), draws)};
}

Noise Noise::repeating(IdiomBuilder &b, uint64_t seed) {
  return {b, splitMix(b, word(b, seed), word(b, 1))};
}

Value Noise::fractions(ArrayRef<Extent> shape, Type element, int half) {
  checkFloat(element);
  Value bits = splitMix(b, key, b.cast(b.iota(product(shape)), wordType(b)));
  Value part = b.binary(BinaryKind::And, b.binary(BinaryKind::Shr, bits, word(b, half ? 32 : 0)),
                        word(b, 0x7fffffff));
  Value x = b.cast(b.cast(part, b.builder.getI32Type()),
                   element.isF64() ? element : b.builder.getF32Type());
  return b.times(b.add(x, b.like(x, 0.5)), 0x1p-31);
}

Value Noise::uniform(ArrayRef<Extent> shape, Type element, Value low, Value high) {
  Value x = fractions(shape, element, 0);
  x = b.clamp(x, {}, b.like(x, element.isF64() ? 1 : 1 - 0x1p-24));
  low = b.cast(low, elementOf(x));
  x = b.add(low, b.mul(x, b.sub(b.cast(high, elementOf(x)), low)));
  return b.reshape(b.cast(x, element), shape);
}

/// Box and Muller's transform.
Value Noise::normal(ArrayRef<Extent> shape, Type element, double mean, double deviation) {
  Value radius =
      b.unary(UnaryKind::Sqrt, b.times(b.unary(UnaryKind::Log, fractions(shape, element, 1)), -2));
  Value angle = b.times(fractions(shape, element, 0), 2 * std::numbers::pi);
  Value x = b.mul(radius, b.unary(UnaryKind::Cos, angle));
  return b.reshape(b.cast(b.add(b.times(x, deviation), b.like(x, mean)), element), shape);
}

/// Inverts the distribution function, in float64 so that its tails are not rounded away.
Value Noise::truncatedNormal(ArrayRef<Extent> shape, Type element, double mean, double deviation,
                             double low, double high) {
  checkFloat(element);
  constexpr double nearlyOne = 1 - 0x1p-50;
  double scale = deviation * std::numbers::sqrt2;
  auto share = [&](double bound) {
    return scale == 0 ? 0 : std::clamp(std::erf((bound - mean) / scale), -nearlyOne, nearlyOne);
  };
  Value y = fractions(shape, b.builder.getF64Type(), 0);
  y = b.add(b.times(y, share(high) - share(low)), b.like(y, share(low)));
  Value x = b.add(b.times(inverseErf(b, y), scale), b.like(y, mean));
  return b.reshape(b.cast(b.clamp(x, b.like(x, low), b.like(x, high)), element), shape);
}

} // namespace ingot
