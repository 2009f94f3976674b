#include "dialects/GraphBuilder.h"

#include "dialects/SmallTensor.h"

#include "llvm/ADT/APSInt.h"

using namespace mlir;

namespace ingot {

Value GraphBuilder::finish(Operation *detached) {
  OwningOpRef<Operation *> op(detached);
  Conditions conditions;
  op.get()->getResult(0).setType(llvm::cast<ShapeRule>(op.get()).inferType(conditions));
  require(conditions);
  if (Value folded = foldSmallTensor(*this, op.get()))
    return folded;
  SmallVector<OpFoldResult, 1> results;
  if (succeeded(op.get()->fold(results)) && !results.empty())
    return llvm::cast<Value>(results.front());
  return builder.insert(op.release())->getResult(0);
}

Value GraphBuilder::rebuild(Operation *op, ValueRange operands) {
  Operation *copy = op->clone();
  copy->setOperands(operands);
  copy->setLoc(loc);
  return finish(copy);
}

void GraphBuilder::require(const Conditions &conditions) {
  if (checks == Checks::Emit)
    for (const Conditions::Check &check : conditions.checks())
      RequireOp::create(builder, loc, check.zero, check.message);
}

Value GraphBuilder::constant(DenseElementsAttr value) {
  return ConstantOp::create(builder, loc, value.getType(), value);
}

Value GraphBuilder::scalar(double value, Type element) {
  if (element.isInteger()) {
    llvm::APSInt whole(64, /*isUnsigned=*/false);
    bool isExact = false;
    // This saturates, and gives 0 for NaN, as a cast in a kernel does.
    APFloat(value).convertToInteger(whole, APFloat::rmTowardZero, &isExact);
    return extents({whole.getExtValue()}, {}, element);
  }
  return constant(DenseElementsAttr::get(RankedTensorType::get({}, element),
                                         Attribute(FloatAttr::get(element, value))));
}

Value GraphBuilder::extents(ArrayRef<Extent> values, ArrayRef<int64_t> shape, Type element) {
  auto type = RankedTensorType::get(shape, element);
  SmallVector<APInt> fixed;
  for (const Extent &value : values) {
    std::optional<int64_t> number = value.constant();
    if (!number)
      return ExtentsOp::create(builder, loc, type, values);
    fixed.push_back(APInt(64, *number).trunc(element.getIntOrFloatBitWidth()));
  }
  return constant(DenseElementsAttr::get(type, fixed));
}

Value GraphBuilder::iota(const Extent &length) {
  return create<IotaOp>(tensorType({length}, builder.getI64Type()));
}

Value GraphBuilder::parameter(GlobalOp global) {
  return ParameterOp::create(builder, loc, global.getType(), global.getSymName(),
                             global.getKind() == ParameterKind::Mutable);
}

Value GraphBuilder::withRank(Value input, int64_t rank) {
  Shape shape = shapeOf(input);
  if (rank <= rankOf(input))
    return input;
  shape.insert(shape.begin(), rank - rankOf(input), 1);
  return reshape(input, shape);
}

SmallVector<Value, 3> GraphBuilder::withOneRank(ValueRange values) {
  int64_t rank = 0;
  for (Value value : values)
    rank = std::max(rank, rankOf(value));
  return llvm::map_to_vector<3>(values, [&](Value value) { return withRank(value, rank); });
}

Value GraphBuilder::unary(UnaryKind kind, Value input) {
  return create<UnaryOp>(input.getType(), kind, input);
}

Value GraphBuilder::binary(BinaryKind kind, Value lhs, Value rhs) {
  auto operands = withOneRank({lhs, rhs});
  return create<BinaryOp>(lhs.getType(), kind, operands[0], operands[1]);
}

Value GraphBuilder::compare(CompareKind kind, Value lhs, Value rhs) {
  auto operands = withOneRank({lhs, rhs});
  return create<CompareOp>(lhs.getType(), kind, operands[0], operands[1]);
}

Value GraphBuilder::select(Value condition, Value onTrue, Value onFalse) {
  if (!elementOf(condition).isInteger(1))
    throw ShapeError("the condition must be bool, not {0}", elementName(elementOf(condition)));
  auto operands = withOneRank({condition, onTrue, onFalse});
  return create<SelectOp>(onTrue.getType(), operands[0], operands[1], operands[2]);
}

Value GraphBuilder::cast(Value input, Type element) {
  return create<CastOp>(tensorType(shapeOf(input), element), input);
}

Value GraphBuilder::broadcast(Value input, ArrayRef<Extent> shape) {
  return create<BroadcastOp>(tensorType(shape, elementOf(input)),
                             withRank(input, static_cast<int64_t>(shape.size())));
}

Value GraphBuilder::matmul(Value lhs, Value rhs) {
  auto operands = withOneRank({lhs, rhs});
  return create<MatMulOp>(lhs.getType(), operands[0], operands[1]);
}

Value GraphBuilder::reshape(Value input, ArrayRef<Extent> shape) {
  return create<ReshapeOp>(tensorType(shape, elementOf(input)), input);
}

Value GraphBuilder::transpose(Value input, ArrayRef<int64_t> perm) {
  return create<TransposeOp>(input.getType(), input, perm);
}

Value GraphBuilder::moveAxis(Value input, int64_t from, int64_t to) {
  int64_t rank = rankOf(input);
  if (from < 0 || to < 0 || from >= rank || to >= rank)
    throw ShapeError("a tensor of rank {0} has no axis {1}", rank,
                     from < 0 || from >= rank ? from : to);
  auto perm = llvm::to_vector(llvm::seq(rank));
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + to, from);
  return transpose(input, perm);
}

