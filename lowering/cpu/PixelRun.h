// What the stages of a kernel over channels-last images hand each other: the sums of a run of
// neighbouring pixels.
#pragma once

#include "lowering/cpu/Kernel.h"

namespace ingot::cpu {

class PairedProduct;

/// A stretch of the channels of a run of pixels.
struct PixelRun {
  Extent pixels;
  Extent firstChannel;
  Extent channels;
};

/// Takes one vector. The pixel and the channel count from the start of their run.
using TakeVector = llvm::function_ref<void(const Extent &pixel, const Extent &channel,
                                           const Lanes &, mlir::Value)>;

/// Pixels in scratch, each of which starts on a vector's boundary.
struct PixelBuffer {
  Buffer start;
  Extent stride;

  static PixelBuffer allocate(Kernel &k, const Extent &pixels, const Extent &channels,
                              mlir::Type element);
  [[nodiscard]] PixelBuffer from(Kernel &k, const Extent &pixel) const {
    return {k.advanced(start, pixel * stride), stride};
  }
  mlir::Value read(Kernel &k, const Extent &pixel, const Extent &channel, int64_t count) const {
    return k.read(start, pixel * stride + channel, count);
  }
  void write(Kernel &k, const Extent &pixel, const Extent &channel, mlir::Value vector) const {
    k.write(start, pixel * stride + channel, vector);
  }
};

/// Hands the sums that `produce` makes to `finish`, which runs the epilogue `map` on them. Before a
/// long one they wait in `room`, or in scratch of their own.
void finishRun(Kernel &k, const PixelRun &run, mlir::Value map, std::optional<PixelBuffer> room,
               llvm::function_ref<void(TakeVector)> produce, TakeVector finish);

Buffer panelsOf(Kernel &k, PackedMatMulOp op);

/// Multiplies the run's pixels by the columns of `op` that are its channels. `leftOf` gives the
/// start of a pixel's row of the left side, which is in scratch unless `op` can locate it. If it
/// `prefetches`, it asks for the weights of as many channels after the run's.
void multiplyRun(Kernel &k, PackedMatMulOp op, const PixelRun &run,
                 llvm::function_ref<Buffer(const Extent &pixel)> leftOf, TakeVector take,
                 bool prefetches = false);

/// The same for paired panels, where `paired` holds the run's pixels. The sums wait in `room`.
void multiplyRunInPairs(Kernel &k, PackedMatMulOp op, PairedProduct &paired, const PixelRun &run,
                        const PixelBuffer &room, TakeVector finish);

} // namespace ingot::cpu
