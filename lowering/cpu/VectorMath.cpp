// The coefficients minimise the largest relative error on the stated interval. They come from
// Lawson's iteration in float64 (least squares on Chebyshev nodes, reweighted by each node's error;
// a quotient is multiplied through by its last denominator), and are listed from degree 0 up.
#include "lowering/cpu/VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <bit>
#include <limits>
#include <numbers>

using namespace mlir;

namespace ingot::cpu {
namespace {

using Limits = std::numeric_limits<float>;
constexpr int32_t mantissaBits = 23;
constexpr int32_t exponentBias = 127;

/// Builds what replaces one op on f32, in the shape of that op.
class Approximation {
public:
  Approximation(Operation *op, bool hasFma)
      : builder(op->getLoc(), op), floats(op->getResult(0).getType()), hasFma(hasFma) {
    auto vector = dyn_cast<VectorType>(floats);
    integers = vector ? Type(vector.clone(builder.getI32Type())) : builder.getI32Type();
  }

  /// exp(x) = (2^n * exp(r / 2))^2, where x = n * 2 ln 2 + r. With half the exponent, 2^n is always
  /// a normal number, and the square overflows and underflows by itself.
  Value exp(Value x) {
    // At -176, n is -127, whose bits make 2^n zero: masked scores cost no slow underflow.
    x = clamp(x, -176, 89);
    // Adding this rounds to an integer, and leaves n + 127 in the lowest bits.
    Value rounder = real((3 << (mantissaBits - 1)) + exponentBias);
    Value rounded = multiplyAdd(x, real(std::numbers::log2e_v<float> / 2), rounder);
    Value n = make<arith::SubFOp>(rounded, rounder);
    Value scale = fromBits(make<arith::ShLIOp>(bitsOf(rounded), integer(mantissaBits)));

    // The first part of 2 ln 2 is short enough that its product with n is exact.
    constexpr float head = 22713.0F / 16384;
    constexpr auto tail = static_cast<float>(2 * std::numbers::ln2 - head);
    Value r = multiplyAdd(n, real(-tail), multiplyAdd(n, real(-head), x));
    // exp(r / 2) for |r| <= ln 2.
    Value root = multiply(scale, polynomial(r, {1, 0.5F, 1.24999985e-1F, 2.0833038e-2F,
                                                2.6042506e-3F, 2.6169486e-4F, 2.1630562e-5F}));
    return multiply(root, root);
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

  Value real(float value) { return splat(floats, builder.getF32FloatAttr(value)); }
  Value integer(int32_t value) { return splat(integers, builder.getI32IntegerAttr(value)); }
  Value splat(Type type, TypedAttr value) {
    if (auto vector = dyn_cast<VectorType>(type))
      value = DenseElementsAttr::get(vector, Attribute(value));
    return make<arith::ConstantOp>(value);
  }

  template <typename Op, typename... Arguments>
  Value make(Arguments... arguments) {
    return Op::create(builder, arguments...);
  }

  ImplicitLocOpBuilder builder;
  Type floats;
  Type integers;
  bool hasFma;
};

Value approximate(Operation *op, bool hasFma) {
  Approximation approximation(op, hasFma);
  Value x = op->getOperand(0);
  if (isa<math::ExpOp>(op))
    return approximation.exp(x);
  if (isa<math::LogOp>(op))
    return approximation.log(x);
  return isa<math::ErfOp>(op) ? approximation.erf(x) : approximation.tanh(x);
}

/// Calls the libm function that has the op's name, once for each lane.
Value callLibm(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type type = getElementTypeOrSelf(op->getResult(0));
  std::string name = op->getName().stripDialect().str() + (type.isF32() ? "f" : "");
  auto module = op->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    function = LLVM::LLVMFuncOp::create(top, module.getLoc(), name,
                                        LLVM::LLVMFunctionType::get(type, type));
  }
  auto call = [&](Value x) { return LLVM::CallOp::create(builder, function, x).getResult(); };

  Value x = op->getOperand(0);
  auto vector = dyn_cast<VectorType>(x.getType());
  if (!vector)
    return call(x);
  Value result = x;
  for (int64_t lane = 0; lane < vector.getNumElements(); ++lane) {
    Value element = call(vector::ExtractOp::create(builder, x, lane));
    result = vector::InsertOp::create(builder, element, result, lane);
  }
  return result;
}

} // namespace

void expandMath(Operation *root, const Target &target) {
  root->walk([&](Operation *op) {
    bool hasApproximation = isa<math::ExpOp, math::LogOp, math::ErfOp, math::TanhOp>(op) &&
                            getElementTypeOrSelf(op->getResult(0)).isF32();
    bool lacksIntrinsic =
        isa<math::ErfOp, math::TanhOp, math::AsinhOp, math::AcoshOp, math::AtanhOp>(op);
    if (!hasApproximation && !lacksIntrinsic)
      return;
    op->getResult(0).replaceAllUsesWith(hasApproximation ? approximate(op, target.hasFma)
                                                         : callLibm(op));
    op->erase();
  });
}

} // namespace ingot::cpu
