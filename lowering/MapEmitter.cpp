// Turns the scalar formula of a map into vector code, for prologues, epilogues and groups that have
// no anchor. A value that is the same in all lanes stays scalar.
#include "lowering/KernelBuilder.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace ingot {
namespace {

bool varies(Value value) { return value && isa<VectorType>(value.getType()); }

class MapEmitter {
public:
  MapEmitter(KernelBuilder &k, ArrayRef<Extent> indices, const Lanes &lanes)
      : k(k), indices(indices), lanes(lanes) {}

  Value emit(MapOp map, Value source) {
    if (source)
      values.map(map.getBody()->getArgument(0), source);
    for (Operation &op : map.getBody()->without_terminator()) {
      if (auto load = dyn_cast<LoadOp>(op))
        values.map(load.getResult(), emitLoad(load));
      else if (auto index = dyn_cast<IndexOp>(op))
        values.map(index.getResult(), emitIndex(index.getValue().at(indices)));
      else if (auto check = dyn_cast<CheckIndexOp>(op))
        emitCheck(values.lookup(check.getInRange()));
      else
        emitArithmetic(op);
    }
    return k.broadcast(values.lookup(map.getBody()->getTerminator()->getOperand(0)), lanes.count);
  }

private:
  [[nodiscard]] Extent inLane(const Extent &extent, int64_t lane) const {
    return extent.substitute(lanes.index, lane);
  }

  Value inLane(Value value, int64_t lane) {
    return varies(value) ? vector::ExtractOp::create(k, value, lane) : value;
  }

  Value laneByLane(function_ref<Value(int64_t)> scalar) {
    auto elements = llvm::map_to_vector(llvm::seq(lanes.count), scalar);
    return vector::FromElementsOp::create(
        k, KernelBuilder::vectorOf(elements[0].getType(), lanes.count), elements);
  }

  void emitArithmetic(Operation &op) {
    Operation *copy = op.clone(values);
    copy->setLoc(k.getLoc());
    if (llvm::any_of(copy->getOperands(), varies)) {
      for (OpOperand &operand : copy->getOpOperands())
        operand.set(k.broadcast(operand.get(), lanes.count));
      Value result = copy->getResult(0);
      result.setType(KernelBuilder::vectorOf(result.getType(), lanes.count));
    }
    k.insert(copy);
  }

  Value emitIndex(const Extent &value) {
    std::optional<Extent> stride = value.strideOf(lanes.index);
    if (stride == Extent(0))
      return k.valueOf(inLane(value, 0));
    if (!stride || !stride->isConstant())
      return laneByLane([&](int64_t lane) { return k.valueOf(inLane(value, lane)); });
    int64_t step = stride->constant().value_or(0);
    auto steps =
        llvm::map_to_vector(llvm::seq(lanes.count), [&](int64_t lane) { return lane * step; });
    Value start = k.broadcast(k.valueOf(inLane(value, 0)), lanes.count);
    return arith::AddIOp::create(k, start, arith::ConstantOp::create(k, k.getI64VectorAttr(steps)));
  }

  void emitCheck(Value inRange) {
    if (varies(inRange))
      inRange = vector::ReductionOp::create(k, vector::CombiningKind::AND, inRange);
    k.reportUnless(inRange);
  }

  /// `shift` and `guard` are scalars, or null.
  Value read(const Buffer &tensor, const Extent &offset, Value shift, Value guard, int64_t count) {
    Buffer place = k.shifted(k.advanced(tensor, offset), shift);
    return guard ? k.readIf(guard, place, count) : k.read(place, 0, count);
  }

  Value emitLoad(LoadOp load) {
    Buffer tensor = k.input(load.getTensor());
    Extent offset = load.getOffset().at(indices);
    Value shift = load.getShift() ? values.lookup(load.getShift()) : Value();
    Value guard = load.getGuard() ? values.lookup(load.getGuard()) : Value();
    auto scalar = [&](int64_t lane) -> Value {
      Value laneShift = inLane(shift, lane);
      Value element = read(tensor, inLane(offset, lane), laneShift, inLane(guard, lane), 1);
      return k.scalarOf(element);
    };
    auto scattered = [&] { return laneByLane(scalar); };
    auto contiguous = [&] { return read(tensor, inLane(offset, 0), shift, guard, lanes.count); };

    std::optional<Extent> stride = offset.strideOf(lanes.index);
    if (stride == Extent(1) && varies(guard) && !varies(shift))
      if (Value masked = k.readMasked(guard, tensor, inLane(offset, 0), shift))
        return masked;
    if (!stride || varies(shift) || varies(guard))
      return scattered();
    if (*stride == 0)
      return scalar(0);
    if (*stride == 1)
      return contiguous();
    if (provablyDifferent(*stride, 1) || !provablyAtMost(*stride, 1))
      return scattered();
    // An axis that run time may broadcast seldom is.
    return k.choose(k.isInside(*stride - 1, 1),
                    KernelBuilder::vectorOf(tensor.element, lanes.count), contiguous, scattered);
  }

  KernelBuilder &k;
  ArrayRef<Extent> indices;
  const Lanes &lanes;
  IRMapping values;
};

} // namespace

Value KernelBuilder::evaluate(Value map, ArrayRef<Extent> indices, const Lanes &lanes,
                              Value source) {
  return MapEmitter(*this, indices, lanes).emit(map.getDefiningOp<MapOp>(), source);
}

void KernelBuilder::finish(ArrayRef<Extent> indices, const Lanes &lanes, Value anchor) {
  Value value = evaluate(group.epilogue(), indices, lanes, anchor);
  Extent offset = group.getStore().at(indices);
  if (lanes.count == 1 || offset.strideOf(lanes.index) == Extent(1))
    return write(result(), offset.substitute(lanes.index, 0), value);
  for (int64_t lane : llvm::seq(lanes.count))
    write(result(), offset.substitute(lanes.index, lane), pickLanes(value, lane, 1));
}

} // namespace ingot
