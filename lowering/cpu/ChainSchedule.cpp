// A product, a depthwise convolution or a pool, and another product, in one kernel. What passes
// between them lives in scratch: a few rows of a large image, or a few channels of a small one.
#include "lowering/ChainGroups.h"
#include "lowering/cpu/Schedules.h"
#include "lowering/cpu/WindowSchedule.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Where a stage puts the pixels of a run.
struct Outlet {
  /// The image, row and column of a pixel.
  function_ref<Shape(const Extent &)> place;
  /// The next stage's operand, and the scratch that holds it. Without them, the group's result.
  Value map;
  std::optional<PixelBuffer> buffer;
};

class ChainSchedule {
public:
  ChainSchedule(Kernel &k, const Chain &chain)
      : k(k), chain(chain), rows(k, chain.window), element(k.getF32Type()),
        channels(k.typical(rows.shape.back())) {}

  void emit() {
    bool byChannels = k.group->hasAttr(byChannelsAttribute);
    k.launch.flops = rows.flops();
    k.launch.description = describe(chain.before, "", ", ") + rows.description() +
                           describe(chain.after, ", ", "") +
                           (byChannels ? ", by channels" : ", by rows");
    if (byChannels)
      emitByChannels();
    else
      emitByRows();
  }

private:
  /// Also counts the product's work.
  std::string describe(PackedMatMulOp op, StringRef prefix, StringRef suffix) {
    if (!op)
      return "";
    Shape shape = shapeOf(op.getType());
    Extent depth = shapeOf(op.getPanels())[1];
    k.launch.flops += product(shape) * depth * 2;
    return llvm::formatv("{0}contraction {1}{2}", prefix,
                         sizeText({product(ArrayRef(shape).drop_back()), depth, shape.back()}),
                         suffix);
  }

  void emitStage(const PixelRun &run, const Outlet &outlet,
                 function_ref<void(TakeVector)> produce) {
    finishRun(k, run, outlet.buffer ? outlet.map : k.group.epilogue(), outlet.buffer, produce,
              [&](const Extent &pixel, const Extent &channel, const Lanes &lanes, Value sum) {
                Shape indices = outlet.place(pixel);
                indices.push_back(run.firstChannel + channel + lanes.index);
                if (outlet.buffer)
                  outlet.buffer->write(k, pixel, channel,
                                       k.evaluate(outlet.map, indices, lanes, sum));
                else
                  k.finish(indices, lanes, sum);
              });
  }

  void emitProductBefore(const PixelRun &run, function_ref<Shape(const Extent &)> place,
                         const PixelBuffer &buffer) {
    auto leftOf = [&](const Extent &pixel) {
      Shape indices = place(pixel);
      indices.append(chain.before.getDepthRank(), 0);
      auto [tensor, offset] = k.locate(chain.before.getLhs(), indices);
      return k.advanced(tensor, offset);
    };
    emitStage(run, {place, chain.window->getOperand(0), buffer},
              [&](TakeVector take) { multiplyRun(k, chain.before, run, leftOf, take); });
  }

  /// One row of the window's result, and of the product after it.
  void emitRow(const Extent &image, const Extent &row, const Extent &firstChannel, int64_t count,
               WindowRows::Read read) {
    PixelRun run{rows.shape[2], firstChannel, count};
    auto place = [&](const Extent &pixel) { return Shape{image, row, pixel}; };
    auto slide = [&](TakeVector take) { rows.emit({image, row}, run, read, take); };
    if (!chain.after)
      return emitStage(run, {place}, slide);

    PixelBuffer left = PixelBuffer::allocate(k, run.pixels, count, element);
    emitStage(run, {place, chain.after.getLhs(), left}, slide);
    PixelRun last{run.pixels, 0, shapeOf(chain.after.getType()).back()};
    auto leftOf = [&](const Extent &pixel) { return left.from(k, pixel).start; };
    emitStage(last, {place},
              [&](TakeVector take) { multiplyRun(k, chain.after, last, leftOf, take); });
  }

  /// The size of block that leaves the least to the busier of two threads.
  [[nodiscard]] int64_t channelsInBlock() const {
    auto longerShare = [&](int64_t block) { return llvm::divideCeil(channels, 2 * block) * block; };
    return std::min({3 * panelWidth, 4 * panelWidth, 2 * panelWidth},
                    [&](int64_t a, int64_t b) { return longerShare(a) < longerShare(b); });
  }

