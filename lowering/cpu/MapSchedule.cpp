// Groups with no anchor: loops over the map, with vectors along its last axis.
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

SmallVector<Extent> indexExpressionsOf(GroupOp group) {
  SmallVector<Extent> expressions{group.getStore()};
  group.walk([&](LoadOp load) { expressions.push_back(load.getOffset()); });
  group.walk([&](IndexOp index) { expressions.push_back(index.getValue()); });
  return expressions;
}

/// Whether running `inner` on past its extent does the same as stepping `outer`.
bool runTogether(ArrayRef<Extent> expressions, size_t outer, size_t inner, const Extent &extent) {
  Extent a = Extent::index(outer);
  Extent b = Extent::index(inner);
  return llvm::all_of(expressions, [&](const Extent &expression) {
    return expression.substitute(a, 0).substitute(b, a * extent + b) == expression;
  });
}

Type widestElementOf(GroupOp group) {
  Type widest = elementOf(group);
  for (Value input : group.getInputs())
    if (elementOf(input).isF64())
      widest = elementOf(input);
  return widest;
}

} // namespace

void scheduleMap(Kernel &k) {
  MapOp map = k.group.epilogue();
  Shape shape = shapeOf(map.getType());
  k.launch.description = "map " + sizeText(shape);

  // Each loop drives one axis, and through it the axes before that one which merge into it.
  SmallVector<Extent> expressions = indexExpressionsOf(k.group);
  Shape counts;
  SmallVector<size_t> axes;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 1)
      continue;
    if (!axes.empty() && runTogether(expressions, axes.back(), axis, extent)) {
      counts.back() *= extent;
      axes.back() = axis;
    } else {
      counts.push_back(extent);
      axes.push_back(axis);
    }
  }
  if (counts.empty())
    counts.push_back(1);

  int64_t width = k.lanesOf(widestElementOf(k.group));
  k.distribute(counts, 2 * Kernel::costOf(map), 4 * panelWidth, [&](const Run &run) {
    k.forLanes(run.count, width, [&](const Extent &position, const Lanes &lanes) {
      Shape indices(shape.size(), 0);
      for (auto [axis, index] : llvm::zip(axes, run.at(position + lanes.index)))
        indices[axis] = index;
      k.finish(indices, lanes);
    });
  });
}

} // namespace ingot::cpu
