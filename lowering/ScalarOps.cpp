#include "lowering/ScalarOps.h"

#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;

namespace ingot {
namespace {

using Builder = ImplicitLocOpBuilder;
using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

bool isUnsigned(Type element) { return element.isUnsignedInteger() || element.isInteger(1); }
bool isNarrowFloat(Type element) { return element.isF16() || element.isBF16(); }

Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

Value emitConstant(Builder &b, Type type, TypedAttr value) {
  if (auto vector = dyn_cast<VectorType>(type))
    value = DenseElementsAttr::get(vector, Attribute(value));
  return arith::ConstantOp::create(b, value);
}

Value choose(Builder &b, Value condition, Value onTrue, Value onFalse) {
  return arith::SelectOp::create(b, condition, onTrue, onFalse);
}

Value isNaN(Builder &b, Value x) { return arith::CmpFOp::create(b, FloatTest::UNO, x, x); }

Value emitCompare(Builder &b, CompareKind kind, Type element, Value lhs, Value rhs) {
  using enum FloatTest;
  using enum IntegerTest;
  constexpr std::array floats{OEQ, UNE, OLT, OLE, OGT, OGE};
  constexpr std::array signedTests{eq, ne, slt, sle, sgt, sge};
  constexpr std::array unsignedTests{eq, ne, ult, ule, ugt, uge};
  auto position = static_cast<size_t>(kind);
  if (element.isFloat())
    return arith::CmpFOp::create(b, floats[position], lhs, rhs);
  return arith::CmpIOp::create(b, (isUnsigned(element) ? unsignedTests : signedTests)[position],
                               lhs, rhs);
}

Value compareWithZero(Builder &b, CompareKind kind, Type element, Value x) {
  return emitCompare(b, kind, element, x, emitNumber(b, x.getType(), 0));
}

/// A compare and select is one instruction, which yields its second operand beside a NaN. Only a
/// NaN in the first needs more, and a constant bound rules that out.
Value emitFloatExtreme(Builder &b, FloatTest beats, Value lhs, Value rhs) {
  auto isNumber = [](Value value) {
    APFloat constant(0.0);
    return matchPattern(value, m_ConstantFloat(&constant)) && !constant.isNaN();
  };
  if (isNumber(rhs))
    std::swap(lhs, rhs);
  Value extreme = choose(b, arith::CmpFOp::create(b, beats, lhs, rhs), lhs, rhs);
  return isNumber(lhs) ? extreme : choose(b, isNaN(b, lhs), lhs, extreme);
}

/// Gives a remainder that has the dividend's sign the divisor's.
Value followDivisor(Builder &b, Type element, Value remainder, Value divisor) {
  Value signsDiffer =
      arith::XOrIOp::create(b, compareWithZero(b, CompareKind::Lt, element, remainder),
                            compareWithZero(b, CompareKind::Lt, element, divisor));
  Value moves = arith::AndIOp::create(b, signsDiffer,
                                      compareWithZero(b, CompareKind::Ne, element, remainder));
  return choose(b, moves, emitBinary(b, BinaryKind::Add, element, remainder, divisor), remainder);
}

Value emitFloatBinary(Builder &b, BinaryKind kind, Type element, Value lhs, Value rhs) {
  switch (kind) {
  case BinaryKind::Add:
    return arith::AddFOp::create(b, lhs, rhs);
  case BinaryKind::Sub:
    return arith::SubFOp::create(b, lhs, rhs);
  case BinaryKind::Mul:
    return arith::MulFOp::create(b, lhs, rhs);
  case BinaryKind::Div:
    return arith::DivFOp::create(b, lhs, rhs);
  case BinaryKind::Rem:
    return arith::RemFOp::create(b, lhs, rhs);
  case BinaryKind::Mod:
    return followDivisor(b, element, arith::RemFOp::create(b, lhs, rhs), rhs);
  case BinaryKind::Pow:
    return math::PowFOp::create(b, lhs, rhs);
  case BinaryKind::Min:
    return emitFloatExtreme(b, FloatTest::OLT, lhs, rhs);
  case BinaryKind::Max:
    return emitFloatExtreme(b, FloatTest::OGT, lhs, rhs);
  default:
    llvm_unreachable("the verifier keeps bitwise ops from floats");
  }
}

/// The hardware traps on a divisor of 0, and on -1 beside the least integer, so neither reaches it.
Value emitIntegerDivision(Builder &b, BinaryKind kind, Type element, Value lhs, Value rhs) {
  Type type = lhs.getType();
  Value zero = emitNumber(b, type, 0);
  Value one = emitNumber(b, type, 1);
  Value byZero = arith::CmpIOp::create(b, IntegerTest::eq, rhs, zero);
  Value divisor = choose(b, byZero, one, rhs);
  if (isUnsigned(element))
    return kind == BinaryKind::Div
               ? choose(b, byZero, zero, arith::DivUIOp::create(b, lhs, divisor))
               : arith::RemUIOp::create(b, lhs, divisor);

  Value negates = arith::CmpIOp::create(b, IntegerTest::eq, rhs, emitNumber(b, type, -1));
  divisor = choose(b, negates, one, divisor);
  if (kind == BinaryKind::Div)
    return choose(b, arith::OrIOp::create(b, byZero, negates), arith::MulIOp::create(b, lhs, rhs),
                  arith::DivSIOp::create(b, lhs, divisor));
  Value remainder = arith::RemSIOp::create(b, lhs, divisor);
  return kind == BinaryKind::Rem ? remainder : followDivisor(b, element, remainder, rhs);
}

/// LLVM leaves a shift by the width or more undefined.
Value emitShift(Builder &b, BinaryKind kind, Type element, Value lhs, Value rhs) {
  Value most = emitNumber(b, lhs.getType(), element.getIntOrFloatBitWidth() - 1);
  Value amount = arith::MinUIOp::create(b, rhs, most);
  if (kind == BinaryKind::Shr && !isUnsigned(element))
    return arith::ShRSIOp::create(b, lhs, amount);
  Value shifted = kind == BinaryKind::Shl ? Value(arith::ShLIOp::create(b, lhs, amount))
                                          : Value(arith::ShRUIOp::create(b, lhs, amount));
  return choose(b, arith::CmpIOp::create(b, IntegerTest::ugt, rhs, most),
                emitNumber(b, lhs.getType(), 0), shifted);
}

Value emitIntegerBinary(Builder &b, BinaryKind kind, Type element, Value lhs, Value rhs) {
  switch (kind) {
  case BinaryKind::Add:
    return arith::AddIOp::create(b, lhs, rhs);
  case BinaryKind::Sub:
    return arith::SubIOp::create(b, lhs, rhs);
  case BinaryKind::Mul:
    return arith::MulIOp::create(b, lhs, rhs);
  case BinaryKind::Min:
    return choose(b, emitCompare(b, CompareKind::Lt, element, lhs, rhs), lhs, rhs);
  case BinaryKind::Max:
    return choose(b, emitCompare(b, CompareKind::Gt, element, lhs, rhs), lhs, rhs);
  case BinaryKind::And:
    return arith::AndIOp::create(b, lhs, rhs);
  case BinaryKind::Or:
    return arith::OrIOp::create(b, lhs, rhs);
  case BinaryKind::Xor:
    return arith::XOrIOp::create(b, lhs, rhs);
  case BinaryKind::Shl:
  case BinaryKind::Shr:
    return emitShift(b, kind, element, lhs, rhs);
  default:
    return emitIntegerDivision(b, kind, element, lhs, rhs);
  }
}

Value emitUnary(Builder &b, UnaryKind kind, Type element, Value x) {
  auto number = [&](double value) { return emitNumber(b, x.getType(), value); };
  auto apply = [&](BinaryKind op, Value lhs, Value rhs) {
    return emitBinary(b, op, element, lhs, rhs);
  };
  auto isNegative = [&] { return compareWithZero(b, CompareKind::Lt, element, x); };
  switch (kind) {
  case UnaryKind::Abs:
    return element.isFloat() ? math::AbsFOp::create(b, x)
                             : choose(b, isNegative(), emitUnary(b, UnaryKind::Neg, element, x), x);
  case UnaryKind::Neg:
    return element.isFloat() ? arith::NegFOp::create(b, x) : apply(BinaryKind::Sub, number(0), x);
  case UnaryKind::Sign: {
    Value capped = choose(b, compareWithZero(b, CompareKind::Gt, element, x), number(1), x);
    return choose(b, isNegative(), number(-1), capped);
  }
  case UnaryKind::Not:
    return apply(BinaryKind::Xor, x, number(-1));
  case UnaryKind::Relu:
    return apply(BinaryKind::Max, x, number(0));
  case UnaryKind::Floor:
    return math::FloorOp::create(b, x);
  case UnaryKind::Ceil:
    return math::CeilOp::create(b, x);
  case UnaryKind::Round:
    return math::RoundEvenOp::create(b, x);
  case UnaryKind::Sqrt:
    return math::SqrtOp::create(b, x);
  case UnaryKind::Exp:
    return math::ExpOp::create(b, x);
  case UnaryKind::Log:
    return math::LogOp::create(b, x);
  case UnaryKind::Erf:
    return math::ErfOp::create(b, x);
  case UnaryKind::Tanh:
    return math::TanhOp::create(b, x);
  case UnaryKind::Sigmoid: {
    Value decay = math::ExpOp::create(b, arith::NegFOp::create(b, x));
    Value one = number(1);
    return apply(BinaryKind::Div, one, apply(BinaryKind::Add, decay, one));
  }
  case UnaryKind::Gelu: {
    Value erf = math::ErfOp::create(b, apply(BinaryKind::Mul, x, number(std::numbers::sqrt2 / 2)));
    Value half = apply(BinaryKind::Mul, x, number(0.5));
    return apply(BinaryKind::Mul, half, apply(BinaryKind::Add, erf, number(1)));
  }
  case UnaryKind::Sin:
    return math::SinOp::create(b, x);
  case UnaryKind::Cos:
    return math::CosOp::create(b, x);
  case UnaryKind::Tan:
    return math::TanOp::create(b, x);
  case UnaryKind::Asin:
    return math::AsinOp::create(b, x);
  case UnaryKind::Acos:
    return math::AcosOp::create(b, x);
  case UnaryKind::Atan:
    return math::AtanOp::create(b, x);
  case UnaryKind::Sinh:
    return math::SinhOp::create(b, x);
  case UnaryKind::Cosh:
    return math::CoshOp::create(b, x);
  case UnaryKind::Asinh:
    return math::AsinhOp::create(b, x);
  case UnaryKind::Acosh:
    return math::AcoshOp::create(b, x);
  case UnaryKind::Atanh:
    return math::AtanhOp::create(b, x);
  case UnaryKind::IsNaN:
    return isNaN(b, x);
  }
  llvm_unreachable("unknown unary kind");
}

/// Floats hold the bounds of a small type exactly, so two instructions clamp before converting.
Value emitSmallSaturatingCast(Builder &b, Value value, Type to) {
  auto number = [&](double x) { return emitNumber(b, value.getType(), x); };
  auto keepIf = [&](FloatTest test, Value bound) {
    value = choose(b, arith::CmpFOp::create(b, test, value, bound), value, bound);
  };
  double count = std::ldexp(1.0, static_cast<int>(to.getIntOrFloatBitWidth()));
  double least = isUnsigned(to) ? 0 : -count / 2;
  // A NaN becomes the lower bound.
  if (least != 0)
    keepIf(FloatTest::ORD, number(0));
  keepIf(FloatTest::OGT, number(least));
  keepIf(FloatTest::OLT, number(least + count - 1));
  Value wide = arith::FPToSIOp::create(b, withElement(value.getType(), b.getI32Type()), value);
  return arith::TruncIOp::create(b, withElement(value.getType(), scalarTypeOf(to)), wide);
}

/// To the nearest, ties to even. LLVM would call a function for each lane, or on a CPU with bf16
/// take an instruction that flushes subnormal numbers.
Value emitRoundingToBF16(Builder &b, Value value) {
  auto like = [&](Type element) { return withElement(value.getType(), element); };
  auto number = [&](int bits) { return emitNumber(b, like(b.getI32Type()), bits); };
  Value bits = arith::BitcastOp::create(b, like(b.getI32Type()), value);
  Value isOdd = arith::AndIOp::create(b, arith::ShRUIOp::create(b, bits, number(16)), number(1));
  Value rounded = arith::AddIOp::create(b, arith::AddIOp::create(b, bits, number(0x7fff)), isOdd);
  Value quiet = arith::OrIOp::create(b, bits, number(0x400000));
  Value upper = arith::ShRUIOp::create(b, choose(b, isNaN(b, value), quiet, rounded), number(16));
  return arith::BitcastOp::create(b, like(b.getBF16Type()),
                                  arith::TruncIOp::create(b, like(b.getI16Type()), upper));
}

Value emitWideningToF32(Builder &b, Value value, Type from) {
  auto like = [&](Type element) { return withElement(value.getType(), element); };
  if (!from.isBF16())
    return arith::ExtFOp::create(b, like(b.getF32Type()), value);
  Value bits = arith::BitcastOp::create(b, like(b.getI16Type()), value);
  bits = arith::ExtUIOp::create(b, like(b.getI32Type()), bits);
  bits = arith::ShLIOp::create(b, bits, emitNumber(b, bits.getType(), 16));
  return arith::BitcastOp::create(b, like(b.getF32Type()), bits);
}

Value emitSaturatingCast(Builder &b, Value value, Type to) {
  if (to.getIntOrFloatBitWidth() <= 16)
    return emitSmallSaturatingCast(b, value, to);
  Type type = withElement(value.getType(), scalarTypeOf(to));
  int bits = static_cast<int>(to.getIntOrFloatBitWidth());
  double limit = std::ldexp(1.0, isUnsigned(to) ? bits : bits - 1);
  auto clamp = [&](FloatTest test, double bound, Value replacement, Value otherwise) {
    Value beyond = arith::CmpFOp::create(b, test, value, emitNumber(b, value.getType(), bound));
    return choose(b, beyond, replacement, otherwise);
  };
  Value result = isUnsigned(to) ? Value(arith::FPToUIOp::create(b, type, value))
                                : Value(arith::FPToSIOp::create(b, type, value));
  result =
      clamp(FloatTest::OGE, limit, emitConstant(b, type, identityOf(BinaryKind::Min, to)), result);
  result = clamp(FloatTest::OLE, isUnsigned(to) ? 0 : -limit,
                 emitConstant(b, type, identityOf(BinaryKind::Max, to)), result);
  return clamp(FloatTest::UNO, 0, emitNumber(b, type, 0), result);
}

} // namespace

Type scalarTypeOf(Type element) {
  return element.isInteger()
             ? IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth())
             : element;
}

