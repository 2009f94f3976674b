// Reductions, with vectors along the innermost axis whether it is reduced or kept.
#include "lowering/IndexMaps.h"
#include "lowering/ScalarOps.h"
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

class Reduction {
public:
  Reduction(Kernel &k, ReduceOp op)
      : k(k), op(op), element(elementOf(op)), kind(combinerOf(op.getKind())),
        identity(identityOf(kind, element)), input(shapeOf(op.getInput())),
        shape(shapeOf(op.getType())) {
    for (int64_t axis : op.getAxes())
      if (input[axis] != 1) {
        axes.push_back(axis);
        count *= input[axis];
      }
  }

  void emit() {
    k.launch.flops = product(input);
    k.launch.description = llvm::formatv("reduce {0} {1} to {2}", stringifyEnum(op.getKind()),
                                         sizeText(input), sizeText(shape));
    int64_t cost = k.typical(count) * Kernel::costOf(op.getInput());
    std::optional<size_t> inner = vectorAxis(input);
    if (inner && !llvm::is_contained(axes, *inner))
      return emitAcrossRows(*inner, cost);
    k.distributePoints(shape, cost, [&](const Shape &indices) {
      Value total = reduce(indices, axes, k.lanes(1), /*alongLanes=*/true);
      k.finish(indices, k.lanes(1), average(total));
    });
  }

private:
  void emitAcrossRows(size_t inner, int64_t cost) {
    // Whole cache lines of each row at a time, and several where no addition then waits for
    // another.
    constexpr int64_t cheap = 4;
    std::optional<int64_t> length = shape[inner].constant();
    int64_t width = panelWidth;
    if (length && Kernel::costOf(op.getInput()) <= cheap) {
      int64_t most = 8 * k.lanesOf(element);
      width = *length <= most ? *length : std::max(most / 2, panelWidth);
    }
    k.distribute(ArrayRef(shape).take_front(inner + 1), cost, width, [&](const Run &run) {
      auto emitLanes = [&](const Extent &position, const Lanes &lanes) {
        Shape indices = run.at(position + lanes.index);
        indices.resize(shape.size(), 0);
        k.finish(indices, lanes, average(reduce(indices, axes, lanes, false)));
      };
      if (!length || run.count.isConstant())
        return k.forLanes(run.count, width, emitLanes);
      // Only the last run is no multiple of the width, and what it leaves is known.
      k.loop(floorDiv(run.count, width),
             [&](const Extent &step) { emitLanes(step * width, k.lanes(width)); });
      if (int64_t rest = *length % width)
        k.when(k.isLess(*length - 1, run.begin + run.count),
               [&] { emitLanes(*length - rest - run.begin, k.lanes(rest)); });
    });
  }

  /// Each axis has a sum of its own, which loses less to rounding than one long sum.
  Value reduce(const Shape &indices, ArrayRef<size_t> remaining, const Lanes &lanes,
               bool alongLanes) {
    if (remaining.empty())
      return k.evaluate(op.getInput(), indices, lanes);
    auto combine = [&](Value a, Value b) { return emitBinary(k, kind, element, a, b); };
    auto at = [&](const Extent &index) {
      Shape moved = indices;
      moved[remaining.front()] = index;
      return moved;
    };
    auto stretch = [&](const Extent &first, const Extent &length) {
      if (alongLanes && remaining.size() == 1)
        return k.reduceLanes(length, 4 * k.lanesOf(element), identity, combine,
                             [&](const Extent &position, const Lanes &group) {
                               return k.evaluate(op.getInput(), at(first + position + group.index),
                                                 group);
                             });
      return fold(length, lanes, [&](const Extent &index) {
        return reduce(at(first + index), remaining.drop_front(), lanes, alongLanes);
      });
    };

    // So does each stretch of a long axis.
    const Extent &extent = input[remaining.front()];
    int64_t longest = alongLanes && remaining.size() == 1 ? 1 << 14 : 1 << 10;
    if (!element.isFloat() || kind != BinaryKind::Add || provablyAtMost(extent, longest))
      return stretch(0, extent);
    return fold(ceilDiv(extent, longest), lanes, [&](const Extent &part) {
      return stretch(part * longest, k.let(minOf(extent - part * longest, longest)));
    });
  }

  Value fold(const Extent &length, const Lanes &lanes, function_ref<Value(const Extent &)> term) {
    Value empty = k.splat(identity, Kernel::carriedLanes(lanes.count));
    Value total = k.loop(length, empty, [&](const Extent &index, ValueRange sum) {
      return Emitter::Values{emitBinary(k, kind, element, sum[0], k.toCarry(term(index)))};
    })[0];
    return k.firstLanes(total, lanes.count);
  }

  Value average(Value total) {
    return op.getKind() == ReduceKind::Mean ? k.dividedByCount(total, element, count) : total;
  }

  Kernel &k;
  ReduceOp op;
  Type element;
  BinaryKind kind;
  TypedAttr identity;
  Shape input;
  Shape shape;
  SmallVector<size_t> axes;
  Extent count = 1;
};

} // namespace

void scheduleReduce(Kernel &k, ReduceOp op) { Reduction(k, op).emit(); }

} // namespace ingot::cpu
