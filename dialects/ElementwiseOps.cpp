#include "dialects/GraphBuilder.h"

using namespace mlir;

namespace ingot {
namespace {

Shape broadcastOperands(Operation *op, Conditions &conditions) {
  Shape shape = shapeOf(op->getOperand(0));
  for (Value operand : op->getOperands().drop_front())
    shape = conditions.broadcast(shape, shapeOf(operand));
  return shape;
}

void requireElement(bool suits, StringRef kind, Type element) {
  if (!suits)
    throw ShapeError("{0} is not defined for {1}", kind, elementName(element));
}

} // namespace

RankedTensorType UnaryOp::inferType(Conditions &) {
  using enum UnaryKind;
  Type element = elementOf(getInput());
  bool suits = element.isFloat();
  if (getKind() == Not)
    suits = element.isInteger();
  else if (llvm::is_contained({Abs, Neg, Sign, Relu}, getKind()))
    suits = !element.isInteger(1);
  requireElement(suits, stringifyEnum(getKind()), element);
  return tensorType(shapeOf(getInput()),
                    getKind() == IsNaN ? IntegerType::get(getContext(), 1) : element);
}

RankedTensorType BinaryOp::inferType(Conditions &conditions) {
  using enum BinaryKind;
  Type element = commonElement(getOperands());
  bool suits = getKind() == Pow ? element.isFloat() : !element.isInteger(1);
  if (llvm::is_contained({And, Or, Xor}, getKind()))
    suits = element.isInteger();
  else if (getKind() == Shl || getKind() == Shr)
    suits &= element.isInteger();
  requireElement(suits, stringifyEnum(getKind()), element);
  return tensorType(broadcastOperands(*this, conditions), element);
}

RankedTensorType CompareOp::inferType(Conditions &conditions) {
  commonElement(getOperands());
  return tensorType(broadcastOperands(*this, conditions), IntegerType::get(getContext(), 1));
}

RankedTensorType SelectOp::inferType(Conditions &conditions) {
  return tensorType(broadcastOperands(*this, conditions),
                    commonElement(getOperands().drop_front()));
}

RankedTensorType CastOp::inferType(Conditions &) {
  return tensorType(shapeOf(getInput()), getType().getElementType());
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : OpFoldResult();
}

RankedTensorType BitcastOp::inferType(Conditions &) {
  Type from = elementOf(getInput());
  Type to = getType().getElementType();
  if (from.getIntOrFloatBitWidth() != to.getIntOrFloatBitWidth())
    throw ShapeError("{0} and {1} are not equally wide", elementName(from), elementName(to));
  return tensorType(shapeOf(getInput()), to);
}

RankedTensorType DropoutOp::inferType(Conditions &) { return getInput().getType(); }

Value DropoutOp::buildInferenceValue(GraphBuilder &builder, unsigned number) {
  if (number == 0)
    return getInput();
  Value mask = getOperation()->getResult(number);
  return builder.broadcast(builder.scalar(1, elementOf(mask)), shapeOf(mask));
}

RankedTensorType BatchNormOp::inferType(Conditions &conditions) {
  Type element = commonElement(getOperands());
  requireElement(element.isFloat(), "batch norm", element);
  Shape shape = shapeOf(getInput());
  if (getAxis() >= shape.size())
    throw ShapeError("the input {0} has no axis {1}", toString(shape), getAxis());
  for (Value statistic : getOperands().drop_front()) {
    if (rankOf(statistic) != 1)
      throw ShapeError("a statistic has the shape {0}, but must be a vector",
                       toString(shapeOf(statistic)));
    conditions.requireEqual(shapeOf(statistic)[0], shape[getAxis()],
                            "a statistic's length and the channel count");
  }
  return getInput().getType();
}

Value BatchNormOp::buildInferenceValue(GraphBuilder &builder, unsigned number) {
  if (number > 2)
    return {};
  if (number > 0)
    return number == 1 ? getMean() : getVariance();

  Value epsilon = builder.scalar(getEpsilon().convertToDouble(), elementOf(getInput()));
  Value deviation = builder.unary(UnaryKind::Sqrt, builder.add(getVariance(), epsilon));
  Shape along(rankOf(getInput()), 1);
  along[getAxis()] = shapeOf(getInput())[getAxis()];
  // Centring first keeps an input with a large mean accurate.
  Value centred = builder.sub(getInput(), builder.reshape(getMean(), along));
  Value scaled = builder.mul(centred, builder.reshape(builder.div(getScale(), deviation), along));
  return builder.add(scaled, builder.reshape(getBias(), along));
}

} // namespace ingot