Value emitNumber(Builder &b, Type type, double number) {
  Type element = getElementTypeOrSelf(type);
  if (element.isFloat())
    return emitConstant(b, type, b.getFloatAttr(element, number));
  APInt bits(64, static_cast<int64_t>(number));
  return emitConstant(b, type,
                      b.getIntegerAttr(element, bits.trunc(element.getIntOrFloatBitWidth())));
}

TypedAttr identityOf(BinaryKind kind, Type element) {
  bool extreme = kind == BinaryKind::Min || kind == BinaryKind::Max;
  bool least = kind == BinaryKind::Max;
  int neutral = kind == BinaryKind::Mul ? 1 : 0;
  if (auto type = dyn_cast<FloatType>(element))
    return extreme ? FloatAttr::get(type, APFloat::getInf(type.getFloatSemantics(), least))
                   : FloatAttr::get(type, neutral);
  unsigned bits = element.getIntOrFloatBitWidth();
  APInt value(bits, neutral);
  if (extreme && isUnsigned(element))
    value = least ? APInt::getMinValue(bits) : APInt::getMaxValue(bits);
  else if (extreme)
    value = least ? APInt::getSignedMinValue(bits) : APInt::getSignedMaxValue(bits);
  return IntegerAttr::get(scalarTypeOf(element), value);
}

