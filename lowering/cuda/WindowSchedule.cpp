// Depthwise convolution and pooling, which memory bounds: a thread for each vector of channels.
#include "lowering/ChainGroups.h"
#include "lowering/ScalarOps.h"
#include "lowering/cuda/Schedules.h"

using namespace mlir;

namespace ingot::cuda {

void scheduleWindow(Kernel &k, Operation *op) {
  Window window = *channelwiseWindowOf(op);
  auto pool = dyn_cast<PoolOp>(op);
  Value input = op->getOperand(0);
  Type element = elementOf(input);
  BinaryKind kind = pool && pool.getKind() == PoolKind::Max ? BinaryKind::Max : BinaryKind::Add;
  Shape taps(window.taps.begin(), window.taps.end());
  Shape shape = shapeOf(op->getResult(0));
  k.launch.flops = product(shape) * product(taps) * (pool ? 1 : 2);
  k.launch.description =
      llvm::formatv("{0} {1} to {2}", pool ? "pool" : "depthwise", sizeText(taps), sizeText(shape));

  int64_t width = k.vectorWidth(input, shape.size() - 1, 4);
  shape.back() = floorDiv(shape.back(), width);
  k.splitIntoThreads(shape, [&](Shape indices) {
    Lanes lanes = k.lanes(width);
    indices.back() = indices.back() * width + lanes.index;
    auto addTap = [&](const Shape &tap, ValueRange sum) {
      Shape source = indices;
      Value isInside = emitNumber(k, k.getI1Type(), 1);
      for (auto [axis, index] : llvm::enumerate(tap)) {
        Extent &at = source[axis + 1];
        at = at * window.strides[axis] - window.low[axis] + index * window.dilations[axis];
        isInside = arith::AndIOp::create(k, isInside, k.isInside(at, shapeOf(input)[axis + 1]));
      }
      auto added = [&] {
        Value value = k.evaluate(input, source, lanes);
        if (pool)
          return emitBinary(k, kind, element, sum[0], value);
        Shape place = tap;
        place.append({0, indices.back()});
        return k.multiplyAdd(value, k.evaluate(op->getOperand(1), place, lanes), sum[0]);
      };
      return Emitter::Values{k.choose(isInside, sum[0].getType(), added, [&] { return sum[0]; })};
    };
    k.finish(indices, lanes, k.loops(taps, k.splat(identityOf(kind, element), width), addTap)[0]);
  });
}

} // namespace ingot::cuda
