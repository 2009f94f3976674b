// Cumulation, scatter, sorting and suppression: anchors that must visit their elements in order.
#include "lowering/OrderedSteps.h"
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Covers the elements of `shape` whose indices start with `part`, in order, with vectors of
/// `width` along the last axis.
void forElements(Kernel &k, ArrayRef<Extent> shape, const Shape &part, int64_t width,
                 function_ref<void(const Shape &, const Lanes &)> body) {
  if (shape.empty())
    return body({}, k.lanes(1));
  k.loops(shape.drop_front(part.size()).drop_back(), {}, [&](const Shape &inner, ValueRange) {
    Run run{part, 0, shape.back()};
    run.outer.append(inner);
    k.forLanes(run.count, width, [&](const Extent &position, const Lanes &lanes) {
      body(run.at(position + lanes.index), lanes);
    });
    return Emitter::Values();
  });
}

/// How many leading axes an update keeps its indices on. No two parts along those share a place.
size_t separableAxes(ScatterOp op) {
  Shape shape = shapeOf(op.getType());
  Shape updates = shapeOf(op.getUpdates());
  size_t axis = 0;
  while (axis + 1 < std::min(shape.size(), updates.size()) &&
         std::cmp_equal(op.getSources()[axis], axis) && shape[axis] == updates[axis])
    ++axis;
  return axis;
}

void applyUpdates(Kernel &k, ScatterOp op, const Shape &part) {
  Shape updates = shapeOf(op.getUpdates());
  // Whole slices move as vectors, if the last axis of the updates is just the input's last.
  auto last = static_cast<int64_t>(updates.size()) - 1;
  bool movesSlices = last >= 0 && llvm::count(op.getSources(), last) == 1 &&
                     op.getSources().back() == last &&
                     llvm::all_of(op.getIndices(), [](Value v) { return shapeOf(v).back() == 1; });
  int64_t width = movesSlices ? k.lanesOf(elementOf(op)) : 1;
  forElements(k, updates, part, width, [&](const Shape &indices, const Lanes &lanes) {
    applyUpdate(k, op, indices, lanes);
  });
}

} // namespace

void scheduleCumulate(Kernel &k, CumulateOp op) {
  Shape shape = shapeOf(op.getType());
  k.launch.flops = product(shape);
  k.launch.description = "cumulate " + sizeText(shape);
  Extent length = std::exchange(shape[op.getAxis()], 1);
  k.distribute(shape, k.typical(length) * 4, panelWidth, [&](const Run &run) {
    k.forLanes(run.count, k.lanesOf(elementOf(op)),
               [&](const Extent &position, const Lanes &lanes) {
                 cumulateInOrder(k, op, run.at(position + lanes.index), lanes);
               });
  });
}

void scheduleScatter(Kernel &k, ScatterOp op) {
  Shape shape = shapeOf(op.getType());
  Shape updates = shapeOf(op.getUpdates());
  k.launch.description = "scatter " + sizeText(updates) + " into " + sizeText(shape);
  size_t axes = separableAxes(op);
  int64_t cost = k.typical(product(ArrayRef(shape).drop_front(axes)) +
                           product(ArrayRef(updates).drop_front(axes)) * 8);
  k.distributePoints(ArrayRef(shape).take_front(axes), cost, [&](const Shape &part) {
    forElements(k, shape, part, k.lanesOf(elementOf(op)),
                [&](const Shape &indices, const Lanes &lanes) {
                  k.finish(indices, lanes, k.evaluate(op.getInput(), indices, lanes));
                });
    applyUpdates(k, op, part);
  });
}

void scheduleArgSort(Kernel &k, ArgSortOp op) {
  Shape shape = shapeOf(op.getInput());
  Extent length = shape.back();
  Extent wanted = shapeOf(op.getType()).back();
  k.launch.description = "sort " + sizeText(shape);
  Type i64 = k.getI64Type();
  // Each is an `ingot_keyed`.
  Buffer items = k.allocateScratch(length * 2, i64);
  k.distributePoints(ArrayRef(shape).drop_back(), k.typical(length) * 256, [&](const Shape &row) {
    Run run{row, 0, length};
    k.loop(length, [&](const Extent &position) {
      Value value = k.evaluate(op.getInput(), run.at(position), k.lanes(1));
      k.write(items, position * 2, emitSortKey(k, op, value));
      k.write(items, position * 2 + 1, k.broadcast(k.valueOf(position), 1));
    });
    k.callRuntime("ingot_rt_sort", {}, {items.base, k.valueOf(length), k.valueOf(wanted)});
    k.loop(wanted, [&](const Extent &rank) {
      k.finish(run.at(rank), k.lanes(1), k.read(items, (length - rank) * 2 - 1, 1));
    });
  });
}

void scheduleSuppress(Kernel &k, SuppressOp op) {
  Shape shape = shapeOf(op.getType());
  Extent count = shape.back();
  k.launch.description = "suppress " + sizeText(shape);
  Buffer boxes = k.allocateScratch(count * 4, k.getF32Type());
  Buffer keep = k.allocateScratch(count, k.getI1Type());
  k.distributePoints(ArrayRef(shape).drop_back(), k.typical(count) * 256, [&](const Shape &row) {
    Run run{row, 0, count};
    k.loop(count, [&](const Extent &box) {
      Shape indices = run.at(box);
      k.write(keep, box, k.evaluate(op.getEligible(), indices, k.lanes(1)));
      Lanes corners = k.lanes(4);
      indices.push_back(corners.index);
      k.write(boxes, box * 4, k.evaluate(op.getBoxes(), indices, corners));
    });
    auto scalar = [&](Value map) { return k.scalarOf(k.evaluate(map, {}, k.lanes(1))); };
    auto real = [&](const APFloat &value) -> Value {
      return arith::ConstantOp::create(k, k.getF32FloatAttr(value.convertToFloat()));
    };
    k.callRuntime("ingot_rt_suppress", {},
                  {boxes.base, keep.base, k.valueOf(count), scalar(op.getThreshold()),
                   scalar(op.getLimit()), real(op.getMargin().value_or(APFloat(-1.0F))),
                   real(op.getDecay())});
    k.loop(count,
           [&](const Extent &box) { k.finish(run.at(box), k.lanes(1), k.read(keep, box, 1)); });
  });
}

} // namespace ingot::cpu