Value emitBinary(Builder &b, BinaryKind kind, Type element, Value lhs, Value rhs) {
  return (element.isFloat() ? emitFloatBinary : emitIntegerBinary)(b, kind, element, lhs, rhs);
}

Value emitCast(Builder &b, Value value, Type from, Type to) {
  if (scalarTypeOf(from) == scalarTypeOf(to))
    return value;
  Type f32 = b.getF32Type();
  if (isNarrowFloat(from))
    return emitCast(b, emitWideningToF32(b, value, from), f32, to);
  if (from.isF32() && to.isBF16())
    return emitRoundingToBF16(b, value);
  if (to.isInteger(1))
    return compareWithZero(b, CompareKind::Ne, from, value);

  Type type = withElement(value.getType(), scalarTypeOf(to));
  bool widens = to.getIntOrFloatBitWidth() > from.getIntOrFloatBitWidth();
  if (from.isFloat() && to.isFloat())
    return widens ? Value(arith::ExtFOp::create(b, type, value))
                  : Value(arith::TruncFOp::create(b, type, value));
  if (from.isFloat())
    return emitSaturatingCast(b, value, to);
  if (to.isFloat())
    return isUnsigned(from) ? Value(arith::UIToFPOp::create(b, type, value))
                            : Value(arith::SIToFPOp::create(b, type, value));
  if (!widens)
    return arith::TruncIOp::create(b, type, value);
  return isUnsigned(from) ? Value(arith::ExtUIOp::create(b, type, value))
                          : Value(arith::ExtSIOp::create(b, type, value));
}

