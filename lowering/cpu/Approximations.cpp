// The coefficients minimise the largest relative error on the stated interval. They come from
// Lawson's iteration in float64 (least squares on Chebyshev nodes, reweighted by each node's error;
// a quotient is multiplied through by its last denominator), and are listed from degree 0 up.
#include "lowering/cpu/Approximations.h"

#include "lowering/ScalarOps.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

using namespace mlir;

namespace ingot::cpu {
namespace {

using Limits = std::numeric_limits<float>;
constexpr int32_t mantissaBits = 23;
constexpr int32_t exponentBias = 127;

/// Adding this to a small number rounds it to an integer, which the lowest bits then hold.
constexpr float rounder = 3 << (mantissaBits - 1);
constexpr float log2e = std::numbers::log2e_v<float>;
/// Two of AVX-512's registers, which one instruction looks up in.
constexpr int64_t tableLanes = 16;
constexpr int64_t tableSize = 2 * tableLanes;

/// Builds functions of an f32 scalar or vector of one type.
class Approximation {
public:
  Approximation(ImplicitLocOpBuilder &builder, Type floats, const Target &target)
      : builder(builder), floats(floats), hasFma(target.hasFma),
        hasTables(target.vectorBits == 512 && target.has("+avx512f")) {
    auto vector = dyn_cast<VectorType>(floats);
    integers = vector ? Type(vector.clone(builder.getI32Type())) : builder.getI32Type();
  }

  /// exp(x) = (2^n * exp(r / 2))^2, where x = n * 2 ln 2 + r. With half the exponent, 2^n is always
  /// a normal number, and the square overflows and underflows by itself.
  Value exp(Value x) {
    if (hasTables) {
      Power power = lookUpExp(clamp(x, -176, 89), 1);
      return timesPowerOfTwo(multiply(power.entry, power.rest), power.exponent);
    }
    // At -176, n is -127, whose bits make 2^n zero: masked scores cost no slow underflow.
    x = clamp(x, -176, 89);
    Value shift = real(rounder + exponentBias);
    Value rounded = multiplyAdd(x, real(log2e / 2), shift);
    Value scale = asExponent(rounded);
    Value r = plusMultipleOfLn2(x, make<arith::SubFOp>(rounded, shift), -2);
    // exp(r / 2) for |r| <= ln 2.
    Value root = multiply(scale, polynomial(r, {1, 0.5F, 1.24999985e-1F, 2.0833038e-2F,
                                                2.6042506e-3F, 2.6169486e-4F, 2.1630562e-5F}));
    return multiply(root, root);
  }

  /// numerator / (1 + exp(-x)).
  Value timesSigmoid(Value numerator, Value x) {
    // Past these bounds the sum is infinite, or 1.
    x = clamp(x, -89.5F, 30);
    Value scale;
    Value rest;
    if (hasTables) {
      Power power = lookUpExp(x, -1);
      scale = timesPowerOfTwo(power.entry, power.exponent);
      rest = power.rest;
    } else {
      // 2^(n - 1) * 2 exp(-r), since 2^n would overflow before exp(-x) does.
      Value shift = real(rounder + exponentBias - 1);
      Value rounded = multiplyAdd(x, real(-log2e), shift);
      scale = asExponent(rounded);
      rest =
          polynomial(plusMultipleOfLn2(x, make<arith::SubFOp>(rounded, shift), 1),
                     {2, -1.9999994F, 9.9998301e-1F, -3.3335274e-1F, 8.379595e-2F, -1.6580611e-2F});
    }
    return make<arith::DivFOp>(numerator, multiplyAdd(scale, rest, real(1)));
  }

  /// x * (1/2 +- (1/2 - t)), where t is the normal distribution's tail beyond |x|. Its root is
  /// fitted for absolute error, and is too small at the limit to change 1/2.
  Value gelu(Value x) {
    Value distance = make<arith::MinimumFOp>(make<math::AbsFOp>(x), real(5.45F));
    Value root = make<arith::DivFOp>(
        polynomial(distance, {1072.33618F, -595.769714F, 112.725807F, -7.25477219F}),
        polynomial(distance,
                   {1516.51245F, -237.547897F, 185.377182F, -8.11720848F, 4.02324629F, 1}));
    Value inner = multiplyAdd(make<arith::NegFOp>(root), root, real(0.5F));
    Value sign = make<arith::AndIOp>(bitsOf(x), bitsOf(real(-0.0F)));
    Value share = fromBits(make<arith::XOrIOp>(bitsOf(inner), sign));
    return multiply(x, make<arith::AddFOp>(share, real(0.5F)));
  }

