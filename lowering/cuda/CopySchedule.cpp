// The runtime's own kernel, which copies or clears rows of bytes.
#include "lowering/cuda/Schedules.h"

using namespace mlir;

namespace ingot::cuda {

void scheduleCopy(Kernel &k) {
  Value to = k.addPointerArgument();
  Value from = k.addPointerArgument();
  auto next = [&] { return k.indexFor(k.addIntegerArgument()); };
  Extent bytes = next();
  Extent rows = next();
  Extent toPitch = next();
  Extent fromPitch = next();
  Extent unit = next();
  auto [block, blocks] = k.anyBlocks(usualThreads);
  Extent first = block * k.threads + k.thread;
  Extent everyone = k.let(blocks * k.threads);
  Value hasSource = LLVM::ICmpOp::create(k, LLVM::ICmpPredicate::ne, from,
                                         LLVM::ZeroOp::create(k, from.getType()));
  for (int64_t size : {16, 4, 1})
    k.when(k.isInside(unit - size, 1), [&] {
      Type word = size == 1 ? k.getI8Type() : k.getI32Type();
      Extent length = k.let(floorDiv(bytes, size));
      k.loop(ceilDiv(length * rows - first, everyone), [&](const Extent &step) {
        Extent position = k.let(first + step * everyone);
        Extent row = k.let(floorDiv(position, length));
        Extent column = (position - row * length) * size;
        Value moved = k.readIf(hasSource, {k.advance(from, row * fromPitch + column), word, size},
                               size / bytesPerElement(word));
        k.write({k.advance(to, row * toPitch + column), word, size}, 0, moved);
      });
    });
}

} // namespace ingot::cuda
