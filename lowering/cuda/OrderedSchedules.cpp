// Cumulation, scatter and sorting. None uses atomics, so each gives the same bits on every run.
#include "lowering/IndexMaps.h"
#include "lowering/OrderedSteps.h"
#include "lowering/ScalarOps.h"
#include "lowering/cuda/Schedules.h"
#include "lowering/cuda/Team.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

/// A thread that goes through more elements than this takes longer than a trip to the host.
constexpr int64_t longestWalk = 4096;

/// A warp takes 32 elements of a row at a time.
void cumulateRows(Kernel &k, CumulateOp op, const Shape &rows, const Extent &length) {
  Type element = elementOf(op);
  TypedAttr identity = identityOf(op.getKind(), element);
  auto combine = [&](Value a, Value b) { return emitBinary(k, op.getKind(), element, a, b); };
  Team team(k, rows);
  auto step = [&](const Extent &part, ValueRange before) {
    Extent position = part * warpSize + team.member;
    Shape indices = team.point;
    indices[op.getAxis()] = k.clamp(position, length);
    Value total = k.evaluate(op.getInput(), indices, k.lanes(1));
    for (int64_t distance = 1; distance < warpSize; distance *= 2) {
      Value longer = combine(k.shuffleUp(total, distance), total);
      total = arith::SelectOp::create(k, k.isLess(team.member, distance), total, longer);
    }
    total = combine(before[0], total);
    team.unlessSpare(
        [&] { k.whenLess(position, length, [&] { k.finish(indices, k.lanes(1), total); }); });
    return Emitter::Values{k.shuffleFromLast(total)};
  };
  k.loop(ceilDiv(length, warpSize), k.splat(identity, 1), step);
}

/// Updates that differ on an axis that the input follows never meet. So a thread takes one point of
/// those axes, and goes through the others in order.
struct ScatterAxes {
  explicit ScatterAxes(ScatterOp op)
      : threads(shapeOf(op.getType())), copied(threads.size(), 1),
        applied(shapeOf(op.getUpdates())) {
    for (auto [axis, source] : llvm::enumerate(op.getSources()))
      if (isShared(op, axis))
        applied[source] = 1;
      else
        std::swap(threads[axis], copied[axis]);
  }

  static bool isShared(ScatterOp op, size_t axis) {
    return op.getSources()[axis] >= 0 && llvm::count(op.getSources(), op.getSources()[axis]) == 1;
  }

  Shape threads;
  Shape copied;
  Shape applied;
};

} // namespace

void scheduleCumulate(Kernel &k, CumulateOp op) {
  Shape shape = shapeOf(op.getType());
  k.launch.flops = product(shape);
  k.launch.description = "cumulate " + sizeText(shape);
  bool isInnermost = vectorAxis(shape) == op.getAxis();
  Extent length = std::exchange(shape[op.getAxis()], 1);
  if (isInnermost)
    return cumulateRows(k, op, shape, length);
  k.splitIntoThreads(shape,
                     [&](const Shape &indices) { cumulateInOrder(k, op, indices, k.lanes(1)); });
}

bool suitsGpu(ScatterOp op, const Tuning &tuning) {
  ScatterAxes axes(op);
  return tuning.typical(product(axes.copied) + product(axes.applied)) <= longestWalk;
}

void scheduleScatter(Kernel &k, ScatterOp op) {
  Shape updates = shapeOf(op.getUpdates());
  k.launch.description =
      "scatter " + sizeText(updates) + " into " + sizeText(shapeOf(op.getType()));
  ScatterAxes axes(op);
  k.splitIntoThreads(axes.threads, [&](const Shape &point) {
    k.loops(axes.copied, {}, [&](Shape indices, ValueRange) {
      for (auto [index, fixed] : llvm::zip(indices, point))
        index += fixed;
      k.finish(indices, k.lanes(1), k.evaluate(op.getInput(), indices, k.lanes(1)));
      return Emitter::Values();
    });
    Shape start(updates.size(), 0);
    Value hasUpdates = emitNumber(k, k.getI1Type(), 1);
    for (auto [axis, source] : llvm::enumerate(op.getSources()))
      if (ScatterAxes::isShared(op, axis)) {
        hasUpdates = arith::AndIOp::create(k, hasUpdates, k.isLess(point[axis], updates[source]));
        start[source] = point[axis];
      }
    k.when(hasUpdates, [&] {
      k.loops(axes.applied, {}, [&](Shape indices, ValueRange) {
        for (auto [index, fixed] : llvm::zip(indices, start))
          index += fixed;
        applyUpdate(k, op, indices, k.lanes(1));
        return Emitter::Values();
      });
    });
  });
}

bool suitsGpu(ArgSortOp op) {
  // The work grows with the square of the length, so a guess at that will not do.
  return provablyAtMost(shapeOf(op.getInput()).back(), longestWalk);
}

/// An element's place in the order is the number of those that come before it.
void scheduleArgSort(Kernel &k, ArgSortOp op) {
  Shape shape = shapeOf(op.getInput());
  k.launch.description = "sort " + sizeText(shape);
  k.splitIntoThreads(shape, [&](const Shape &own) {
    auto at = [&](const Extent &position) {
      Shape indices = own;
      indices.back() = position;
      return indices;
    };
    auto keyAt = [&](const Extent &position) {
      return k.scalarOf(emitSortKey(k, op, k.evaluate(op.getInput(), at(position), k.lanes(1))));
    };
    Value key = keyAt(own.back());
    Value count = k.loop(shape.back(), k.valueOf(0), [&](const Extent &position, ValueRange sum) {
      Value other = keyAt(position);
      Value isBefore =
          arith::SelectOp::create(k, arith::CmpIOp::create(k, arith::CmpIPredicate::eq, other, key),
                                  k.isLess(position, own.back()),
                                  arith::CmpIOp::create(k, arith::CmpIPredicate::ult, other, key));
      return Emitter::Values{
          arith::AddIOp::create(k, sum[0], arith::ExtUIOp::create(k, k.getI64Type(), isBefore))};
    })[0];
    Extent rank = k.indexFor(count);
    k.whenLess(rank, shapeOf(op.getType()).back(),
               [&] { k.finish(at(rank), k.lanes(1), k.broadcast(k.valueOf(own.back()), 1)); });
  });
}

} // namespace ingot::cuda
