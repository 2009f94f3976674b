#include "compiler/import/KnownValues.h"

#include "compiler/import/Settables.h"

using namespace mlir;

namespace ingot {
namespace {

constexpr int64_t largestTable = 1 << 16;
/// A search visits this many small tensors at most. A table counts as several.
constexpr int mostEffort = 1024;
constexpr int tableEffort = 16;

/// One attempt to compute a value.
class Search {
public:
  Search(IdiomBuilder &builder, bool mayFreeze) : builder(builder), mayFreeze(mayFreeze) {}

  std::optional<SmallTensor> find(Value value) {
    std::optional<SmallTensor> known = compute(value);
    if (!known)
      return std::nullopt;
    builder.require(conditions);
    auto node = builder.loc->findInstanceOf<NameLoc>();
    for (GlobalOp global : settables)
      freeze(global, (node ? "node '" + node.getName().str() + "'" : "an operator") +
                         " needs its value at compile time, for a shape, an axis or a like choice");
    return known;
  }

private:
  std::optional<SmallTensor> read(ParameterOp parameter) {
    auto global = builder.symbols.lookup<GlobalOp>(parameter.getSymbol());
    BytesAttr place = global.getInitialAttr();
    if (global.getKind() == ParameterKind::Settable && mayFreeze)
      settables.push_back(global);
    else if (global.getKind() != ParameterKind::Frozen)
      return std::nullopt;
    if (!place)
      return std::nullopt;
    auto bytes =
        llvm::MemoryBuffer::getFileSlice(place.getFile(), place.getLength(), place.getOffset());
    if (!bytes)
      return std::nullopt;
    return SmallTensor::of(decodeTensor(global.getType(), (*bytes)->getBuffer()));
  }

  std::optional<SmallTensor> compute(Value value) {
    if (std::optional<SmallTensor> known = SmallTensor::of(value))
      return known;
    if (hasAtMost(value.getType(), 0))
      return SmallTensor{cast<RankedTensorType>(value.getType())};
    Operation *op = value.getDefiningOp();
    effort += hasAtMost(value.getType(), smallTensorLimit) ? 1 : tableEffort;
    if (!op || op->getNumResults() != 1 || effort > mostEffort ||
        !hasAtMost(value.getType(), largestTable))
      return std::nullopt;
    if (auto parameter = dyn_cast<ParameterOp>(op))
      return read(parameter);
    std::vector<SmallTensor> operands;
    for (Value operand : op->getOperands()) {
      std::optional<SmallTensor> known = compute(operand);
      if (!known)
        return std::nullopt;
      operands.push_back(std::move(*known));
    }
    return SmallTensor::evaluate(op, operands, conditions);
  }

  IdiomBuilder &builder;
  bool mayFreeze;
  int effort = 0;
  Conditions conditions;
  SmallVector<GlobalOp> settables;
};

std::optional<double> findNumber(IdiomBuilder &builder, Value value, bool mayFreeze) {
  if (product(shapeOf(value)) != 1)
    return std::nullopt;
  std::optional<SmallTensor> known = Search(builder, mayFreeze).find(value);
  if (!known)
    return std::nullopt;
  Conditions none;
  std::optional<Scalar> number =
      convert(known->elements[0], elementOf(value), builder.builder.getF64Type(), none);
  return number ? std::optional(number->real) : std::nullopt;
}

} // namespace

DenseElementsAttr decodeTensor(RankedTensorType type, StringRef bytes) {
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(
        type, ArrayRef<bool>(llvm::map_to_vector(bytes, [](char byte) { return byte != 0; })));
  return DenseElementsAttr::getFromRawBuffer(type, {bytes.data(), bytes.size()});
}

std::optional<SmallTensor> knownValue(IdiomBuilder &builder, Value value) {
  return Search(builder, /*mayFreeze=*/true).find(value);
}

std::optional<double> knownNumber(IdiomBuilder &builder, Value value) {
  return findNumber(builder, value, /*mayFreeze=*/true);
}

std::optional<double> frozenNumber(IdiomBuilder &builder, Value value) {
  return findNumber(builder, value, /*mayFreeze=*/false);
}

} // namespace ingot