  void emitByChannels() {
    int64_t block = channelsInBlock();
    Shape task = k.splitIntoTasks({rows.shape[0], ceilDiv(channels, block)});
    Shape area{rows.inputShape[1], rows.inputShape[2]};
    PixelBuffer input = PixelBuffer::allocate(k, product(area), block, element);
    auto place = [&](const Extent &pixel) {
      Shape indices = delinearize(pixel, area);
      indices.insert(indices.begin(), task[0]);
      return indices;
    };
    auto read = [&](const Shape &pixel, const Extent &channel, const Lanes &lanes) {
      return input.read(k, linearize(ArrayRef(pixel).drop_front(), area), channel, lanes.count);
    };
    auto emitBlock = [&](const Extent &first, int64_t count) {
      emitProductBefore({product(area), first, count}, place, input);
      k.loop(rows.shape[1], [&](const Extent &row) { emitRow(task[0], row, first, count, read); });
    };
    int64_t whole = channels / block;
    if (channels % block == 0)
      return emitBlock(task[1] * block, block);
    k.when(k.isLess(task[1], whole), [&] { emitBlock(task[1] * block, block); });
    k.when(k.isLess(whole - 1, task[1]), [&] { emitBlock(whole * block, channels % block); });
  }

  /// An even number, of bands that are worth claiming and taller than the rows that they share.
  Extent countBands() {
    constexpr int64_t worthwhile = 1 << 19;
    const Extent &height = rows.shape[1];
    int64_t rowFlops = k.typical(k.launch.flops) / k.typical(rows.shape[0] * height);
    int64_t shared = chain.before ? rows.window.span(0) - rows.window.strides[0] : 0;
    int64_t band = std::max<int64_t>(llvm::divideCeil(worthwhile, rowFlops + 1),
                                     2 * shared / rows.window.strides[0]);
    return maxOf(floorDiv(height + band, 2 * band) * 2, 1);
  }

  void emitByRows() {
    const Extent &height = rows.shape[1];
    Extent bands = countBands();
    Shape task = k.splitIntoTasks({rows.shape[0], bands});
    const Extent &image = task[0];
    Extent first = k.let(floorDiv(task[1] * height, bands));
    Extent count = floorDiv((task[1] + 1) * height, bands) - first;
    if (!chain.before)
      return k.loop(count, [&](const Extent &step) {
        emitRow(image, k.let(first + step, height), 0, channels, nullptr);
      });

    // The rows of the window's input take turns in a ring. It outlasts a task, and the start of
    // scratch, which is zero at a thread's first task, holds the row that it is ready for.
    Value readyFor = k.allocateScratch(1, k.getI64Type()).base;
    int64_t span = rows.window.span(0);
    int64_t stride = rows.window.strides[0];
    const Extent &width = rows.inputShape[2];
    PixelBuffer ring = PixelBuffer::allocate(k, span * width, channels, element);
    auto read = [&](const Shape &pixel, const Extent &channel, const Lanes &lanes) {
      return ring.read(k, k.let(floorMod(pixel[1], span)) * width + pixel[2], channel, lanes.count);
    };
    k.loop(count, [&](const Extent &step) {
      Extent row = k.let(first + step, height);
      Extent number = image * height + row;
      Value isReady = arith::CmpIOp::create(k, arith::CmpIPredicate::eq,
                                            k.load(readyFor, k.getI64Type()), k.valueOf(number));
      Extent follows = minOf(k.indexFor(arith::ExtUIOp::create(k, k.getI64Type(), isReady)), row);
      Extent top = row * stride - rows.window.low[0];
      Extent begin = k.let(maxOf(top + follows * std::max<int64_t>(span - stride, 0), 0));
      k.loop(minOf(top + span, rows.inputShape[1]) - begin, [&](const Extent &fresh) {
        Extent line = k.let(begin + fresh);
        auto place = [&](const Extent &pixel) { return Shape{image, line, pixel}; };
        emitProductBefore({width, 0, channels}, place,
                          ring.from(k, k.let(floorMod(line, span)) * width));
      });
      emitRow(image, row, 0, channels, read);
      k.store(readyFor, k.valueOf(number + 1));
    });
  }

  Kernel &k;
  Chain chain;
  WindowRows rows;
  Type element;
  int64_t channels;
};

} // namespace

void scheduleChain(Kernel &k, const Chain &chain) { ChainSchedule(k, chain).emit(); }

} // namespace ingot::cpu
