// Depthwise convolution and pooling: vectors along the channels, and a block of neighbouring
// outputs that share their loads. Padding is never stored; taps that fall in it are left out.
#pragma once

#include "lowering/cpu/PixelRun.h"

namespace ingot::cpu {

/// Computes a depthwise convolution or a pool, a row of outputs at a time.
class WindowRows {
public:
  /// Gives a vector of the input, at a pixel's indices and a channel that counts from the run's
  /// first.
  using Read =
      llvm::function_ref<mlir::Value(const Shape &pixel, const Extent &channel, const Lanes &)>;

  WindowRows(Kernel &k, mlir::Operation *op);

  /// As `depthwise 3x3 to 1x56x56x96`.
  [[nodiscard]] std::string description() const;
  [[nodiscard]] Extent flops() const;

  /// Emits the row that has `indices` on all axes before the last two. Without `read`, the
  /// input is the op's own map.
  void emit(const Shape &indices, const PixelRun &run, Read read, TakeVector take);

  Window window;
  Shape inputShape;
  Shape shape;

private:
  struct Row {
    const Shape &indices;
    const PixelRun &run;
    Read read;
    TakeVector take;
  };

  [[nodiscard]] int64_t mostInBlock() const;
  void emitKnownRow(const Row &row, int64_t width, int64_t first, int64_t end);
  void emitBlock(const Row &row, const Extent &column, int64_t size, bool unrolled);
  Emitter::Values addTaps(const Row &row, const Shape &origins, Shape tap, const Extent &channel,
                          const Lanes &lanes, Emitter::Values sums);

  Kernel &k;
  mlir::Value input;
  /// Without one, the taps are combined by `kind`.
  mlir::Value filter;
  BinaryKind kind = BinaryKind::Add;
  mlir::Type element;
  /// The last spatial axis, counted among the window's.
  size_t last;
};

} // namespace ingot::cpu
