#include "dialects/Ops.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace ingot {
namespace {

void requireOnePerAxis(size_t count, Value tensor, StringRef what) {
  if (std::cmp_not_equal(count, rankOf(tensor)))
    throw ShapeError("{0} {1} were given for a tensor of rank {2}", count, what, rankOf(tensor));
}

/// The result type of an op that is told its shape.
RankedTensorType declaredShape(Operation *op) {
  return tensorType(shapeOf(op->getResult(0)), elementOf(op->getOperand(0)));
}

OpFoldResult inputIf(bool unchanged, Operation *op) {
  if (unchanged && op->getOperand(0).getType() == op->getResult(0).getType())
    return op->getOperand(0);
  return {};
}

bool allZero(ArrayRef<Extent> extents) {
  return llvm::all_of(extents, [](const Extent &extent) { return extent == 0; });
}

} // namespace

RankedTensorType ExtentsOp::inferType(Conditions &) {
  if (!getType().getElementType().isInteger() ||
      product(shapeOf(getType())) != static_cast<int64_t>(getValues().size()))
    throw ShapeError("the result must be {0} integers", getValues().size());
  return getType();
}

RankedTensorType IotaOp::inferType(Conditions &conditions) {
  if (getType().getRank() != 1)
    throw ShapeError("the result must be a vector");
  conditions.requireAtMost(0, shapeOf(getType())[0], "a length cannot be negative");
  return tensorType(shapeOf(getType()), IntegerType::get(getContext(), 64));
}

RankedTensorType ReshapeOp::inferType(Conditions &conditions) {
  Shape from = shapeOf(getInput());
  Shape to = shapeOf(getType());
  for (const Extent &extent : to)
    if (!llvm::is_contained(from, extent))
      conditions.requireAtMost(0, extent, "an extent cannot be negative");
  if (product(from) != product(to))
    conditions.requireEqual(product(from), product(to),
                            "the element counts of " + toString(from) + " and " + toString(to));
  return declaredShape(*this);
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<ReshapeOp>();
  if (!inner || getInput().getType() == getType())
    return inputIf(true, *this);
  if (inner.getInput().getType() == getType())
    return inner.getInput();
  getInputMutable().assign(inner.getInput());
  return getResult();
}

RankedTensorType TransposeOp::inferType(Conditions &) {
  requireOnePerAxis(getPerm().size(), getInput(), "axes");
  if (!llvm::all_of(llvm::seq(rankOf(getInput())),
                    [&](int64_t axis) { return llvm::is_contained(getPerm(), axis); }))
    throw ShapeError("the permutation must name every axis exactly once");
  return tensorType(applyPermutation(ArrayRef(shapeOf(getInput())), getPerm()),
                    elementOf(getInput()));
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<TransposeOp>();
  if (!inner)
    return inputIf(isIdentityPermutation(getPerm()), *this);
  SmallVector<int64_t> merged = applyPermutation(inner.getPerm(), getPerm());
  if (isIdentityPermutation(merged) && inner.getInput().getType() == getType())
    return inner.getInput();
  setPerm(merged);
  getInputMutable().assign(inner.getInput());
  return getResult();
}

RankedTensorType BroadcastOp::inferType(Conditions &conditions) {
  Shape from = shapeOf(getInput());
  conditions.requireBroadcasts(from, shapeOf(getType()));
  for (const Extent &extent : shapeOf(getType()))
    if (!llvm::is_contained(from, extent))
      conditions.requireAtMost(0, extent, "an extent cannot be negative");
  return declaredShape(*this);
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) { return inputIf(true, *this); }

RankedTensorType SliceOp::inferType(Conditions &conditions) {
  requireOnePerAxis(getStarts().size(), getInput(), "starts");
  requireOnePerAxis(getSteps().size(), getInput(), "steps");
  requireOnePerAxis(getType().getRank(), getInput(), "sizes");
  for (auto [extent, start, step, size] :
       llvm::zip(shapeOf(getInput()), getStarts(), getSteps(), shapeOf(getType()))) {
    if (size == 0 || (size == extent && start == 0 && step == 1))
      continue;
    conditions.requireAtMost(0, size, "a slice's length cannot be negative");
    Extent last = start + (size - 1) * step;
    Extent overrun = maxOf(-(step < 0 ? last : start), (step < 0 ? start : last) + 1 - extent);
    conditions.requireAtMost(minOf(size, overrun), 0, "the slice must lie inside its input");
  }
  return declaredShape(*this);
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  return inputIf(allZero(getStarts()) && llvm::all_of(getSteps(), [](int64_t s) { return s == 1; }),
                 *this);
}

