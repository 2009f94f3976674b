#include "lowering/cpu/VectorMath.h"

#include "lowering/Emitter.h"
#include "lowering/cpu/Approximations.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;

namespace ingot::cpu {
namespace {

/// A function of `input`, as the ops that spell it, each the only user of the one before.
struct Formula {
  Function function = Function::Exp;
  Value input;
  SmallVector<Operation *, 4> ops;

  /// Takes in the next op, if it is an `Op` whose other operand is `wanted`.
  template <typename Op>
  bool extend(function_ref<bool(Value)> wanted) {
    Value last = ops.back()->getResult(0);
    auto user = last.hasOneUse() ? dyn_cast<Op>(*last.user_begin()) : Op();
    bool isLeft = user && user.getLhs() == last;
    if (!user || (isLeft && isa<arith::DivFOp>(user)) ||
        !wanted(isLeft ? user.getRhs() : user.getLhs()))
      return false;
    ops.push_back(user);
    return true;
  }
};

bool isOne(Value value) { return matchPattern(value, m_OneFloat()); }

/// x in `x * factor`, or null.
Value unscaled(Value value, double factor) {
  auto product = value.getDefiningOp<arith::MulFOp>();
  APFloat constant(0.0F);
  bool matches = product && matchPattern(product.getRhs(), m_ConstantFloat(&constant)) &&
                 constant.convertToFloat() == static_cast<float>(factor);
  return matches ? product.getLhs() : Value();
}

Function functionOf(Operation *op) {
  if (isa<math::ExpOp>(op))
    return Function::Exp;
  if (isa<math::LogOp>(op))
    return Function::Log;
  return isa<math::ErfOp>(op) ? Function::Erf : Function::Tanh;
}

/// The longest formula that starts with `op` and has an approximation as a whole.
Formula formulaFrom(Operation *op) {
  Formula formula{.ops = {op}};
  Value argument = op->getOperand(0);
  if (auto negation = argument.getDefiningOp<arith::NegFOp>(); negation && isa<math::ExpOp>(op)) {
    Value x = negation.getOperand();
    if (formula.extend<arith::AddFOp>(isOne) && formula.extend<arith::DivFOp>(isOne)) {
      bool gatesItself = formula.extend<arith::MulFOp>([&](Value other) { return other == x; });
      return {gatesItself ? Function::Swish : Function::Sigmoid, x, formula.ops};
    }
  }
  if (Value x = unscaled(argument, std::numbers::sqrt2 / 2); x && isa<math::ErfOp>(op))
    if (formula.extend<arith::AddFOp>(isOne) &&
        formula.extend<arith::MulFOp>([&](Value other) { return unscaled(other, 0.5) == x; }))
      return {Function::Gelu, x, formula.ops};
  return {functionOf(op), argument, {op}};
}

/// Calls the libm function that has the op's name, once for each lane.
Value callLibm(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type type = getElementTypeOrSelf(op->getResult(0));
  std::string name = op->getName().stripDialect().str() + (type.isF32() ? "f" : "");
  auto function = declareFunction(op->getParentOfType<ModuleOp>(), name, type, type);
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
  SmallVector<Operation *> approximated;
  root->walk([&](Operation *op) {
    if (isa<math::ExpOp, math::LogOp, math::ErfOp, math::TanhOp>(op) &&
        getElementTypeOrSelf(op->getResult(0)).isF32()) {
      approximated.push_back(op);
    } else if (isa<math::ErfOp, math::TanhOp, math::AsinhOp, math::AcoshOp, math::AtanhOp>(op)) {
      op->getResult(0).replaceAllUsesWith(callLibm(op));
      op->erase();
    }
  });
  for (Operation *first : approximated) {
    Formula formula = formulaFrom(first);
    Operation *last = formula.ops.back();
    ImplicitLocOpBuilder builder(last->getLoc(), last);
    last->getResult(0).replaceAllUsesWith(
        emitApproximation(builder, target, formula.function, formula.input));
    for (Operation *op : llvm::reverse(formula.ops))
      op->erase();
  }
}

} // namespace ingot::cpu
