#include "lowering/OrderedSteps.h"

#include "lowering/IndexMaps.h"
#include "lowering/ScalarOps.h"

using namespace mlir;

namespace ingot {
namespace {

/// Not for `Replace`.
BinaryKind combinerOf(ScatterKind kind, Type element) {
  bool isBoolean = element.isInteger(1);
  if (kind == ScatterKind::Add)
    return isBoolean ? BinaryKind::Or : BinaryKind::Add;
  if (kind == ScatterKind::Mul)
    return BinaryKind::Mul;
  return kind == ScatterKind::Min ? BinaryKind::Min : BinaryKind::Max;
}

} // namespace

void cumulateInOrder(KernelBuilder &k, CumulateOp op, Shape indices, const Lanes &lanes) {
  Type element = elementOf(op);
  Value identity = k.splat(identityOf(op.getKind(), element), lanes.count);
  k.loop(shapeOf(op.getType())[op.getAxis()], identity, [&](const Extent &step, ValueRange total) {
    indices[op.getAxis()] = step;
    Value next = k.evaluate(op.getInput(), indices, lanes);
    next = emitBinary(k, op.getKind(), element, total[0], next);
    k.finish(indices, lanes, next);
    return Emitter::Values{next};
  });
}

void applyUpdate(KernelBuilder &k, ScatterOp op, const Shape &indices, const Lanes &lanes) {
  Shape shape = shapeOf(op.getType());
  Shape updates = shapeOf(op.getUpdates());
  Type element = elementOf(op);
  Shape place;
  Value inRange = emitNumber(k, k.getI1Type(), 1);
  auto next = op.getIndices().begin();
  for (auto [source, extent] : llvm::zip(op.getSources(), shape)) {
    if (source >= 0) {
      place.push_back(indices[source].substitute(lanes.index, 0));
      continue;
    }
    Value tensor = *next++;
    Value given =
        k.evaluate(tensor, broadcastIndices(indices, shapeOf(tensor), updates), k.lanes(1));
    auto [at, isInside] =
        emitResolvedIndex(k, k.scalarOf(given), elementOf(tensor), k.valueOf(extent));
    inRange = arith::AndIOp::create(k, inRange, isInside);
    place.push_back(k.indexFor(at));
  }
  k.reportUnless(inRange);
  k.when(inRange, [&] {
    Extent offset = linearize(place, shape);
    Value value = k.evaluate(op.getUpdates(), indices, lanes);
    if (op.getKind() != ScatterKind::Replace)
      value = emitBinary(k, combinerOf(op.getKind(), element), element,
                         k.read(k.result(), offset, lanes.count), value);
    k.write(k.result(), offset, value);
  });
}

Value emitSortKey(KernelBuilder &k, ArgSortOp op, Value values) {
  Type element = elementOf(op.getInput());
  Type i64 = k.getI64Type();
  int64_t width = KernelBuilder::widthOf(values);
  Type type = KernelBuilder::vectorOf(i64, width);
  Value topBit = k.splat(identityOf(BinaryKind::Max, i64), width);
  Value ones = emitNumber(k, type, -1);
  Value keys;
  if (element.isFloat()) {
    // Adding zero makes the two zeros one.
    Value wide = emitCast(k, values, element, k.getF64Type());
    wide = arith::AddFOp::create(k, wide, emitNumber(k, wide.getType(), 0));
    Value bits = arith::BitcastOp::create(k, type, wide);
    Value sign = arith::ShRSIOp::create(k, bits, emitNumber(k, type, 63));
    keys = arith::XOrIOp::create(k, bits, arith::OrIOp::create(k, sign, topBit));
    Value isNaN = arith::CmpFOp::create(k, arith::CmpFPredicate::UNO, wide, wide);
    keys = arith::SelectOp::create(k, isNaN, ones, keys);
  } else {
    keys = emitCast(k, values, element, i64);
    if (!element.isUnsignedInteger())
      keys = arith::XOrIOp::create(k, keys, topBit);
  }
  return op.getDescending() ? arith::XOrIOp::create(k, keys, ones) : keys;
}

} // namespace ingot
