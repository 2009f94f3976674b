#include "lowering/MapBuilder.h"

#include "lowering/IndexMaps.h"
#include "lowering/ScalarOps.h"

using namespace mlir;

namespace ingot {

using IntegerTest = arith::CmpIPredicate;

Extent withoutLimits(const Extent &extent) {
  return extent.substitute([](const Atom &atom) {
    return atom.kind == Atom::Index ? std::optional(Extent::index(atom.number)) : std::nullopt;
  });
}

MapBuilder::MapBuilder(GroupContents &group, const FusionPlan &plan, Location loc,
                       RankedTensorType type, Value source)
    : group(group), plan(plan), b(loc, loc.getContext()) {
  b.setInsertionPointToEnd(group.body.get());
  map = MapOp::create(b, type, source);
  Block *body = b.createBlock(&map.getRegion());
  if (source)
    body->addArgument(scalarTypeOf(elementOf(source)), loc);
}

Value MapBuilder::finish(Value element) {
  YieldOp::create(b, element);
  return map;
}

Value MapBuilder::index(const Extent &value) {
  if (std::optional<int64_t> fixed = value.constant())
    return arith::ConstantOp::create(b, b.getI64IntegerAttr(*fixed));
  return IndexOp::create(b, b.getI64Type(), withoutLimits(value));
}

Value MapBuilder::both(Value guard, Value condition) {
  if (!guard || !condition)
    return guard ? guard : condition;
  return arith::AndIOp::create(b, guard, condition);
}

Value MapBuilder::load(Value tensor, const Extent &offset, Value shift, Value guard) {
  if (group.inputs.insert(tensor))
    group.body->addArgument(tensor.getType(), b.getLoc());
  Value argument = group.body->getArgument(llvm::find(group.inputs, tensor) - group.inputs.begin());
  return LoadOp::create(b, scalarTypeOf(elementOf(tensor)), argument, withoutLimits(offset), shift,
                        guard);
}

Value MapBuilder::loadThrough(Value tensor, unsigned views, Shape indices) {
  for (; views > 0; --views) {
    indices = sourceIndices(tensor.getDefiningOp(), indices);
    tensor = tensor.getDefiningOp()->getOperand(0);
  }
  return load(tensor, linearize(indices, shapeOf(tensor)), {}, {});
}

Value MapBuilder::read(Value tensor, ArrayRef<Extent> indices, Value guard) {
  if (Value value = carried.lookup(tensor))
    return value;
  for (const Element &element : known[tensor])
    if (element.guard == guard && ArrayRef(element.indices) == indices)
      return element.value;

  Value value;
  if (TypedAttr splat = splatOf(tensor)) {
    if (auto integer = dyn_cast<IntegerAttr>(splat))
      splat = b.getIntegerAttr(scalarTypeOf(splat.getType()), integer.getValue());
    value = arith::ConstantOp::create(b, splat);
  } else if (Operation *op = tensor.getDefiningOp(); op && plan.isInlined(op)) {
    value = compute(op, indices, guard);
  } else {
    value = load(tensor, linearize(indices, shapeOf(tensor)), {}, guard);
  }
  known[tensor].push_back({Shape(indices), guard, value});
  return value;
}

Value MapBuilder::readBroadcast(Value tensor, Operation *user, ArrayRef<Extent> indices,
                                Value guard) {
  return read(tensor, broadcastIndices(indices, shapeOf(tensor), shapeOf(user->getResult(0))),
              guard);
}

Value MapBuilder::compute(Operation *op, ArrayRef<Extent> indices, Value guard) {
  if (isView(op))
    return read(op->getOperand(0), sourceIndices(op, indices), guard);
  group.sources.insert(op->getLoc());
  if (auto pad = dyn_cast<PadOp>(op))
    return computePad(pad, indices, guard);
  if (auto gather = dyn_cast<GatherOp>(op))
    return computeGather(gather, indices, guard);
  if (auto extents = dyn_cast<ExtentsOp>(op))
    return computeExtents(extents, indices);
  if (isa<IotaOp>(op))
    return index(indices[0]);
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(readBroadcast(operand, op, indices, guard));
  return emitElementwise(b, op, operands);
}

Value MapBuilder::apply(const Epilogue &epilogue) {
  Value element = map.getBody()->getArgument(0);
  carried[epilogue.anchor->getResult(0)] = element;
  for (Operation *op : epilogue.ops) {
    element = compute(op, epilogue.places.at(op->getResult(0)));
    carried[op->getResult(0)] = element;
  }
  return element;
}

Value MapBuilder::computePad(PadOp pad, ArrayRef<Extent> indices, Value guard) {
  Shape source;
  Value inside;
  for (auto [position, low, high, extent] :
       llvm::zip(indices, pad.getLow(), pad.getHigh(), shapeOf(pad.getInput()))) {
    source.push_back(position - low);
    if (provablyAtMost(low, 0) && provablyAtMost(high, 0))
      continue;
    Value at = index(source.back());
    inside = both(inside, arith::CmpIOp::create(b, IntegerTest::ult, at, index(extent)));
  }
  Value element = read(pad.getInput(), source, both(guard, inside));
  if (!inside)
    return element;
  return arith::SelectOp::create(b, inside, element, read(pad.getFill(), {}));
}

Value MapBuilder::computeGather(GatherOp gather, ArrayRef<Extent> indices, Value guard) {
  Shape shape = shapeOf(gather.getInput());
  Shape fixed;
  Value shift;
  Value inRange;
  auto next = gather.getIndices().begin();
  for (auto [axis, source] : llvm::enumerate(gather.getSources())) {
    fixed.push_back(source < 0 ? Extent(0) : indices[source]);
    if (source >= 0)
      continue;
    Value tensor = *next++;
    Value given = readBroadcast(tensor, gather, indices, guard);
    auto [at, isInside] = emitResolvedIndex(b, given, elementOf(tensor), index(shape[axis]));
    inRange = both(inRange, isInside);
    Value step = arith::MulIOp::create(b, at, index(product(ArrayRef(shape).drop_front(axis + 1))));
    shift = shift ? arith::AddIOp::create(b, shift, step) : step;
  }
  if (inRange) {
    Value acceptable = inRange;
    if (guard)
      acceptable = arith::SelectOp::create(b, guard, inRange, emitNumber(b, b.getI1Type(), 1));
    CheckIndexOp::create(b, acceptable);
  }
  return load(gather.getInput(), linearize(fixed, shape), shift, both(guard, inRange));
}

Value MapBuilder::computeExtents(ExtentsOp extents, ArrayRef<Extent> indices) {
  Extent offset = linearize(indices, shapeOf(extents.getType()));
  Value element = index(0);
  for (auto [position, value] : llvm::enumerate(extents.getValues())) {
    Value distance = index(offset - static_cast<int64_t>(position));
    Value here = arith::CmpIOp::create(b, IntegerTest::eq, distance, index(0));
    element = arith::SelectOp::create(b, here, index(value), element);
  }
  return emitCast(b, element, b.getI64Type(), elementOf(extents));
}

} // namespace ingot
