#include "dialects/Scalar.h"

#include "llvm/ADT/APSInt.h"

#include <cmath>

using namespace mlir;
using llvm::APSInt;

namespace ingot {
namespace {

constexpr auto nearest = APFloat::rmNearestTiesToEven;

bool isUnsigned(Type element) { return element.isUnsignedInteger() || element.isInteger(1); }

const llvm::fltSemantics &formatOf(Type element) {
  return cast<FloatType>(element).getFloatSemantics();
}

std::optional<APSInt> fixedValue(const Scalar &x, Type element) {
  std::optional<int64_t> value = x.integer.constant();
  if (!value)
    return std::nullopt;
  return APSInt(APInt(64, *value).trunc(element.getIntOrFloatBitWidth()), isUnsigned(element));
}

/// A double has over twice the digits of each narrower float, so rounding its sum, product,
/// quotient or root a second time gives what rounding once would.
Scalar rounded(double value, Type element) {
  return Scalar::of(Scalar{.real = value}.asFloat(element));
}

Scalar truth(bool holds) { return {.integer = holds ? 1 : 0}; }

/// Sentinels such as INT64_MAX would wrap in a difference.
bool isFarFromOverflow(const Extent &x) {
  return llvm::all_of(x.terms(),
                      [](const auto &term) { return llvm::isInt<48>(term.coefficient); });
}

std::optional<Scalar> floatUnary(UnaryKind kind, double x, Type element) {
  using enum UnaryKind;
  switch (kind) {
  case Abs:
    return rounded(std::fabs(x), element);
  case Neg:
    return rounded(-x, element);
  case Relu:
    return rounded(x < 0 ? 0 : x, element);
  case Floor:
    return rounded(std::floor(x), element);
  case Ceil:
    return rounded(std::ceil(x), element);
  case Round:
    return rounded(std::nearbyint(x), element);
  case Sqrt:
    return rounded(std::sqrt(x), element);
  case IsNaN:
    return truth(std::isnan(x));
  default:
    return std::nullopt;
  }
}

std::optional<Scalar> floatBinary(BinaryKind kind, double a, double b, Type element) {
  using enum BinaryKind;
  switch (kind) {
  case Add:
    return rounded(a + b, element);
  case Sub:
    return rounded(a - b, element);
  case Mul:
    return rounded(a * b, element);
  case Div:
    return rounded(a / b, element);
  case Min:
    return Scalar::of(llvm::minimum(APFloat(a), APFloat(b)));
  case Max:
    return Scalar::of(llvm::maximum(APFloat(a), APFloat(b)));
  default:
    return std::nullopt;
  }
}

APInt fixedBinary(BinaryKind kind, const APSInt &a, const APSInt &b) {
  using enum BinaryKind;
  switch (kind) {
  case Add:
    return a + b;
  case Sub:
    return a - b;
  case Mul:
    return a * b;
  case Div:
    return b.isZero() ? b : a / b;
  case Rem:
    return b.isZero() ? b : a % b;
  case Mod: {
    APSInt rest = b.isZero() ? b : a % b;
    return !rest.isZero() && rest.isNegative() != b.isNegative() ? rest + b : rest;
  }
  case Min:
    return std::min(a, b);
  case Max:
    return std::max(a, b);
  case And:
    return a & b;
  case Or:
    return a | b;
  case Xor:
    return a ^ b;
  case Shl:
    return a << static_cast<unsigned>(b.getLimitedValue(a.getBitWidth()));
  case Shr:
    return a >> static_cast<unsigned>(b.getLimitedValue(a.getBitWidth()));
  case Pow:
    break;
  }
  llvm_unreachable("pow takes floats");
}

std::optional<Extent> symbolicDivision(BinaryKind kind, const Extent &a, const Extent &b,
                                       Conditions &conditions) {
  if (b == 0)
    return Extent(0);
  bool negative = provablyLess(b, 0);
  if (!isFarFromOverflow(a) || !isFarFromOverflow(b) || !(negative || provablyAtMost(0, b)))
    return std::nullopt;
  Extent dividend = negative ? -a : a;
  Extent divisor = negative ? -b : b;
  // A quotient of polynomials says nothing about a zero divisor, so that fails the call.
  conditions.requireAtMost(1, divisor, "a size is divided by zero");
  if (kind == BinaryKind::Mod)
    return a - floorDiv(dividend, divisor) * b;
  Extent quotient = floorDiv(maxOf(dividend, 0), divisor) - floorDiv(maxOf(-dividend, 0), divisor);
  return kind == BinaryKind::Div ? quotient : a - quotient * b;
}

std::optional<Extent> symbolicBinary(BinaryKind kind, const Extent &a, const Extent &b,
                                     Type element, Conditions &conditions) {
  using enum BinaryKind;
  switch (kind) {
  case Add:
    return a + b;
  case Sub:
    return a - b;
  case Mul:
    return a * b;
  case Min:
    return minOf(a, b);
  case Max:
    return maxOf(a, b);
  case Div:
  case Rem:
  case Mod:
    return symbolicDivision(kind, a, b, conditions);
  default:
    if (!element.isInteger(1))
      return std::nullopt;
    if (kind == Xor)
      return maxOf(a, b) - minOf(a, b);
    return kind == And ? minOf(a, b) : maxOf(a, b);
  }
}

template <typename Number>
bool holds(CompareKind kind, const Number &a, const Number &b) {
  using enum CompareKind;
  switch (kind) {
  case Eq:
    return a == b;
  case Ne:
    return a != b;
  case Lt:
    return a < b;
  case Le:
    return a <= b;
  case Gt:
    return a > b;
  case Ge:
    return a >= b;
  }
  llvm_unreachable("every kind is listed");
}

} // namespace

Scalar Scalar::of(const APInt &value, Type element) {
  return {.integer = isUnsigned(element) ? static_cast<int64_t>(value.getZExtValue())
                                         : value.getSExtValue()};
}

Scalar Scalar::of(const APFloat &value) { return {.real = value.convertToDouble()}; }

std::optional<Scalar> Scalar::wrap(const Extent &value, Type element, Conditions &conditions) {
  if (std::optional<APSInt> fixed = fixedValue({.integer = value}, element))
    return of(*fixed, element);
  if (element.isSignlessInteger(32)) {
    constexpr int64_t least = std::numeric_limits<int32_t>::min();
    constexpr int64_t most = std::numeric_limits<int32_t>::max();
    if (!isFarFromOverflow(value) || provablyLess(value, least) || provablyLess(most, value))
      return std::nullopt;
    conditions.requireAtMost(least, value, "a size must fit in int32");
    conditions.requireAtMost(value, most, "a size must fit in int32");
  } else if (!element.isSignlessInteger(64) && !element.isInteger(1)) {
    return std::nullopt;
  }
  return Scalar{.integer = value};
}

APFloat Scalar::asFloat(Type element) const {
  APFloat value(real);
  bool inexact = false;
  value.convert(formatOf(element), nearest, &inexact);
  return value;
}

Extent oneIfLess(const Extent &a, const Extent &b) {
  if (provablyLess(a, b))
    return 1;
  return provablyAtMost(b, a) ? 0 : minOf(maxOf(b - a, 0), 1);
}

std::optional<Scalar> evaluate(UnaryKind kind, const Scalar &x, Type element,
                               Conditions &conditions) {
  using enum BinaryKind;
  if (element.isFloat())
    return floatUnary(kind, x.real, element);
  auto withX = [&](const Extent &other, BinaryKind operation) -> std::optional<Scalar> {
    std::optional<Scalar> first = Scalar::wrap(other, element, conditions);
    return first ? evaluate(operation, *first, x, element, conditions) : std::nullopt;
  };
  switch (kind) {
  case UnaryKind::Abs:
    return isUnsigned(element) ? x : withX(-x.integer, Max);
  case UnaryKind::Neg:
    return withX(0, Sub);
  case UnaryKind::Not:
    return withX(-1, element.isInteger(1) ? Xor : Sub);
  case UnaryKind::Relu:
    return withX(0, Max);
  case UnaryKind::Sign:
    return isUnsigned(element) ? withX(1, Min) : Scalar{.integer = minOf(maxOf(x.integer, -1), 1)};
  default:
    return std::nullopt;
  }
}

std::optional<Scalar> evaluate(BinaryKind kind, const Scalar &a, const Scalar &b, Type element,
                               Conditions &conditions) {
  if (element.isFloat())
    return floatBinary(kind, a.real, b.real, element);
  std::optional<APSInt> x = fixedValue(a, element);
  std::optional<APSInt> y = fixedValue(b, element);
  if (x && y)
    return Scalar::of(fixedBinary(kind, *x, *y), element);
  std::optional<Extent> result = symbolicBinary(kind, a.integer, b.integer, element, conditions);
  return result ? Scalar::wrap(*result, element, conditions) : std::nullopt;
}

std::optional<Scalar> evaluate(CompareKind kind, const Scalar &a, const Scalar &b, Type element) {
  if (element.isFloat())
    return truth(holds(kind, a.real, b.real));
  std::optional<APSInt> x = fixedValue(a, element);
  std::optional<APSInt> y = fixedValue(b, element);
  if (x && y)
    return truth(holds(kind, *x, *y));

  Extent less = oneIfLess(a.integer, b.integer);
  Extent greater = oneIfLess(b.integer, a.integer);
  Extent result = less * holds(kind, 0, 1) + greater * holds(kind, 1, 0) +
                  (1 - less - greater) * holds(kind, 0, 0);
  if (!result.isConstant() && !(isFarFromOverflow(a.integer) && isFarFromOverflow(b.integer)))
    return std::nullopt;
  return Scalar{.integer = result};
}

std::optional<Scalar> convert(const Scalar &x, Type element, Type target, Conditions &conditions) {
  if (target.isInteger(1))
    return evaluate(CompareKind::Ne, x, {}, element);
  if (element.isFloat() && target.isFloat())
    return rounded(x.real, target);
  if (element.isFloat()) {
    APSInt whole(target.getIntOrFloatBitWidth(), isUnsigned(target));
    bool exact = false;
    // This saturates, and gives 0 for NaN.
    APFloat(x.real).convertToInteger(whole, APFloat::rmTowardZero, &exact);
    return Scalar::of(whole, target);
  }
  if (!target.isFloat())
    return Scalar::wrap(x.integer, target, conditions);
  std::optional<APSInt> fixed = fixedValue(x, element);
  if (!fixed)
    return std::nullopt;
  APFloat value(formatOf(target));
  value.convertFromAPInt(*fixed, fixed->isSigned(), nearest);
  return Scalar::of(value);
}

} // namespace ingot