  /// 2^y = 2^n * 2^f, where y = x * factor = n + f.
  Value decay(Value x, float factor, DecayError error) {
    // The bits of n = -127 make 2^n zero.
    x = make<arith::MaximumFOp>(x, real(-exponentBias / factor));
    Value shift = real(rounder + exponentBias);
    Value rounded = multiplyAdd(x, real(factor), shift);
    Value f = multiplyAdd(x, real(factor), make<arith::SubFOp>(shift, rounded));
    Value rest = error == DecayError::Float32
                     ? polynomial(f, {1, 6.93147e-1F, 2.4022242e-1F, 5.5507336e-2F, 9.671513e-3F,
                                      1.3264727e-3F})
                     : polynomial(f, {1, 6.932829e-1F, 2.4221095e-1F, 5.500893e-2F});
    return multiply(asExponent(rounded), rest);
  }

  /// log(x) = n ln 2 + log(1 + f), where x = 2^n * (1 + f) and 1 + f is within sqrt 2 of 1.
  Value log(Value x) {
    using enum arith::CmpFPredicate;
    Value denormal = compare(OLT, x, Limits::min());
    Value bits = bitsOf(select(denormal, multiply(x, real(1 << mantissaBits)), x));
    Value lowest = integer(std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2));
    Value exponent = make<arith::ShRSIOp>(make<arith::SubIOp>(bits, lowest), integer(mantissaBits));
    Value mantissa =
        fromBits(make<arith::SubIOp>(bits, make<arith::ShLIOp>(exponent, integer(mantissaBits))));
    Value f = make<arith::SubFOp>(mantissa, real(1));
    Value n = make<arith::SIToFPOp>(
        floats, make<arith::SubIOp>(exponent, select(denormal, integer(mantissaBits), integer(0))));

    // (log(1 + f) - f) / f^2.
    Value curve = polynomial(f, {-4.999999e-1F, 3.333395e-1F, -2.5001755e-1F, 1.9962072e-1F,
                                 -1.6570508e-1F, 1.4917974e-1F, -1.4307521e-1F, 8.734841e-2F});
    Value result =
        multiplyAdd(n, real(std::numbers::ln2_v<float>), multiplyAdd(curve, multiply(f, f), f));
    result = select(compare(OLT, x, Limits::infinity()), result, x);
    Value outside =
        select(compare(OEQ, x, 0), real(-Limits::infinity()), real(Limits::quiet_NaN()));
    return select(compare(OGT, x, 0), result, outside);
  }

  Value erf(Value x) {
    return saturatingQuotient(
        x, 3.75F,
        {1.1283791F, 1.8471971e-1F, 5.2160315e-2F, 3.5615528e-3F, 2.8754218e-4F, 2.194534e-6F},
        {1, 4.970366e-1F, 1.1190639e-1F, 1.4560939e-2F, 1.1260891e-3F, 3.971142e-5F});
  }

  Value tanh(Value x) {
    return saturatingQuotient(x, 8.25F,
                              {1, 1.3428998e-1F, 3.5529288e-3F, 2.1572825e-5F, 1.4744098e-8F},
                              {1, 4.6762323e-1F, 2.6094131e-2F, 3.3801945e-4F, 8.332783e-7F});
  }

private:
  /// entry * rest * 2^floor(exponent).
  struct Power {
    Value entry;
    Value rest;
    Value exponent;
  };

  /// exp(sign * x) = 2^n * exp(r), where n is a multiple of 1/32, whose fraction is looked up.
  /// The entries are halved, since 2^n would overflow before the result does.
  Power lookUpExp(Value x, float sign) {
    Value shift = real(rounder / tableSize);
    Value rounded = multiplyAdd(x, real(sign * log2e), shift);
    Value n = make<arith::SubFOp>(rounded, shift);
    Value r = plusMultipleOfLn2(x, n, -sign);
    auto half = [&](int64_t first) {
      auto entries = llvm::map_to_vector(llvm::seq(first, first + tableLanes), [](int64_t step) {
        return static_cast<float>(std::exp2(static_cast<double>(step) / tableSize) / 2);
      });
      return make<arith::ConstantOp>(builder.getF32VectorAttr(entries));
    };
    Value entry = inWholeRegisters(bitsOf(rounded), [&](ValueRange index) {
      return intrinsic("llvm.x86.avx512.vpermi2var.ps.512", {half(0), index[0], half(tableLanes)});
    });
    return {entry, polynomial(r, {2, sign * 2.0000293F, 1.0000011F}), n};
  }

  Value timesPowerOfTwo(Value x, Value exponent) {
    Value allLanes = make<arith::ConstantOp>(builder.getI16IntegerAttr(-1));
    Value currentRounding = make<arith::ConstantOp>(builder.getI32IntegerAttr(4));
    return inWholeRegisters({x, exponent}, [&](ValueRange parts) {
      return intrinsic("llvm.x86.avx512.mask.scalef.ps.512",
                       {parts[0], parts[1], parts[0], allLanes, currentRounding});
    });
  }

  Value intrinsic(StringRef name, ValueRange arguments) {
    return LLVM::CallIntrinsicOp::create(builder, arguments[0].getType(),
                                         builder.getStringAttr(name), arguments)
        .getResult(0);
  }

