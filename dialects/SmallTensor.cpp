#include "dialects/SmallTensor.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingot {
namespace {

using Index = SmallVector<int64_t>;
using Element = std::optional<Scalar>;

/// An axis of extent 1 is repeated.
const Scalar &elementAt(const SmallTensor &tensor, ArrayRef<int64_t> index) {
  int64_t offset = 0;
  for (auto [position, extent] : llvm::zip_equal(index, tensor.type.getShape()))
    offset = (offset * extent) + (extent == 1 ? 0 : position);
  return tensor.elements[offset];
}

Index indexOf(int64_t offset, RankedTensorType type) {
  return mlir::delinearize(offset, computeSuffixProduct(type.getShape()));
}

/// Gives one element of an op's result.
struct ElementRule {
  ArrayRef<SmallTensor> operands;
  Conditions &conditions;
  int64_t offset;
  Index index;

  [[nodiscard]] const Scalar &operand(size_t number) const {
    return elementAt(operands[number], index);
  }
  [[nodiscard]] Type element() const { return operands.back().type.getElementType(); }

  Element operator()(UnaryOp op) {
    return evaluate(op.getKind(), operand(0), element(), conditions);
  }
  Element operator()(BinaryOp op) {
    return evaluate(op.getKind(), operand(0), operand(1), element(), conditions);
  }
  Element operator()(CompareOp op) {
    return evaluate(op.getKind(), operand(0), operand(1), element());
  }
  Element operator()(CastOp op) {
    return convert(operand(0), element(), elementOf(op), conditions);
  }
  Element operator()(IotaOp) { return Scalar{.integer = offset}; }
  Element operator()(ReshapeOp) { return operands[0].elements[offset]; }
  Element operator()(BroadcastOp) { return operand(0); }

  Element operator()(SelectOp) {
    const Extent &chosen = operand(0).integer;
    if (chosen.isConstant())
      return operand(chosen == 1 ? 1 : 2);
    if (element().isFloat())
      return std::nullopt;
    return Scalar::wrap(chosen * operand(1).integer + (1 - chosen) * operand(2).integer, element(),
                        conditions);
  }

  Element operator()(TransposeOp op) {
    return elementAt(operands[0], applyPermutation(index, invertPermutationVector(op.getPerm())));
  }

  Element operator()(SliceOp op) {
    for (auto [position, start, step] : llvm::zip(index, op.getStarts(), op.getSteps())) {
      if (!start.isConstant())
        return std::nullopt;
      position = *start.constant() + (position * step);
    }
    return operand(0);
  }

  Element operator()(ConcatOp op) {
    size_t part = 0;
    int64_t &position = index[op.getAxis()];
    while (position >= operands[part].type.getDimSize(op.getAxis()))
      position -= operands[part++].type.getDimSize(op.getAxis());
    return operand(part);
  }

  Element operator()(PadOp op) {
    for (auto [position, low, extent] :
         llvm::zip(index, op.getLow(), operands[0].type.getShape())) {
      if (!low.isConstant())
        return std::nullopt;
      position -= *low.constant();
      if (position < 0 || position >= extent)
        return operands[1].elements[0];
    }
    return operand(0);
  }

  /// An index out of range is left for run time to report.
  Element operator()(GatherOp op) {
    Index from;
    size_t next = 1;
    for (auto [source, extent] : llvm::zip(op.getSources(), operands[0].type.getShape())) {
      bool isUnsigned = source < 0 && operands[next].type.getElementType().isUnsignedInteger();
      std::optional<int64_t> position =
          source < 0 ? operand(next++).integer.constant() : index[source];
      if (!position || *position < (isUnsigned ? 0 : -extent) || *position >= extent)
        return std::nullopt;
      from.push_back(*position < 0 ? *position + extent : *position);
    }
    return elementAt(operands[0], from);
  }

