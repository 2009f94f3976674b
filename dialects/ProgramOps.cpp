#include "dialects/HeldStates.h"

using namespace mlir;

namespace ingot {
namespace {

/// A dimension of a mutable parameter stands for any extent, and its name for nothing.
bool suits(GlobalOp global, Type type, bool isWritten) {
  auto tensor = cast<RankedTensorType>(type);
  RankedTensorType declared = global.getType();
  if (global.getKind() != ParameterKind::Mutable)
    return tensor == declared;
  return tensor.getElementType() == declared.getElementType() &&
         std::ranges::equal(tensor.getShape(), declared.getShape(),
                            [&](int64_t given, int64_t fixed) {
                              return given == fixed || ShapedType::isDynamic(fixed) ||
                                     (!isWritten && ShapedType::isDynamic(given));
                            });
}

GlobalOp findGlobal(Operation *user, FlatSymbolRefAttr symbol, Type type,
                    SymbolTableCollection &symbolTable) {
  auto global = symbolTable.lookupNearestSymbolFrom<GlobalOp>(user, symbol);
  if (!global) {
    user->emitOpError() << symbol << " is not a parameter";
    return {};
  }
  if (!suits(global, type, writtenBy(user) != nullptr)) {
    user->emitOpError() << symbol << " is " << global.getType() << ", not " << type;
    return {};
  }
  return global;
}

/// Values may change their extents on the way through a branch or a loop, but nothing else.
LogicalResult verifyCarried(Operation *op, TypeRange from, ValueRange results, const char *what,
                            int64_t newAxes = 0) {
  if (from.size() != results.size())
    return op->emitOpError() << "has " << results.size() << " results but " << from.size() << " "
                             << what;
  for (auto [type, result] : llvm::zip(from, results)) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || tensor.getRank() + newAxes != rankOf(result) ||
        tensor.getElementType() != elementOf(result))
      return op->emitOpError() << "has " << type << " among its " << what << " for the result "
                               << result.getType();
  }
  return success();
}

YieldOp yieldOf(Operation *op, Region &region) {
  Block &block = region.front();
  auto yield = block.empty() ? YieldOp() : dyn_cast<YieldOp>(block.back());
  if (!yield)
    op->emitOpError("has a region that does not end in ingot.yield");
  return yield;
}

} // namespace

FailureOr<SmallVector<HeldState>> heldStatesOf(func::FuncOp entry) {
  SmallVector<HeldState> states;
  SymbolTableCollection symbols;
  auto list = entry->getAttrOfType<ArrayAttr>(statesAttribute);
  for (Attribute item : list ? list.getValue() : ArrayRef<Attribute>()) {
    auto pair = dyn_cast<ArrayAttr>(item);
    bool isPair = pair && pair.size() == 2;
    auto symbol = isPair ? dyn_cast<FlatSymbolRefAttr>(pair[0]) : nullptr;
    auto type = isPair ? dyn_cast<TypeAttr>(pair[1]) : nullptr;
    auto tensor = type ? dyn_cast<RankedTensorType>(type.getValue()) : nullptr;
    auto global = symbol ? symbols.lookupNearestSymbolFrom<GlobalOp>(entry, symbol) : nullptr;
    auto isPlain = [](const Extent &x) { return x.constant() >= 0 || x.asDimension(); };
    if (!global || !tensor || global.getKind() != ParameterKind::Mutable ||
        !suits(global, tensor, /*isWritten=*/false) || !llvm::all_of(shapeOf(tensor), isPlain))
      return entry.emitError() << item << " is not a mutable parameter and a type that it can have";
    states.push_back({symbol, tensor});
  }
  return states;
}

RankedTensorType startTypeOf(GlobalOp global) {
  auto shape = global->getAttrOfType<DenseI64ArrayAttr>(startShapeAttribute);
  return shape ? RankedTensorType::get(shape, global.getType().getElementType()) : global.getType();
}

FlatSymbolRefAttr writtenBy(Operation *op) {
  if (auto append = dyn_cast<AppendOp>(op))
    return append.getSymbolAttr();
  auto write = dyn_cast<SetParameterOp>(op);
  return write ? write.getSymbolAttr() : nullptr;
}

