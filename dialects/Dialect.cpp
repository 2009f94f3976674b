// The generated definitions, and the dialect's hooks.
#include "dialects/Ops.h"

#include "dialects/Dialect.cpp.inc"
#include "dialects/Enums.cpp.inc"
#include "dialects/Interfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Attributes.cpp.inc"
// The constraint `DenseArrayStrictlyPositive` names this type without its namespace.
using mlir::DenseI64ArrayAttr;

#define GET_OP_CLASSES
#include "dialects/Ops.cpp.inc"

using namespace mlir;

namespace ingot {

void IngotDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/Attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/Ops.cpp.inc"
      >();
}

Operation *IngotDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                             Location loc) {
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!elements || elements.getType() != type)
    return nullptr;
  return ConstantOp::create(builder, loc, type, elements);
}

LogicalResult verifyShapeRule(Operation *op) {
  for (Type type : llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes())) {
    auto tensor = cast<RankedTensorType>(type);
    Shape shape = shapeOf(tensor);
    if (!tensor.getElementType().isIntOrFloat() ||
        llvm::any_of(shape, [](const Extent &extent) { return provablyLess(extent, 0); }) ||
        tensorType(shape, tensor.getElementType()) != tensor)
      return op->emitOpError("needs tensors of numbers whose dynamic axes are spelled out in "
                             "#ingot.extents, but has ")
             << type;
  }
  try {
    Conditions conditions;
    RankedTensorType inferred = cast<ShapeRule>(op).inferType(conditions);
    Value result = op->getResult(0);
    if (inferred.getElementType() != elementOf(result) || inferred.getRank() != rankOf(result) ||
        llvm::any_of(llvm::zip(shapeOf(inferred), shapeOf(result)),
                     [](auto pair) { return std::apply(provablyDifferent, pair); }))
      return op->emitOpError("gives ") << inferred << ", not " << result.getType();
  } catch (const ShapeError &error) {
    return op->emitOpError() << std::string(error.what());
  }
  return success();
}

} // namespace ingot