std::pair<Value, Value> emitResolvedIndex(Builder &b, Value index, Type element, Value extent) {
  Value at = emitCast(b, index, element, b.getI64Type());
  if (!isUnsigned(element))
    at = choose(b, compareWithZero(b, CompareKind::Lt, b.getI64Type(), at),
                arith::AddIOp::create(b, at, extent), at);
  return {at, arith::CmpIOp::create(b, IntegerTest::ult, at, extent)};
}

BinaryKind combinerOf(ReduceKind kind) {
  switch (kind) {
  case ReduceKind::Product:
    return BinaryKind::Mul;
  case ReduceKind::Min:
    return BinaryKind::Min;
  case ReduceKind::Max:
    return BinaryKind::Max;
  default:
    return BinaryKind::Add;
  }
}

Value emitElementwise(Builder &b, Operation *op, ValueRange operands) {
  Type stored = elementOf(op->getOperand(0));
  Type result = elementOf(op->getResult(0));
  if (isa<SelectOp>(op))
    return choose(b, operands[0], operands[1], operands[2]);
  if (isa<BitcastOp>(op))
    return arith::BitcastOp::create(b, scalarTypeOf(result), operands[0]);
  if (isa<CastOp>(op))
    return emitCast(b, operands[0], stored, result);

  // 16-bit floats are for storage: each op computes in f32 and rounds once.
  Type element = isNarrowFloat(stored) ? b.getF32Type() : stored;
  auto wide =
      llvm::map_to_vector(operands, [&](Value x) { return emitCast(b, x, stored, element); });
  Value value;
  if (auto compare = dyn_cast<CompareOp>(op))
    value = emitCompare(b, compare.getKind(), element, wide[0], wide[1]);
  else if (auto unary = dyn_cast<UnaryOp>(op))
    value = emitUnary(b, unary.getKind(), element, wide[0]);
  else
    value = emitBinary(b, cast<BinaryOp>(op).getKind(), element, wide[0], wide[1]);
  if (auto arithmetic = value.getDefiningOp<arith::ArithFastMathInterface>();
      arithmetic && op->hasAttr(contractAttribute))
    arithmetic->setAttr(
        arithmetic.getFastMathAttrName(),
        arith::FastMathFlagsAttr::get(b.getContext(), arith::FastMathFlags::contract));
  return result == stored ? emitCast(b, value, element, stored) : value;
}

} // namespace ingot