LogicalResult GlobalOp::verify() {
  if (auto shape = (*this)->getAttrOfType<DenseI64ArrayAttr>(startShapeAttribute);
      shape && (llvm::any_of(shape.asArrayRef(), [](int64_t extent) { return extent < 0; }) ||
                !suits(*this, startTypeOf(*this), /*isWritten=*/true)))
    return emitOpError("has a start shape that its type does not allow");
  RankedTensorType start = startTypeOf(*this);
  bool mayBeOpen = getKind() == ParameterKind::Mutable && !getInitialAttr() &&
                   isa_and_nonnull<ExtentsAttr>(start.getEncoding());
  if (!(start.hasStaticShape() || mayBeOpen) || !start.getElementType().isIntOrFloat())
    return emitOpError("must be a tensor of numbers with a static shape");
  if (getKind() == ParameterKind::Mutable && start.getRank() > mostStateAxes)
    return emitOpError() << "is mutable, so it may have at most " << mostStateAxes << " axes";
  if (BytesAttr initial = getInitialAttr(); initial && bytesOf(start) != initial.getLength())
    return emitOpError() << "takes " << bytesOf(start).str() << " bytes, but its initial value has "
                         << initial.getLength();
  return success();
}

LogicalResult ParameterOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  GlobalOp global = findGlobal(*this, getSymbolAttr(), getType(), symbolTable);
  if (!global)
    return failure();
  if (getIsMutable() != (global.getKind() == ParameterKind::Mutable))
    return emitOpError("must say `mutable` exactly if its parameter is");
  return success();
}

void ParameterOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getIsMutable())
    effects.emplace_back(MemoryEffects::Read::get(), getSymbolAttr());
}

LogicalResult SetParameterOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  GlobalOp global = findGlobal(*this, getSymbolAttr(), getValue().getType(), symbolTable);
  if (!global)
    return failure();
  auto function = (*this)->getParentOfType<func::FuncOp>();
  if (global.getKind() != ParameterKind::Mutable && (!function || function.isPublic()))
    return emitOpError() << "writes " << getSymbolAttr() << ", which is not mutable";
  return success();
}

LogicalResult AppendOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  GlobalOp global = findGlobal(*this, getSymbolAttr(), getValue().getType(), symbolTable);
  if (!global)
    return failure();
  if (global.getKind() != ParameterKind::Mutable)
    return emitOpError() << getSymbolAttr() << " is not a mutable parameter";
  Shape roomy = shapeOf(getValue());
  if (getAxis() >= roomy.size() || !global.getType().isDynamicDim(getAxis()))
    return emitOpError() << "axis " << getAxis() << " of " << getSymbolAttr() << " cannot grow";
  if (rankOf(*this) == std::ssize(roomy))
    roomy[getAxis()] = shapeOf(getType())[getAxis()];
  if (getType() != tensorType(roomy, elementOf(getValue())) || !roomy[getAxis()].asDimension())
    return emitOpError("must have the value's type, with a dimension along the axis");
  return success();
}

void CustomOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (!getIsPure()) {
    effects.emplace_back(MemoryEffects::Read::get());
    effects.emplace_back(MemoryEffects::Write::get());
  }
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

LogicalResult IfOp::verify() {
  for (Region &region : getOperation()->getRegions()) {
    YieldOp yield = yieldOf(*this, region);
    if (!yield ||
        failed(verifyCarried(*this, yield.getOperandTypes(), getResults(), "yielded values")))
      return failure();
  }
  return success();
}

LogicalResult WhileOp::verify() {
  YieldOp yield = yieldOf(*this, getRegion());
  if (!yield)
    return failure();
  TypeRange yielded = yield.getOperandTypes();
  if (yielded.empty() || yielded.front() != getCondition().getType())
    return emitOpError("must yield the next condition first");
  size_t carried = getInitial().size();
  yielded = yielded.drop_front();
  return failure(
      failed(verifyCarried(*this, getInitial().getTypes(), carriedResults(), "initial values")) ||
      failed(verifyCarried(*this, getBody()->getArgumentTypes(), carriedResults(), "arguments")) ||
      failed(
          verifyCarried(*this, yielded.take_front(carried), carriedResults(), "yielded values")) ||
      failed(verifyCarried(*this, yielded.drop_front(carried), stackedResults(), "stacked values",
                           1)));
}

MapOp GroupOp::epilogue() {
  return getBody()->getTerminator()->getOperand(0).getDefiningOp<MapOp>();
}

Operation *GroupOp::anchor() {
  Value source = epilogue().getSource();
  return source ? source.getDefiningOp() : nullptr;
}

LogicalResult GroupOp::verify() {
  YieldOp yield = yieldOf(*this, getRegion());
  if (!yield)
    return failure();
  if (yield.getNumOperands() != 1 || !epilogue())
    return emitOpError("must yield one map");
  if (!llvm::equal(getBody()->getArgumentTypes(), getInputs().getTypes()))
    return emitOpError("must take its inputs as arguments");
  if (!epilogue().getSource())
    return success();
  if (!anchor() || !(anchor()->hasTrait<Anchor>() || isa<ConcatOp>(anchor())) ||
      !llvm::all_of(anchor()->getOperands(), [](Value v) { return v.getDefiningOp<MapOp>(); }))
    return emitOpError("needs an anchor whose operands are maps");
  return success();
}

} // namespace ingot
