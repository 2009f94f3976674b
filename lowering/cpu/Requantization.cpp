// Shortens the epilogues of integer products, which take as long as a shallow product itself.
#include "lowering/ScalarOps.h"
#include "lowering/cpu/PrepareNarrow.h"

using namespace mlir;

namespace ingot {
namespace {

bool isKind(Operation *op, BinaryKind kind) {
  auto binary = dyn_cast_if_present<BinaryOp>(op);
  return binary && binary.getKind() == kind;
}

bool isKind(Operation *op, UnaryKind kind) {
  auto unary = dyn_cast_if_present<UnaryOp>(op);
  return unary && unary.getKind() == kind;
}

/// The one op that uses the result of `op`, if that is its first operand.
Operation *onlyUserOf(Operation *op) {
  if (!op || !op->hasOneUse() || op->use_begin()->getOperandNumber() != 0)
    return nullptr;
  return *op->user_begin();
}

/// Whether dividing all operands of `op` by a positive number does the same to its result.
bool commutesWithScaling(Operation *op, ParameterAnalysis &parameters) {
  using enum BinaryKind;
  return isKind(op, UnaryKind::Relu) || ((isKind(op, Add) || isKind(op, Min) || isKind(op, Max)) &&
                                         parameters.isParameterOnly(op->getOperand(1)));
}

void allowContraction(Operation *op) {
  op->setAttr(contractAttribute, UnitAttr::get(op->getContext()));
}

/// The positive constant that `op` divides by, if only a rounding follows it.
std::optional<double> quantizationStepOf(Operation *op) {
  if (!isKind(op, BinaryKind::Div) || !isKind(onlyUserOf(op), UnaryKind::Round) ||
      op->getOperand(0).getType() != op->getResult(0).getType())
    return std::nullopt;
  std::optional<double> step = floatSplatOf(op->getOperand(1));
  return step > 0 ? step : std::nullopt;
}

/// round((sums * scale + bias) / step) -> round(sums * (scale / step) + bias / step), as
/// QLinearConv is defined. Returns the rounding, or null if none follows `scaling`.
Operation *foldOutputScale(RewriterBase &rewriter, Operation *scaling,
                           ParameterAnalysis &parameters) {
  SmallVector<Operation *> chain{scaling};
  Operation *next = onlyUserOf(scaling);
  if (isKind(next, UnaryKind::Round))
    return next;
  for (; commutesWithScaling(next, parameters); next = onlyUserOf(next))
    chain.push_back(next);
  std::optional<double> step = quantizationStepOf(next);
  if (!step)
    return nullptr;

  for (Operation *op : llvm::make_filter_range(chain, llvm::IsaPred<BinaryOp>)) {
    rewriter.setInsertionPoint(op);
    GraphBuilder g(rewriter, op->getLoc());
    op->setOperand(1, g.div(op->getOperand(1), g.scalar(*step, elementOf(op->getResult(0)))));
    allowContraction(op);
  }
  Operation *rounding = onlyUserOf(next);
  rewriter.replaceOp(next, next->getOperand(0));
  return rounding;
}

/// round((a * sa + b * sb) / step) -> round(a * (sa / step) + b * (sb / step)), where `a` is
/// `steps`. That is a residual connection, and a Relu may come before the division.
void foldResidualScales(RewriterBase &rewriter, Operation *steps) {
  Operation *scaling = onlyUserOf(steps);
  if (!isKind(scaling, BinaryKind::Mul) || !scaling->hasOneUse())
    return;
  Operation *add = *scaling->user_begin();
  Operation *division = onlyUserOf(add);
  if (isKind(division, UnaryKind::Relu))
    division = onlyUserOf(division);
  std::optional<double> step = quantizationStepOf(division);
  if (!step || !isKind(add, BinaryKind::Add) || !llvm::all_of(add->getOperands(), [](Value term) {
        Operation *mul = term.getDefiningOp();
        return isKind(mul, BinaryKind::Mul) && floatSplatOf(mul->getOperand(1));
      }))
    return;

  rewriter.setInsertionPoint(add);
  GraphBuilder g(rewriter, add->getLoc());
  for (OpOperand &term : add->getOpOperands()) {
    Operation *mul = rewriter.clone(*term.get().getDefiningOp());
    rewriter.setInsertionPoint(mul);
    mul->setOperand(1, g.div(mul->getOperand(1), g.scalar(*step, elementOf(term.get()))));
    allowContraction(mul);
    term.set(mul->getResult(0));
    rewriter.setInsertionPoint(add);
  }
  allowContraction(add);
  rewriter.replaceOp(division, division->getOperand(0));
}

/// float(int(saturate(x + zero)) - zero) -> clamp(x), where nothing else reads the bytes.
/// Returns the clamp, or null.
Operation *skipBytes(RewriterBase &rewriter, Operation *rounding) {
  Operation *next = onlyUserOf(rounding);
  auto take = [&](bool matches) {
    return matches ? std::exchange(next, onlyUserOf(next)) : nullptr;
  };
  Operation *add = take(isKind(next, BinaryKind::Add));
  Operation *toBytes = take(isa_and_present<CastOp>(next));
  Operation *toWords = take(isa_and_present<CastOp>(next));
  Operation *sub = take(isKind(next, BinaryKind::Sub));
  Operation *toFloats = take(isa_and_present<CastOp>(next));
  Value rounded = rounding->getResult(0);
  if (!toBytes || !toWords || !toFloats || !elementOf(toBytes->getResult(0)).isInteger(8) ||
      !elementOf(toWords->getResult(0)).isSignlessInteger(32) ||
      toFloats->getResult(0).getType() != rounded.getType())
    return nullptr;
  std::optional<double> zero = add ? floatSplatOf(add->getOperand(1)) : 0;
  auto taken = sub ? dyn_cast_or_null<IntegerAttr>(splatOf(sub->getOperand(1)))
                   : rewriter.getI32IntegerAttr(0);
  if (!zero || !taken || *zero != static_cast<double>(taken.getInt()))
    return nullptr;

  rewriter.setInsertionPoint(toFloats);
  GraphBuilder g(rewriter, toFloats->getLoc());
  double least = (elementOf(toBytes->getResult(0)).isUnsignedInteger() ? 0 : -128) - *zero;
  Value raised = g.binary(BinaryKind::Max, rounded, g.scalar(least, elementOf(rounded)));
  Value clamped = g.binary(BinaryKind::Min, raised, g.scalar(least + 255, elementOf(rounded)));
  rewriter.replaceOp(toFloats, clamped);
  return clamped.getDefiningOp();
}

} // namespace

void simplifyRequantization(RewriterBase &rewriter, func::FuncOp function,
                            ParameterAnalysis &parameters) {
  SmallVector<Operation *> scalings;
  function.walk([&](Operation *product) {
    if (!isa<PackedMatMulOp, WinogradConvOp>(product) ||
        !elementOf(product->getResult(0)).isSignlessInteger(32))
      return;
    Operation *next = onlyUserOf(product);
    while (isa_and_present<ReshapeOp, TransposeOp>(next) || isKind(next, BinaryKind::Add) ||
           isKind(next, BinaryKind::Sub))
      next = onlyUserOf(next);
    if (isa_and_present<CastOp>(next) && elementOf(next->getResult(0)).isF32() &&
        isKind(onlyUserOf(next), BinaryKind::Mul))
      scalings.push_back(onlyUserOf(next));
  });
  for (Operation *scaling : scalings)
    if (Operation *rounding = foldOutputScale(rewriter, scaling, parameters))
      foldResidualScales(rewriter, skipBytes(rewriter, rounding));
}

} // namespace ingot
