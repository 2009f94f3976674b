// A concat of short rows in one pass, so that no cache line of the result is fetched for each part.
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {

void scheduleConcat(Kernel &k, ConcatOp op) {
  Shape shape = shapeOf(op.getType());
  k.launch.description = "concat " + sizeText(shape);
  int64_t cost = 0;
  for (Value part : op.getInputs())
    cost += 2 * k.typical(shapeOf(part).back()) * Kernel::costOf(part);
  k.distributePoints(ArrayRef(shape).drop_back(), cost, [&](const Shape &row) {
    Extent start = 0;
    for (Value part : op.getInputs()) {
      Extent length = shapeOf(part).back();
      k.forLanes(length, k.lanesOf(elementOf(op)), [&](const Extent &position, const Lanes &lanes) {
        Shape indices = row;
        indices.push_back(position + lanes.index);
        Value elements = k.evaluate(part, indices, lanes);
        indices.back() += start;
        k.finish(indices, lanes, elements);
      });
      start += length;
    }
  });
}

} // namespace ingot::cpu
