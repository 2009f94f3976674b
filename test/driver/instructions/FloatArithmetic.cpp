// Floating-point arithmetic. The approximate instructions give the correctly rounded result.
#include "test/driver/instructions/Lanewise.h"
#include "test/driver/machine/Counters.h"

#include <cfenv>
#include <cmath>

namespace standin {
namespace {

/// A sum that can be rounded again, in any direction, to a narrower format: if it is inexact, its
/// last bit is set.
double stickySum(double a, double b, Rounding rounding) {
  double sum = a + b;
  if (sum == 0 && rounding == Rounding::Down)
    return -(-a - b);
  double fromB = sum - a, error = (a - (sum - fromB)) + (b - fromB);
  if (!std::isfinite(sum) || error == 0 || std::bit_cast<uint64_t>(sum) & 1)
    return sum;
  return std::nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

template <class T>
T minimum(T a, T b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return std::isnan(b) || a > b || (a == b && !std::signbit(a)) ? a : b;
}

/// Which modifiers say how a result is rounded.
enum class Accuracy { Exact, OptionallyRounded, Rounded, RoundedOrApproximate, Approximate };

struct Function {
  std::string_view name;
  size_t arity;
  Accuracy accuracy;
  double (*evaluate)(double, double, double);
};

using enum Accuracy;
constexpr Function functions[] = {
    {"add", 2, OptionallyRounded, [](double a, double b, double) { return a + b; }},
    {"sub", 2, OptionallyRounded, [](double a, double b, double) { return a - b; }},
    {"mul", 2, OptionallyRounded, [](double a, double b, double) { return a * b; }},
    {"fma", 3, Rounded, [](double a, double b, double c) { return std::fma(a, b, c); }},
    {"div", 2, RoundedOrApproximate, [](double a, double b, double) { return a / b; }},
    {"rcp", 1, RoundedOrApproximate, [](double a, double, double) { return 1 / a; }},
    {"sqrt", 1, RoundedOrApproximate, [](double a, double, double) { return std::sqrt(a); }},
    {"rsqrt", 1, Approximate, [](double a, double, double) { return 1 / std::sqrt(a); }},
    {"ex2", 1, Approximate, [](double a, double, double) { return std::exp2(a); }},
    {"lg2", 1, Approximate, [](double a, double, double) { return std::log2(a); }},
    {"sin", 1, Approximate, [](double a, double, double) { return std::sin(a); }},
    {"cos", 1, Approximate, [](double a, double, double) { return std::cos(a); }},
    {"tanh", 1, Approximate, [](double a, double, double) { return std::tanh(a); }},
    {"min", 2, Exact, [](double a, double b, double) { return minimum(a, b); }},
    {"max", 2, Exact, [](double a, double b, double) { return maximum(a, b); }},
    {"abs", 1, Exact, [](double a, double, double) { return std::fabs(a); }},
    {"neg", 1, Exact, [](double a, double, double) { return -a; }},
};

/// One instruction on one element, in any format and with any modifiers.
struct Arithmetic {
  Arithmetic(Decoder &decoder, const Function &function)
      : function(&function), type(decoder.takeType()), flushes(decoder.take("ftz")) {
    std::string_view name = function.name;
    decoder.require(type != types::tf32);
    Accuracy accuracy = function.accuracy;
    approximate = accuracy >= RoundedOrApproximate && decoder.take("approx");
    if (accuracy == Approximate) {
      decoder.require(approximate);
    } else if (accuracy != Exact && !approximate && !(name == "div" && decoder.take("full"))) {
      auto written = decoder.takeRounding();
      decoder.require(written || accuracy == OptionallyRounded);
      rounding = written.value_or(rounding);
    }
    sums = name == "add" || name == "sub" || name == "fma";
    saturates = (sums || name == "mul") && decoder.take("sat");
    relu = name == "fma" && decoder.take("relu");
    keepsNan = (name == "min" || name == "max") && decoder.take("NaN");
    flushesLargeDivisor = name == "div" && approximate;
    addendSign = name == "sub" ? -1 : 1;
  }

  double evaluate(double a, double b, double c) const {
    if (keepsNan && (std::isnan(a) || std::isnan(b)))
      return NAN;
    if (flushesLargeDivisor && std::fabs(b) > 0x1p126)
      return a * std::copysign(0.0, b);
    if (type != types::f64 && sums)
      return function->arity == 3 ? stickySum(a * b, c, rounding)
                                  : stickySum(a, addendSign * b, rounding);
    if (type != types::f64 || rounding == Rounding::NearestEven)
      return function->evaluate(a, b, c);
    constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fesetround(modes[static_cast<int>(rounding)]);
    double result = function->evaluate(a, b, c);
    std::fesetround(FE_TONEAREST);
    return result;
  }

  uint64_t operator()(const Values &v) const {
    FloatFormat format = type.format;
    uint64_t packed = 0;
    for (int element = 0; element < type.elements; ++element) {
      std::array<double, 3> in{};
      for (size_t index = 0; index < function->arity; ++index) {
        uint64_t pattern = type.element(v[index], element);
        in[index] = format.decode(flushes ? format.flush(pattern) : pattern);
      }
      double value = evaluate(in[0], in[1], in[2]);
      value = saturates ? saturate(value) : relu && value <= 0 ? 0 : value;
      uint64_t result = format.encode(value, rounding);
      packed |= (flushes ? format.flush(result) : result) << 16 * element;
    }
    if (function->arity == 3)
      counters.multiplyAdds += type.elements;
    return packed;
  }

  const Function *function;
  Type type;
  bool flushes;
  Rounding rounding = Rounding::NearestEven;
  bool approximate, sums, saturates, relu, keepsNan, flushesLargeDivisor;
  double addendSign;
};

/// The common single-precision instructions, which the host computes directly; else null.
OperationPtr decodeNative(Decoder &decoder, const Arithmetic &arithmetic) {
  if (arithmetic.type != types::f32 || arithmetic.flushes || arithmetic.saturates ||
      arithmetic.relu || arithmetic.approximate || arithmetic.rounding != Rounding::NearestEven)
    return nullptr;
  std::string_view name = arithmetic.function->name;
  Register to = decoder.destination(0, types::f32), a = decoder.source(1, types::f32);
  Register b = arithmetic.function->arity > 1 ? decoder.source(2, types::f32) : a;
  auto binary = [&](auto function) {
    return mapLanes<float, float>([=](float x, float y) { return canonical(function(x, y)); }, to,
                                  a, b);
  };
  if (name == "fma")
    return vectorized([=, c = decoder.source(3, types::f32)](Warp &warp) {
      Row result;
      for (int lane = 0; lane < warpSize; ++lane)
        result[lane] = std::bit_cast<uint32_t>(canonical(__builtin_fmaf(
            warp.read<float>(a, lane), warp.read<float>(b, lane), warp.read<float>(c, lane))));
      warp.writeActive(to.row, result);
      counters.multiplyAdds += std::popcount(warp.active);
    });
  if (name == "add")
    return binary([](float x, float y) { return x + y; });
  if (name == "sub")
    return binary([](float x, float y) { return x - y; });
  if (name == "mul")
    return binary([](float x, float y) { return x * y; });
  if (name == "div")
    return binary([](float x, float y) { return x / y; });
  if (name == "min" || name == "max")
    return binary([keepsNan = arithmetic.keepsNan, least = name == "min"](float x, float y) {
      return keepsNan && std::isunordered(x, y) ? NAN : least ? minimum(x, y) : maximum(x, y);
    });
  if (name == "abs")
    return binary([](float x, float) { return std::fabs(x); });
  if (name == "neg")
    return binary([](float x, float) { return -x; });
  return nullptr;
}

/// The sign comes from the first source, which is the reverse of C.
OperationPtr decodeCopySign(Decoder &decoder) {
  Type type = decoder.takeType();
  decoder.require(type == types::f32 || type == types::f64);
  return eachLane(decoder, type, {type, type}, [sign = type.format.signBit()](const Values &v) {
    return (v[0] & sign) | (v[1] & ~sign);
  });
}

} // namespace

OperationPtr decodeFloatArithmetic(Decoder &decoder) {
  if (decoder.opcode == "copysign")
    return decodeCopySign(decoder);
  for (const Function &function : functions) {
    if (function.name != (decoder.opcode == "mad" ? "fma" : decoder.opcode))
      continue;
    Arithmetic arithmetic(decoder, function);
    if (OperationPtr native = decodeNative(decoder, arithmetic))
      return native;
    return eachLane(decoder, arithmetic.type, std::vector(function.arity, arithmetic.type),
                    arithmetic);
  }
  return nullptr;
}

} // namespace standin