Value GraphBuilder::slice(Value input, ArrayRef<Extent> starts, ArrayRef<int64_t> steps,
                          ArrayRef<Extent> sizes) {
  return create<SliceOp>(tensorType(sizes, elementOf(input)), input, starts, steps);
}

Value GraphBuilder::sliceAxis(Value input, int64_t axis, const Extent &start, const Extent &size) {
  Shape sizes = shapeOf(input);
  Shape starts(sizes.size(), 0);
  starts[axis] = start;
  sizes[axis] = size;
  return slice(input, starts, SmallVector<int64_t>(sizes.size(), 1), sizes);
}

Value GraphBuilder::concat(ValueRange inputs, int64_t axis) {
  return create<ConcatOp>(tensorType({}, builder.getF32Type()), inputs, axis);
}

Value GraphBuilder::pad(Value input, ArrayRef<Extent> low, ArrayRef<Extent> high, Value fill) {
  return create<PadOp>(input.getType(), input, fill ? fill : scalar(0, elementOf(input)), low,
                       high);
}

Value GraphBuilder::gather(Value input, ValueRange indices, ArrayRef<int64_t> sources,
                           ArrayRef<Extent> shape) {
  return create<GatherOp>(tensorType(shape, elementOf(input)), input, indices, sources);
}

Value GraphBuilder::conv(Value input, Value filter, const Window &window, int64_t groups) {
  return create<ConvOp>(input.getType(), input, filter, window.strides, window.dilations,
                        window.low, window.high, groups);
}

Value GraphBuilder::convTranspose(Value input, Value filter, const Window &window, int64_t groups) {
  return create<ConvTransposeOp>(input.getType(), input, filter, window.strides, window.dilations,
                                 window.low, window.high, groups);
}

Value GraphBuilder::cumulate(BinaryKind kind, Value input, int64_t axis) {
  return create<CumulateOp>(input.getType(), kind, input, axis);
}

Value GraphBuilder::scatter(ScatterKind kind, Value input, Value updates, ValueRange indices,
                            ArrayRef<int64_t> sources) {
  return create<ScatterOp>(input.getType(), kind, input, updates, indices, sources);
}

Value GraphBuilder::argsort(Value input, const Extent &count, bool descending) {
  return create<ArgSortOp>(tensorType({count}, builder.getI64Type()), input, descending);
}

Value GraphBuilder::pool(PoolKind kind, Value input, const Window &window) {
  return create<PoolOp>(input.getType(), kind, input, window.taps, window.strides, window.dilations,
                        window.low, window.high);
}

Value GraphBuilder::reduce(ReduceKind kind, Value input, ArrayRef<int64_t> axes) {
  return create<ReduceOp>(input.getType(), kind, input, axes);
}

Value GraphBuilder::softmax(Value input, bool log) {
  if (!elementOf(input).isFloat())
    throw ShapeError("softmax is not defined for {0}", elementName(elementOf(input)));
  return create<SoftmaxOp>(input.getType(), input, log);
}

Value GraphBuilder::layerNorm(Value input, double epsilon) {
  if (!elementOf(input).isFloat())
    throw ShapeError("layer norm is not defined for {0}", elementName(elementOf(input)));
  return create<LayerNormOp>(input.getType(), input, APFloat(epsilon));
}

} // namespace ingot