  /// Applies an instruction that takes exactly one register's lanes to `operands` of any length.
  Value inWholeRegisters(ValueRange operands, function_ref<Value(ValueRange)> instruction) {
    auto vector = dyn_cast<VectorType>(floats);
    int64_t length = vector ? vector.getNumElements() : 1;
    auto shuffle = [&](Value a, Value b, int64_t size, function_ref<int64_t(int64_t)> lane) {
      return vector::ShuffleOp::create(builder, a, b, llvm::map_to_vector(llvm::seq(size), lane));
    };
    Value result;
    for (int64_t first = 0; first < length; first += tableLanes) {
      Value part = instruction(llvm::map_to_vector(operands, [&](Value operand) -> Value {
        if (!vector)
          return make<vector::BroadcastOp>(VectorType::get(tableLanes, operand.getType()), operand);
        return shuffle(operand, operand, tableLanes,
                       [&](int64_t lane) { return std::min(first + lane, length - 1); });
      }));
      if (!vector)
        return make<vector::ExtractOp>(part, 0);
      part = shuffle(part, part, length, [](int64_t lane) { return lane % tableLanes; });
      result = shuffle(result ? result : part, part, length,
                       [&](int64_t lane) { return lane < first ? lane : length + lane; });
    }
    return result;
  }

  /// x + n * factor * ln 2, where `factor` is a power of two.
  Value plusMultipleOfLn2(Value x, Value n, float factor) {
    // The first part of ln 2 is short enough that its product with an exponent is exact.
    constexpr float head = 22713.0F / 32768;
    constexpr auto tail = static_cast<float>(std::numbers::ln2 - head);
    return multiplyAdd(n, real(factor * tail), multiplyAdd(n, real(factor * head), x));
  }

  /// The power of two whose biased exponent is in the lowest bits of `rounded`.
  Value asExponent(Value rounded) {
    return fromBits(make<arith::ShLIOp>(bitsOf(rounded), integer(mantissaBits)));
  }

  /// x * P(x^2) / Q(x^2), fitted for |x| <= `limit`, where it is within two ulp of 1. Only the
  /// square stops at the limit, so past it the quotient keeps growing and is cut to exactly 1.
  Value saturatingQuotient(Value x, float limit, ArrayRef<float> p, ArrayRef<float> q) {
    Value square = make<arith::MinimumFOp>(multiply(x, x), real(limit * limit));
    Value numerator = multiply(x, polynomial(square, p));
    return clamp(make<arith::DivFOp>(numerator, polynomial(square, q)), -1, 1);
  }

  Value polynomial(Value x, ArrayRef<float> coefficients) {
    Value sum = real(coefficients.back());
    for (float coefficient : llvm::reverse(coefficients.drop_back()))
      sum = multiplyAdd(sum, x, real(coefficient));
    return sum;
  }

  /// Passes NaN on. Against a constant other than zero, each bound is one instruction.
  Value clamp(Value x, float low, float high) {
    Value raised = make<arith::MaximumFOp>(x, real(low));
    return make<arith::MinimumFOp>(raised, real(high));
  }

  Value multiplyAdd(Value a, Value b, Value c) {
    return hasFma ? make<math::FmaOp>(a, b, c) : make<arith::AddFOp>(multiply(a, b), c);
  }
  Value multiply(Value a, Value b) { return make<arith::MulFOp>(a, b); }
  Value compare(arith::CmpFPredicate predicate, Value a, float b) {
    return make<arith::CmpFOp>(predicate, a, real(b));
  }
  Value select(Value condition, Value a, Value b) { return make<arith::SelectOp>(condition, a, b); }
  Value bitsOf(Value x) { return make<arith::BitcastOp>(integers, x); }
  Value fromBits(Value bits) { return make<arith::BitcastOp>(floats, bits); }

  Value real(float value) { return emitNumber(builder, floats, value); }
  Value integer(int32_t value) { return emitNumber(builder, integers, value); }

  template <typename Op, typename... Arguments>
  Value make(Arguments... arguments) {
    return Op::create(builder, arguments...);
  }

  ImplicitLocOpBuilder &builder;
  Type floats;
  Type integers;
  bool hasFma;
  bool hasTables;
};

} // namespace

Value emitApproximation(ImplicitLocOpBuilder &builder, const Target &target, Function function,
                        Value x) {
  Approximation approximation(builder, x.getType(), target);
  switch (function) {
  case Function::Exp:
    return approximation.exp(x);
  case Function::Log:
    return approximation.log(x);
  case Function::Erf:
    return approximation.erf(x);
  case Function::Tanh:
    return approximation.tanh(x);
  case Function::Sigmoid:
    return approximation.timesSigmoid(emitNumber(builder, x.getType(), 1), x);
  case Function::Swish:
    return approximation.timesSigmoid(x, x);
  case Function::Gelu:
    return approximation.gelu(x);
  }
  llvm_unreachable("unknown function");
}

Value emitDecay(ImplicitLocOpBuilder &builder, const Target &target, Value x, float factor,
                DecayError error) {
  return Approximation(builder, x.getType(), target).decay(x, factor, error);
}

} // namespace ingot::cpu
