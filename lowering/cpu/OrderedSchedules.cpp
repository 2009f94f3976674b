// Cumulation, scatter, sorting and suppression: anchors that must visit their elements in order.
#include "lowering/IndexMaps.h"
#include "lowering/ScalarOps.h"
#include "lowering/cpu/Schedules.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

Value onlyLane(Kernel &k, Value vector) { return vector::ExtractOp::create(k, vector, 0); }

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
  Shape shape = shapeOf(op.getType());
  Shape updates = shapeOf(op.getUpdates());
  Type element = elementOf(op);
  // Whole slices move as vectors, if the last axis of the updates is just the input's last.
  auto last = static_cast<int64_t>(updates.size()) - 1;
  bool movesSlices = last >= 0 && llvm::count(op.getSources(), last) == 1 &&
                     op.getSources().back() == last &&
                     llvm::all_of(op.getIndices(), [](Value v) { return shapeOf(v).back() == 1; });
  int64_t width = movesSlices ? k.lanesOf(element) : 1;
  forElements(k, updates, part, width, [&](const Shape &indices, const Lanes &lanes) {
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
          emitResolvedIndex(k, onlyLane(k, given), elementOf(tensor), k.valueOf(extent));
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
  });
}

} // namespace

void scheduleCumulate(Kernel &k, CumulateOp op) {
  Shape shape = shapeOf(op.getType());
  Type element = elementOf(op);
  k.launch.flops = product(shape);
  k.launch.description = "cumulate " + sizeText(shape);
  Extent length = std::exchange(shape[op.getAxis()], 1);
  k.distribute(shape, k.typical(length) * 4, panelWidth, [&](const Run &run) {
    k.forLanes(run.count, k.lanesOf(element), [&](const Extent &position, const Lanes &lanes) {
      Shape indices = run.at(position + lanes.index);
      Value identity = k.splat(identityOf(op.getKind(), element), lanes.count);
      k.loop(length, identity, [&](const Extent &step, ValueRange total) {
        indices[op.getAxis()] = step;
        Value next = k.evaluate(op.getInput(), indices, lanes);
        next = emitBinary(k, op.getKind(), element, total[0], next);
        k.finish(indices, lanes, next);
        return Emitter::Values{next};
      });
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
    auto scalar = [&](Value map) { return onlyLane(k, k.evaluate(map, {}, k.lanes(1))); };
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