  Element operator()(ReduceOp op) {
    using enum ReduceKind;
    ReduceKind kind = op.getKind();
    // A float sum depends on its order.
    if (kind == Mean || (element().isFloat() && kind != Min && kind != Max))
      return std::nullopt;
    BinaryKind step = kind == Sum       ? BinaryKind::Add
                      : kind == Product ? BinaryKind::Mul
                      : kind == Min     ? BinaryKind::Min
                                        : BinaryKind::Max;
    Element total;
    if (kind == Sum || kind == Product)
      total = Scalar{.integer = kind == Sum ? 0 : 1};
    for (auto [position, value] : llvm::enumerate(operands[0].elements)) {
      Index place = indexOf(static_cast<int64_t>(position), operands[0].type);
      for (int64_t axis : op.getAxes())
        place[axis] = 0;
      if (place != index)
        continue;
      total = total ? evaluate(step, *total, value, element(), conditions) : value;
      if (!total)
        break;
    }
    return total;
  }
};

Value build(GraphBuilder &builder, const SmallTensor &tensor) {
  Type element = tensor.type.getElementType();
  if (element.isFloat())
    return builder.constant(DenseElementsAttr::get(
        tensor.type,
        llvm::map_to_vector(tensor.elements, [&](const Scalar &x) { return x.asFloat(element); })));
  return builder.extents(
      llvm::map_to_vector(tensor.elements, [](const Scalar &x) { return x.integer; }),
      tensor.type.getShape(), element);
}

} // namespace

bool hasAtMost(Type tensor, int64_t limit) {
  auto type = cast<RankedTensorType>(tensor);
  uint64_t count = 1;
  for (int64_t extent : type.getShape())
    count = llvm::SaturatingMultiply<uint64_t>(count, extent);
  return type.hasStaticShape() && std::cmp_less_equal(count, limit);
}

SmallTensor SmallTensor::of(DenseElementsAttr attribute) {
  SmallTensor tensor{cast<RankedTensorType>(attribute.getType())};
  if (attribute.getElementType().isFloat())
    for (const APFloat &value : attribute.getValues<APFloat>())
      tensor.elements.push_back(Scalar::of(value));
  else
    for (const APInt &value : attribute.getValues<APInt>())
      tensor.elements.push_back(Scalar::of(value, attribute.getElementType()));
  return tensor;
}

std::optional<SmallTensor> SmallTensor::of(Value value) {
  if (!hasAtMost(value.getType(), smallTensorLimit))
    return std::nullopt;
  if (auto constant = value.getDefiningOp<ConstantOp>())
    if (auto dense = dyn_cast<DenseElementsAttr>(constant.getValue()))
      return of(dense);
  auto extents = value.getDefiningOp<ExtentsOp>();
  if (!extents)
    return std::nullopt;
  SmallTensor tensor{extents.getType()};
  Conditions checkedWhenBuilt;
  for (const Extent &extent : extents.getValues()) {
    Element element = Scalar::wrap(extent, elementOf(value), checkedWhenBuilt);
    if (!element)
      return std::nullopt;
    tensor.elements.push_back(*element);
  }
  return tensor;
}

std::optional<SmallTensor> SmallTensor::evaluate(Operation *op, ArrayRef<SmallTensor> operands,
                                                 Conditions &conditions) {
  SmallTensor result{cast<RankedTensorType>(op->getResult(0).getType())};
  for (int64_t offset : llvm::seq(result.type.getNumElements())) {
    Element element =
        llvm::TypeSwitch<Operation *, Element>(op)
            .Case<UnaryOp, BinaryOp, CompareOp, CastOp, SelectOp, IotaOp, ReshapeOp, BroadcastOp,
                  TransposeOp, SliceOp, ConcatOp, PadOp, GatherOp, ReduceOp>(
                ElementRule{operands, conditions, offset, indexOf(offset, result.type)})
            .Default([](Operation *) { return std::nullopt; });
    if (!element)
      return std::nullopt;
    result.elements.push_back(*element);
  }
  return result;
}

Value foldSmallTensor(GraphBuilder &builder, Operation *op) {
  if (op->getNumResults() != 1 || !hasAtMost(op->getResult(0).getType(), smallTensorLimit))
    return {};
  std::vector<SmallTensor> operands;
  for (Value operand : op->getOperands()) {
    std::optional<SmallTensor> known = SmallTensor::of(operand);
    if (!known)
      return {};
    operands.push_back(std::move(*known));
  }
  Conditions conditions;
  std::optional<SmallTensor> result = SmallTensor::evaluate(op, operands, conditions);
  if (!result)
    return {};
  builder.require(conditions);
  return build(builder, *result);
}

} // namespace ingot