RankedTensorType ConcatOp::inferType(Conditions &conditions) {
  if (getInputs().empty())
    throw ShapeError("there is nothing to join");
  Shape result = shapeOf(getInputs().front());
  if (getAxis() >= result.size())
    throw ShapeError("the input {0} has no axis {1}", toString(result), getAxis());
  for (Value input : getInputs().drop_front()) {
    Shape shape = shapeOf(input);
    requireOnePerAxis(shape.size(), getInputs().front(), "extents");
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (axis == getAxis())
        result[axis] += extent;
      else
        conditions.requireEqual(result[axis], extent, "the extents of axis " + Twine(axis));
  }
  return tensorType(result, commonElement(getInputs()));
}

OpFoldResult ConcatOp::fold(FoldAdaptor) { return inputIf(getInputs().size() == 1, *this); }

RankedTensorType PadOp::inferType(Conditions &conditions) {
  requireOnePerAxis(getLow().size(), getInput(), "leading pads");
  requireOnePerAxis(getHigh().size(), getInput(), "trailing pads");
  if (rankOf(getFill()) != 0)
    throw ShapeError("the padding value must be a scalar");
  Shape shape = shapeOf(getInput());
  for (auto [extent, low, high] : llvm::zip(shape, getLow(), getHigh())) {
    if (!provablyAtMost(0, low + high))
      conditions.requireAtMost(-low - high, extent, "more is cropped than there is");
    extent += low + high;
  }
  return tensorType(shape, commonElement(getOperands()));
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  return inputIf(allZero(getLow()) && allZero(getHigh()), *this);
}

void requireIndexes(Value input, ValueRange indices, ArrayRef<int64_t> sources,
                    ArrayRef<Extent> shape, Conditions &conditions) {
  requireOnePerAxis(sources.size(), input, "sources");
  if (std::cmp_not_equal(llvm::count(sources, -1), indices.size()))
    throw ShapeError("there must be one tensor of indices for each source that is -1");
  for (Value tensor : indices) {
    if (!elementOf(tensor).isInteger() || elementOf(tensor).isInteger(1))
      throw ShapeError("indices must be integers, not {0}", elementName(elementOf(tensor)));
    conditions.requireBroadcasts(shapeOf(tensor), shape);
  }
  for (auto [source, extent] : llvm::zip(sources, shapeOf(input))) {
    if (source < -1 || std::cmp_greater_equal(source, shape.size()))
      throw ShapeError("the result has no axis {0}", source);
    if (source >= 0)
      conditions.requireAtMost(shape[source], extent, "the indices reach past the data");
  }
}

RankedTensorType GatherOp::inferType(Conditions &conditions) {
  requireIndexes(getInput(), getIndices(), getSources(), shapeOf(getType()), conditions);
  return declaredShape(*this);
}

RankedTensorType WindowsOp::inferType(Conditions &conditions) {
  Shape input = shapeOf(getInput());
  Shape none(getWindow().size(), 0);
  Window window{llvm::to_vector(getWindow()), llvm::to_vector(getStrides()),
                llvm::to_vector(getDilations()), none, none};
  Shape shape = window.positions(input, conditions);
  shape.insert(shape.begin(), input.front());
  llvm::append_range(shape, getWindow());
  shape.push_back(input.back());
  return tensorType(shape, elementOf(getInput()));
}

TypedAttr splatOf(Value tensor) {
  // Passes ask about every op, so following a long chain to its end would take quadratic time.
  constexpr int mostViews = 64;
  Operation *op = tensor.getDefiningOp();
  for (int i = 0; i < mostViews && isa_and_nonnull<ReshapeOp, TransposeOp, BroadcastOp>(op); ++i)
    op = op->getOperand(0).getDefiningOp();
  auto constant = dyn_cast_or_null<ConstantOp>(op);
  auto splat = constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : nullptr;
  return splat && !splat.empty() ? cast<TypedAttr>(splat.getSplatValue<Attribute>()) : TypedAttr();
}

std::optional<double> floatSplatOf(Value tensor) {
  if (auto value = dyn_cast_or_null<FloatAttr>(splatOf(tensor)))
    return value.getValueAsDouble();
  return std::nullopt;
}

} // namespace ingot
