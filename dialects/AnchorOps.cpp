#include "dialects/Limits.h"
#include "dialects/Ops.h"

using namespace mlir;

namespace ingot {
namespace {

Type numericElement(ValueRange operands) {
  Type element = commonElement(operands);
  if (element.isInteger(1))
    throw ShapeError("the operands must be numbers, not booleans");
  return element;
}

Shape productShape(ArrayRef<Extent> lhs, ArrayRef<Extent> rhs, Conditions &conditions) {
  if (lhs.size() < 2 || lhs.size() != rhs.size())
    throw ShapeError("cannot multiply {0} by {1}: both need one rank, 2 or more", toString(lhs),
                     toString(rhs));
  conditions.requireEqual(lhs.back(), rhs[rhs.size() - 2],
                          "the inner extents of " + toString(lhs) + " times " + toString(rhs));
  Shape shape = conditions.broadcast(lhs.drop_back(2), rhs.drop_back(2));
  shape.append({lhs[lhs.size() - 2], rhs.back()});
  return shape;
}

RankedTensorType rowsOf(Value input) {
  if (rankOf(input) == 0)
    throw ShapeError("a scalar has no axis to normalise");
  return cast<RankedTensorType>(input.getType());
}

template <typename Op>
Window windowOf(Op op) {
  return {llvm::to_vector(op.getFilter().getType().getShape().drop_back(2)),
          llvm::to_vector(op.getStrides()), llvm::to_vector(op.getDilations()), Shape(op.getLow()),
          Shape(op.getHigh())};
}

template <typename Op>
RankedTensorType convolutionType(Op op, Conditions &conditions) {
  RankedTensorType filter = op.getFilter().getType();
  if (!filter.hasStaticShape() || filter.getRank() < 3)
    throw ShapeError("the filter needs a fixed shape of rank 3 or more, not {0}",
                     toString(shapeOf(filter)));
  Shape input = shapeOf(op.getInput());
  Shape shape = std::is_same_v<Op, ConvOp> ? op.window().positions(input, conditions)
                                           : op.window().coverage(input, conditions);
  auto groups = static_cast<int64_t>(op.getGroups());
  int64_t outputs = filter.getShape().back();
  if (groups < 1 || outputs % groups != 0)
    throw ShapeError("{0} output channels cannot form {1} groups", outputs, groups);
  conditions.requireEqual(input.back(), Extent(filter.getDimSize(filter.getRank() - 2)) * groups,
                          "the channels of the input and of the filter");
  shape.insert(shape.begin(), input.front());
  shape.push_back(outputs);
  return tensorType(shape, numericElement(op.getOperands()));
}

} // namespace

RankedTensorType MatMulOp::inferType(Conditions &conditions) {
  return tensorType(productShape(shapeOf(getLhs()), shapeOf(getRhs()), conditions),
                    numericElement(getOperands()));
}

Window ConvOp::window() { return windowOf(*this); }
Window ConvTransposeOp::window() { return windowOf(*this); }

RankedTensorType ConvOp::inferType(Conditions &conditions) {
  return convolutionType(*this, conditions);
}

RankedTensorType ConvTransposeOp::inferType(Conditions &conditions) {
  RankedTensorType type = convolutionType(*this, conditions);
  // Lowering writes the gaps of the filter out, up to a whole number of strides.
  Window spread = window();
  auto bytes = static_cast<double>(bytesPerElement(type.getElementType()));
  for (int64_t channels : getFilter().getType().getShape().take_back(2))
    bytes *= static_cast<double>(std::max<int64_t>(channels, 1));
  for (auto [axis, stride] : llvm::enumerate(spread.strides)) {
    bytes *= static_cast<double>(llvm::alignTo(spread.span(axis), stride));
    if (spread.span(axis) > maxDimension || bytes > limits::tensorBytes)
      throw ShapeError("the filter is too large once its strides and dilations spread it out");
  }
  return type;
}

Window PoolOp::window() {
  return {llvm::to_vector(getTaps()), llvm::to_vector(getStrides()),
          llvm::to_vector(getDilations()), Shape(getLow()), Shape(getHigh())};
}

RankedTensorType PoolOp::inferType(Conditions &conditions) {
  Shape shape = shapeOf(getInput());
  llvm::copy(window().positions(shape, conditions, /*mayOverhang=*/getKind() == PoolKind::Max),
             shape.begin() + 1);
  return tensorType(shape, numericElement(getInput()));
}

RankedTensorType ReduceOp::inferType(Conditions &) {
  Shape shape = shapeOf(getInput());
  int64_t previous = -1;
  for (int64_t axis : getAxes()) {
    if (axis <= previous || std::cmp_greater_equal(axis, shape.size()))
      throw ShapeError("axis {0} is repeated, out of order or not among the input's {1}", axis,
                       shape.size());
    shape[axis] = 1;
    previous = axis;
  }
  bool picks = getKind() == ReduceKind::Min || getKind() == ReduceKind::Max;
  return tensorType(shape, picks ? elementOf(getInput()) : numericElement(getInput()));
}

RankedTensorType SoftmaxOp::inferType(Conditions &) { return rowsOf(getInput()); }
RankedTensorType LayerNormOp::inferType(Conditions &) { return rowsOf(getInput()); }

RankedTensorType AttentionOp::inferType(Conditions &conditions) {
  Shape scores = productShape(shapeOf(getQuery()), shapeOf(getKey()), conditions);
  Shape shape = productShape(scores, shapeOf(getValue()), conditions);
  llvm::copy(ArrayRef(shape).drop_back(2), scores.begin());
  for (Value modifier : {Value(getBias()), Value(getKeep())})
    if (modifier)
      conditions.requireBroadcasts(shapeOf(modifier), scores);
  return tensorType(shape, commonElement(getOperands().drop_back(getKeep() ? 1 : 0)));
}

RankedTensorType PackedMatMulOp::inferType(Conditions &conditions) {
  Shape lhs = shapeOf(getLhs());
  Shape panels = shapeOf(getPanels());
  if (panels.size() < 3 || floorMod(panels.back(), panelWidth) != 0 || getDepthRank() == 0 ||
      lhs.size() < panels.size() - 3 + getDepthRank() || getType().getRank() == 0)
    throw ShapeError("cannot multiply {0} by the panels {1}", toString(lhs), toString(panels));
  size_t batchRank = panels.size() - 3;
  Extent columns = shapeOf(getType()).back();
  Extent depth = product(ArrayRef(lhs).take_back(getDepthRank()));
  Extent group = floorDiv(panels.back(), panelWidth);
  bool isNarrow = group != 1 || elementOf(getLhs()) != elementOf(getPanels());
  // A step's words hold a block of quantised weights, of any size, with its scale and offset.
  if (isNarrow && elementOf(getPanels()).isInteger(32))
    group = floorDiv(depth, panels[batchRank + 1]);
  conditions.requireEqual(depth, panels[batchRank + 1] * group, "the depths");
  conditions.requireAtMost(columns, panels[batchRank] * panelWidth, "the panels must hold N");
  Shape shape = conditions.broadcast(ArrayRef(lhs).take_front(batchRank),
                                     ArrayRef(panels).take_front(batchRank));
  llvm::append_range(shape, ArrayRef(lhs).drop_front(batchRank).drop_back(getDepthRank()));
  shape.push_back(columns);
  if (!isNarrow)
    return tensorType(shape, numericElement(getOperands()));
  Builder types(getContext());
  return tensorType(shape,
                    elementOf(getLhs()).isFloat() ? Type(types.getF32Type()) : types.getI32Type());
}

RankedTensorType WinogradConvOp::inferType(Conditions &conditions) {
  Shape shape = shapeOf(getType());
  Shape panels = shapeOf(getPanels());
  bool isExact = numericElement(getOperands()).isInteger();
  if (shape.size() != 4 || getLow().size() != 2 || panels[1] != ceilDiv(shape.back(), panelWidth) ||
      panels[3] != panelWidth * (isExact ? 2 : 1))
    throw ShapeError("the panels {0} do not take {1} to {2}", toString(shapeOf(getPanels())),
                     toString(shapeOf(getInput())), toString(shape));
  shape.front() = shapeOf(getInput()).front();
  return tensorType(shape, isExact ? IntegerType::get(getContext(), 32) : elementOf(getInput()));
}

} // namespace ingot
