// A product, a depthwise convolution or a pool, and another product, in one kernel. What passes
// between them lives in scratch: a few rows of a large image, or a few channels of a small one.
#include "lowering/ChainGroups.h"
#include "lowering/cpu/PairedProduct.h"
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
    return llvm::formatv("{0}contraction {1}{3}{2}", prefix,
                         sizeText({product(ArrayRef(shape).drop_back()), depth, shape.back()}),
                         suffix, isPaired(op) ? " paired" : "");
  }

  /// Runs a stage's epilogue on one vector of sums, and puts the result in its place.
  auto finisher(const PixelRun &run, const Outlet &outlet) {
    return [&](const Extent &pixel, const Extent &channel, const Lanes &lanes, Value sum) {
      Shape indices = outlet.place(pixel);
      indices.push_back(run.firstChannel + channel + lanes.index);
      if (outlet.buffer)
        outlet.buffer->write(k, pixel, channel, k.evaluate(outlet.map, indices, lanes, sum));
      else
        k.finish(indices, lanes, sum);
    };
  }

  void emitStage(const PixelRun &run, const Outlet &outlet,
                 function_ref<void(TakeVector)> produce) {
    finishRun(k, run, outlet.buffer ? outlet.map : k.group.epilogue(), outlet.buffer, produce,
              finisher(run, outlet));
  }

  /// The first product's row for a pixel.
  Buffer leftAt(Shape indices) {
    indices.append(chain.before.getDepthRank(), 0);
    auto [tensor, offset] = k.locate(chain.before.getLhs(), indices);
    return k.advanced(tensor, offset);
  }

  void emitProductBefore(const PixelRun &run, function_ref<Shape(const Extent &)> place,
                         const PixelBuffer &buffer, bool prefetches) {
    Outlet outlet{place, chain.window->getOperand(0), buffer};
    if (paired)
      return multiplyRunInPairs(k, chain.before, *paired, run, buffer, finisher(run, outlet));
    auto leftOf = [&](const Extent &pixel) { return leftAt(place(pixel)); };
    emitStage(run, outlet, [&](TakeVector take) {
      multiplyRun(k, chain.before, run, leftOf, take, prefetches);
    });
  }

  /// Scales an image's pixels for a paired product, unless the thread's task before has done so.
  void packImage(const Extent &image, const Extent &pixels,
                 function_ref<Shape(const Extent &)> place) {
    Value held = k.allocateScratch(1, k.getI64Type()).base;
    paired.emplace(k, k.typical(pixels), k.typical(shapeOf(chain.before.getPanels())[1]), channels);
    k.unlessHeld(held, image + 1, [&] {
      k.loop(pixels, [&](const Extent &pixel) {
        paired->packRow(panelsOf(k, chain.before), pixel, leftAt(place(pixel)),
                        depthAxesOf(k, chain.before));
      });
    });
  }

  /// One row of the window's result, which goes to `left` if a product follows.
  void emitWindowRow(const Extent &image, const Extent &row, const Extent &firstChannel,
                     int64_t count, WindowRows::Read read, const std::optional<PixelBuffer> &left) {
    PixelRun run{rows.shape[2], firstChannel, count};
    auto place = [&](const Extent &pixel) { return Shape{image, row, pixel}; };
    emitStage(run, {place, left ? chain.after.getLhs() : Value(), left},
              [&](TakeVector take) { rows.emit({image, row}, run, read, take); });
  }

  void emitProductAfter(const Extent &image, const Extent &row, const PixelBuffer &left) {
    PixelRun run{rows.shape[2], 0, shapeOf(chain.after.getType()).back()};
    auto place = [&](const Extent &pixel) { return Shape{image, row, pixel}; };
    auto leftOf = [&](const Extent &pixel) { return left.from(k, pixel).start; };
    emitStage(run, {place},
              [&](TakeVector take) { multiplyRun(k, chain.after, run, leftOf, take); });
  }

  /// The size of block that leaves the least to the busier of two threads.
  [[nodiscard]] int64_t channelsInBlock() const {
    if (isPaired(chain.before))
      return 2 * panelWidth; // One tile.
    auto longerShare = [&](int64_t block) { return llvm::divideCeil(channels, 2 * block) * block; };
    return std::min({3 * panelWidth, 4 * panelWidth, 2 * panelWidth},
                    [&](int64_t a, int64_t b) { return longerShare(a) < longerShare(b); });
  }

  void emitByChannels() {
    int64_t block = channelsInBlock();
    Shape task = k.splitIntoTasks({rows.shape[0], ceilDiv(channels, block)});
    Shape area{rows.inputShape[1], rows.inputShape[2]};
    auto place = [&](const Extent &pixel) {
      Shape indices = delinearize(pixel, area);
      indices.insert(indices.begin(), task[0]);
      return indices;
    };
    if (isPaired(chain.before))
      packImage(task[0], product(area), place);
    PixelBuffer input = PixelBuffer::allocate(k, product(area), block, element);
    auto read = [&](const Shape &pixel, const Extent &channel, const Lanes &lanes) {
      return input.read(k, linearize(ArrayRef(pixel).drop_front(), area), channel, lanes.count);
    };
    auto emitBlock = [&](const Extent &first, int64_t count) {
      emitProductBefore({product(area), first, count}, place, input, true);
      k.loop(rows.shape[1], [&](const Extent &row) {
        emitWindowRow(task[0], row, first, count, read, std::nullopt);
      });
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
    return maxOf(minOf(floorDiv(height + band, 2 * band) * 2, height), 1);
  }

  /// The window reads each row of its input several times, and is soon waiting for the second
  /// cache. So a band goes by blocks of channels, if that lets the rows stay in the first.
  [[nodiscard]] int64_t channelsInRing() const {
    // Two thirds of that cache, as it usually is beside such vectors.
    int64_t room = (k.target.vectorBits == 512 ? 32 : 21) << 10;
    int64_t fitting = room / (4 * rows.window.span(0) * k.typical(rows.inputShape[2]));
    int64_t narrowest = std::max(2 * k.lanesOf(element), panelWidth);
    if (channels <= std::max(fitting, narrowest) || 3 * fitting < 2 * narrowest)
      return channels;
    int64_t widest = std::clamp(fitting / panelWidth * panelWidth, narrowest, 4 * panelWidth);
    for (int64_t block = widest; block >= narrowest; block -= panelWidth)
      if (channels % block == 0)
        return block;
    return std::min(widest, channels);
  }

  /// Rows `first` to `first + count - 1` of one image of the window's result.
  struct Band {
    Extent image;
    Extent first;
    Extent count;
  };

  /// The rows of the window's input take turns in a ring, which outlasts the task.
  void emitThroughRing(const Band &band, Value readyFor, std::optional<PixelBuffer> left) {
    int64_t span = rows.window.span(0);
    int64_t stride = rows.window.strides[0];
    const Extent &width = rows.inputShape[2];
    int64_t block = channelsInRing();
    PixelBuffer rings =
        PixelBuffer::allocate(k, ceilDiv(channels, block) * span * width, block, element);
    Extent start = band.image * rows.shape[1] + band.first;
    Value isReady = arith::CmpIOp::create(k, arith::CmpIPredicate::eq,
                                          k.load(readyFor, k.getI64Type()), k.valueOf(start));
    Extent resumes =
        minOf(k.indexFor(arith::ExtUIOp::create(k, k.getI64Type(), isReady)), band.first);

    auto emitBlock = [&](const Extent &number, int64_t count) {
      Extent channel = number * block;
      auto slotOf = [&](const Extent &line) {
        return (number * span + k.let(floorMod(line, span))) * width;
      };
      auto read = [&](const Shape &pixel, const Extent &offset, const Lanes &lanes) {
        return rings.read(k, slotOf(pixel[1]) + pixel[2], offset, lanes.count);
      };
      k.loop(band.count, [&](const Extent &step) {
        Extent row = k.let(band.first + step, rows.shape[1]);
        Extent top = row * stride - rows.window.low[0];
        Extent kept = minOf(resumes + step, 1) * std::max<int64_t>(span - stride, 0);
        Extent begin = k.let(maxOf(top + kept, 0));
        k.loop(minOf(top + span, rows.inputShape[1]) - begin, [&](const Extent &fresh) {
          Extent line = k.let(begin + fresh);
          auto place = [&](const Extent &pixel) { return Shape{band.image, line, pixel}; };
          emitProductBefore({width, channel, count}, place, rings.from(k, slotOf(line)), false);
        });
        std::optional<PixelBuffer> outlet;
        if (left)
          outlet = {k.advanced(left->from(k, step * rows.shape[2]).start, channel), left->stride};
        emitWindowRow(band.image, row, channel, count, read, outlet);
      });
    };
    k.loop(channels / block, [&](const Extent &number) { emitBlock(number, block); });
    if (channels % block != 0)
      emitBlock(channels / block, channels % block);
    k.store(readyFor, k.valueOf(start + band.count));
  }

  void emitByRows() {
    const Extent &height = rows.shape[1];
    const Extent &width = rows.shape[2];
    Extent bands = countBands();
    Shape task = k.splitIntoTasks({rows.shape[0], bands});
    Extent first = k.let(floorDiv(task[1] * height, bands));
    Band band{task[0], first, floorDiv((task[1] + 1) * height, bands) - first};
    if (!chain.before) {
      PixelBuffer left = PixelBuffer::allocate(k, width, channels, element);
      return k.loop(band.count, [&](const Extent &step) {
        Extent row = k.let(first + step, height);
        emitWindowRow(band.image, row, 0, channels, nullptr, left);
        emitProductAfter(band.image, row, left);
      });
    }

    // The start of scratch is zero at a thread's first task. After that it holds the row that the
    // ring is ready for, so that only a band which does not follow the last computes rows again.
    Value readyFor = k.allocateScratch(1, k.getI64Type()).base;
    if (!chain.after)
      return emitThroughRing(band, readyFor, std::nullopt);
    PixelBuffer left = PixelBuffer::allocate(k, ceilDiv(height, bands) * width, channels, element);
    emitThroughRing(band, readyFor, left);
    k.loop(band.count, [&](const Extent &step) {
      emitProductAfter(band.image, k.let(first + step, height), left.from(k, step * width));
    });
  }

  Kernel &k;
  Chain chain;
  WindowRows rows;
  Type element;
  int64_t channels;
  std::optional<PairedProduct> paired;
};

} // namespace

void scheduleChain(Kernel &k, const Chain &chain) { ChainSchedule(k, chain).emit(); }

} // namespace ingot::cpu
