// Softmax and layer norm: each row is computed once into scratch, and stays in cache for its
// passes.
#include "lowering/ScalarOps.h"
#include "lowering/cpu/Row.h"
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// A pass over a row gives one number, from the row and the number of the pass before.
struct Passes {
  /// It also fills the row.
  function_ref<Value(const Row &, Row::Source)> first;
  function_ref<Value(const Row &, Value)> second;
  /// The result, from elements of the row and the two numbers.
  function_ref<Value(Value, Value, Value)> last;
};

/// How many rows take each pass before any takes the next. A pass ends in a long chain of sums and
/// divisions, which only the same pass over other rows can overlap.
int64_t rowsAtOnce(const Extent &length, Type element) {
  constexpr int64_t bytesAtOnce = 12 << 10;
  constexpr int64_t mostRows = 16;
  constexpr int64_t rowsOfUnknownLength = 4;
  if (std::optional<int64_t> fixed = length.constant())
    return std::clamp<int64_t>(bytesAtOnce / bytesPerElement(element) / (*fixed + 1), 1, mostRows);
  return rowsOfUnknownLength;
}

void forEachRow(Kernel &k, Operation *op, StringRef name, int64_t cost, const Passes &passes) {
  Value input = op->getOperand(0);
  Shape shape = shapeOf(input);
  Type element = elementOf(input);
  k.launch.flops = product(shape) * cost;
  k.launch.description = (name + " " + sizeText(shape)).str();
  cost += Kernel::costOf(input) + Kernel::costOf(k.group.epilogue());
  Extent length = shape.pop_back_val();
  size_t rank = shape.size();
  if (shape.empty())
    shape.push_back(1);

  int64_t together = rowsAtOnce(length, element);
  int64_t lanes = k.lanesOf(element);
  Extent stride = roundUp(length, lanes);
  Buffer copies = k.allocateScratch(minOf(shape.back(), together) * stride, element);
  Buffer firsts = k.allocateScratch(together, element);
  Buffer seconds = k.allocateScratch(together, element);
  auto rowAt = [&](const Extent &slot) {
    return Row{k, k.advanced(copies, slot * stride), length};
  };
  k.distribute(shape, cost * k.typical(length), 1, [&](const Run &run) {
    k.loop(ceilDiv(run.count, together), [&](const Extent &step) {
      Extent count = k.let(minOf(run.count - step * together, together), together + 1);
      auto indicesAt = [&](const Extent &slot, const Extent &position) {
        Shape indices = run.at(step * together + slot);
        indices.truncate(rank);
        indices.push_back(position);
        return indices;
      };
      k.loop(count, [&](const Extent &slot) {
        auto source = [&](const Extent &position, const Lanes &group) {
          return k.evaluate(input, indicesAt(slot, position + group.index), group);
        };
        k.write(firsts, slot, passes.first(rowAt(slot), source));
      });
      k.loop(count, [&](const Extent &slot) {
        k.write(seconds, slot, passes.second(rowAt(slot), k.read(firsts, slot, 1)));
      });
      k.loop(count, [&](const Extent &slot) {
        Value first = k.read(firsts, slot, 1);
        Value second = k.read(seconds, slot, 1);
        k.forLanes(length, lanes, [&](const Extent &position, const Lanes &group) {
          k.finish(indicesAt(slot, position + group.index), group,
                   passes.last(rowAt(slot).read(position, group), k.broadcast(first, group.count),
                               k.broadcast(second, group.count)));
        });
      });
    });
  });
}

} // namespace

void scheduleSoftmax(Kernel &k, SoftmaxOp op) {
  bool log = op.getLog();
  auto findMax = [](const Row &row, Row::Source source) { return row.fillAndFindMax(source); };
  auto findAdjustment = [&](const Row &row, Value max) -> Value {
    Value total = row.sumExponentials(max, /*keep=*/!log);
    return log ? math::LogOp::create(k, total) : k.reciprocal(total);
  };
  auto normalize = [&](Value value, Value max, Value adjustment) -> Value {
    if (log)
      return arith::SubFOp::create(k, arith::SubFOp::create(k, value, max), adjustment);
    return arith::MulFOp::create(k, value, adjustment);
  };
  forEachRow(k, op, "softmax", 20, {findMax, findAdjustment, normalize});
}

void scheduleLayerNorm(Kernel &k, LayerNormOp op) {
  Type element = elementOf(op);
  auto average = [&](const Row &row, Row::Source term) -> Value {
    Value length = k.broadcast(emitCast(k, k.valueOf(row.length), k.getI64Type(), element), 1);
    return arith::DivFOp::create(k, row.sum(term), length);
  };
  auto findMean = [&](const Row &row, Row::Source source) {
    return average(row, [&](const Extent &position, const Lanes &lanes) {
      Value value = source(position, lanes);
      k.write(row.buffer, position, value);
      return value;
    });
  };
  auto findScale = [&](const Row &row, Value mean) {
    Value variance = average(row, [&](const Extent &position, const Lanes &lanes) -> Value {
      Value centred = row.readMinus(position, lanes, mean);
      return arith::MulFOp::create(k, centred, centred);
    });
    Value epsilon = k.splat(op.getEpsilon().convertToDouble(), element, 1);
    return k.reciprocal(math::SqrtOp::create(k, arith::AddFOp::create(k, variance, epsilon)));
  };
  auto normalize = [&](Value value, Value mean, Value scale) -> Value {
    return arith::MulFOp::create(k, arith::SubFOp::create(k, value, mean), scale);
  };
  forEachRow(k, op, "layer norm", 6, {findMean, findScale, normalize});
}

} // namespace ingot::cpu
