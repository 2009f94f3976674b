// A concat of short rows in one pass: a thread for each vector of the result.
#include "lowering/cuda/Schedules.h"

using namespace mlir;

namespace ingot::cuda {

void scheduleConcat(Kernel &k, ConcatOp op) {
  Shape shape = shapeOf(op.getType());
  k.launch.description = "concat " + sizeText(shape);
  int64_t width = 4;
  for (Value part : op.getInputs())
    width = k.vectorWidth(part, shape.size() - 1, width);
  shape.back() = floorDiv(shape.back(), width);
  k.splitIntoThreads(shape, [&](const Shape &point) {
    Extent start = 0;
    for (Value part : op.getInputs()) {
      Extent length = floorDiv(shapeOf(part).back(), width);
      if (length == 0)
        continue;
      k.when(k.isInside(point.back() - start, length), [&] {
        Lanes lanes = k.lanes(width);
        Shape indices = point;
        indices.back() = k.let(point.back() - start, length) * width + lanes.index;
        Value elements = k.evaluate(part, indices, lanes);
        indices.back() += start * width;
        k.finish(indices, lanes, elements);
      });
      start += length;
    }
  });
}

} // namespace ingot::cuda
