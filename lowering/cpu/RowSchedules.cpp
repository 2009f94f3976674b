// Softmax and layer norm: each row is computed once into scratch, and stays in cache for its
// passes.
#include "lowering/ScalarOps.h"
#include "lowering/cpu/Row.h"
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Runs `body` for each row of the op's input, and stores what it makes of the row.
void forEachRow(Kernel &k, Operation *op, StringRef name, int64_t cost,
                function_ref<std::function<Value(Value, int64_t)>(const Row &, Row::Source)> body) {
  Value input = op->getOperand(0);
  Shape shape = shapeOf(input);
  Type element = elementOf(input);
  k.launch.flops = product(shape) * cost;
  k.launch.description = (name + " " + sizeText(shape)).str();
  Row row{k, k.allocateScratch(shape.back(), element), shape.back()};
  cost += Kernel::costOf(input) + Kernel::costOf(k.group.epilogue());
  k.distributePoints(
      ArrayRef(shape).drop_back(), cost * k.typical(row.length), [&](const Shape &at) {
        Run run{at, 0, row.length};
        auto normalize = body(row, [&](const Extent &position, const Lanes &lanes) {
          return k.evaluate(input, run.at(position + lanes.index), lanes);
        });
        k.forLanes(row.length, k.lanesOf(element), [&](const Extent &position, const Lanes &lanes) {
          k.finish(run.at(position + lanes.index), lanes,
                   normalize(row.read(position, lanes), lanes.count));
        });
      });
}

Value minus(Kernel &k, Value vector, Value total) {
  return arith::SubFOp::create(
      k, vector, k.broadcast(total, cast<VectorType>(vector.getType()).getNumElements()));
}

Value reciprocal(Kernel &k, Value total) {
  return arith::DivFOp::create(k, emitNumber(k, total.getType(), 1), total);
}

} // namespace

Value Row::sum(Source term) const {
  auto add = [&](Value a, Value b) -> Value { return arith::AddFOp::create(k, a, b); };
  return k.reduceLanes(length, 2 * k.lanesOf(buffer.element),
                       identityOf(BinaryKind::Add, buffer.element), add, term);
}

Value Row::fillAndFindMax(Source source) const {
  // A NaN may be lost here, since it reaches the sum of exponentials anyway.
  auto larger = [&](Value a, Value b) -> Value {
    return arith::SelectOp::create(k, arith::CmpFOp::create(k, arith::CmpFPredicate::OGT, a, b), a,
                                   b);
  };
  return k.reduceLanes(length, 2 * k.lanesOf(buffer.element),
                       identityOf(BinaryKind::Max, buffer.element), larger,
                       [&](const Extent &position, const Lanes &lanes) {
                         Value value = source(position, lanes);
                         k.write(buffer, position, value);
                         return value;
                       });
}

Value Row::sumExponentials(Value max, bool keep) const {
  return sum([&](const Extent &position, const Lanes &lanes) {
    Value value = math::ExpOp::create(k, minus(k, read(position, lanes), max));
    if (keep)
      k.write(buffer, position, value);
    return value;
  });
}

void scheduleSoftmax(Kernel &k, SoftmaxOp op) {
  bool log = op.getLog();
  forEachRow(k, op, "softmax", 20, [&](const Row &row, Row::Source source) {
    Value max = row.fillAndFindMax(source);
    Value total = row.sumExponentials(max, /*keep=*/!log);
    Value adjustment = log ? math::LogOp::create(k, total) : reciprocal(k, total);
    return [=, &k](Value value, int64_t width) -> Value {
      if (log)
        return minus(k, minus(k, value, max), adjustment);
      return arith::MulFOp::create(k, value, k.broadcast(adjustment, width));
    };
  });
}

void scheduleLayerNorm(Kernel &k, LayerNormOp op) {
  Type element = elementOf(op);
  forEachRow(k, op, "layer norm", 6, [&](const Row &row, Row::Source source) {
    Value length = k.broadcast(emitCast(k, k.valueOf(row.length), k.getI64Type(), element), 1);
    auto average = [&](Row::Source term) -> Value {
      return arith::DivFOp::create(k, row.sum(term), length);
    };
    Value mean = average([&](const Extent &position, const Lanes &lanes) {
      Value value = source(position, lanes);
      k.write(row.buffer, position, value);
      return value;
    });
    Value variance = average([&](const Extent &position, const Lanes &lanes) -> Value {
      Value centred = minus(k, row.read(position, lanes), mean);
      return arith::MulFOp::create(k, centred, centred);
    });
    Value epsilon = k.splat(op.getEpsilon().convertToDouble(), element, 1);
    Value scale =
        reciprocal(k, math::SqrtOp::create(k, arith::AddFOp::create(k, variance, epsilon)));
    return [=, &k](Value value, int64_t width) -> Value {
      return arith::MulFOp::create(k, minus(k, value, mean), k.broadcast(scale, width));
    };
  });
}

} // namespace ingot::cpu
