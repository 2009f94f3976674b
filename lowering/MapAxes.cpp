#include "lowering/MapAxes.h"

using namespace mlir;

namespace ingot {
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

} // namespace

MapAxes::MapAxes(GroupOp group) : shape(shapeOf(group.epilogue().getType())) {
  SmallVector<Extent> expressions = indexExpressionsOf(group);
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
}

Shape MapAxes::indicesAt(ArrayRef<Extent> counters) const {
  Shape indices(shape.size(), 0);
  for (auto [axis, counter] : llvm::zip(axes, counters))
    indices[axis] = counter;
  return indices;
}

Shape MapAxes::indicesAt(Shape counters, const Extent &position) const {
  counters.push_back(position);
  return indicesAt(counters);
}

std::optional<Extent> MapAxes::strideOf(const Extent &offset, size_t loop) const {
  return offset.strideOf(Extent::index(axes[loop]));
}

} // namespace ingot
