#include "compiler/import/KnownValues.h"

using namespace mlir;

namespace ingot {
namespace {

constexpr int64_t largestTable = 1 << 16;
constexpr int mostOps = 64;

std::optional<SmallTensor> readParameter(ParameterOp parameter) {
  auto global =
      SymbolTable::lookupNearestSymbolFrom<GlobalOp>(parameter, parameter.getSymbolAttr());
  BytesAttr place = global.getInitialAttr();
  if (global.getKind() != ParameterKind::Frozen || !place)
    return std::nullopt;
  auto bytes =
      llvm::MemoryBuffer::getFileSlice(place.getFile(), place.getLength(), place.getOffset());
  if (!bytes)
    return std::nullopt;
  return SmallTensor::of(decodeTensor(global.getType(), (*bytes)->getBuffer()));
}

std::optional<SmallTensor> compute(Value value, int &opsLeft, Conditions &conditions) {
  if (std::optional<SmallTensor> known = SmallTensor::of(value))
    return known;
  if (hasAtMost(value.getType(), 0))
    return SmallTensor{cast<RankedTensorType>(value.getType())};
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumResults() != 1 || --opsLeft < 0 || !hasAtMost(value.getType(), largestTable))
    return std::nullopt;
  if (auto parameter = dyn_cast<ParameterOp>(op))
    return readParameter(parameter);
  std::vector<SmallTensor> operands;
  for (Value operand : op->getOperands()) {
    std::optional<SmallTensor> known = compute(operand, opsLeft, conditions);
    if (!known)
      return std::nullopt;
    operands.push_back(std::move(*known));
  }
  return SmallTensor::evaluate(op, operands, conditions);
}

} // namespace

DenseElementsAttr decodeTensor(RankedTensorType type, StringRef bytes) {
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(
        type, ArrayRef<bool>(llvm::map_to_vector(bytes, [](char byte) { return byte != 0; })));
  return DenseElementsAttr::getFromRawBuffer(type, {bytes.data(), bytes.size()});
}

std::optional<SmallTensor> knownValue(GraphBuilder &builder, Value value) {
  int opsLeft = mostOps;
  Conditions conditions;
  std::optional<SmallTensor> known = compute(value, opsLeft, conditions);
  if (known)
    builder.require(conditions);
  return known;
}

std::optional<double> knownNumber(GraphBuilder &builder, Value value) {
  if (product(shapeOf(value)) != 1)
    return std::nullopt;
  std::optional<SmallTensor> known = knownValue(builder, value);
  if (!known)
    return std::nullopt;
  Conditions none;
  std::optional<Scalar> number =
      convert(known->elements[0], elementOf(value), builder.builder.getF64Type(), none);
  return number ? std::optional(number->real) : std::nullopt;
}

} // namespace ingot
