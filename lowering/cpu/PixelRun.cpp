#include "lowering/cpu/PixelRun.h"

#include "lowering/cpu/Tile.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Covers `count` with at most two sizes of tile, neither above `most`.
void forTiles(Kernel &k, const Extent &count, int64_t most,
              function_ref<void(const Extent &number, const Extent &start, int64_t size)> body) {
  int64_t size = most;
  int64_t smaller = 1;
  Extent tiles = floorDiv(count, most);
  if (std::optional<int64_t> fixed = count.constant()) {
    int64_t all = llvm::divideCeil(*fixed, most);
    size = llvm::divideCeil(*fixed, all);
    smaller = std::max<int64_t>(size - 1, 1);
    tiles = *fixed - (all * (size - 1));
  }
  k.loop(tiles, [&](const Extent &tile) { body(tile, tile * size, size); });
  k.loop(floorDiv(count - tiles * size, smaller),
         [&](const Extent &tile) { body(tiles + tile, tiles * size + tile * smaller, smaller); });
}

} // namespace

PixelBuffer PixelBuffer::allocate(Kernel &k, const Extent &pixels, const Extent &channels,
                                  Type element) {
  int64_t lanes = k.lanesOf(element);
  bool dividesVector = channels.isConstant() && lanes % k.typical(channels) == 0;
  Extent stride = dividesVector ? channels : roundUp(channels, lanes);
  return {k.allocateScratch(pixels * stride, element), stride};
}

bool isLongEpilogue(Value map) { return Kernel::costOf(map) > 12; }

void finishRun(Kernel &k, const PixelRun &run, Value map, std::optional<PixelBuffer> room,
               function_ref<void(TakeVector)> produce, TakeVector finish) {
  if (!isLongEpilogue(map))
    return produce(finish);
  Type element = elementOf(map.getDefiningOp<MapOp>().getSource());
  PixelBuffer sums = room ? *room : PixelBuffer::allocate(k, run.pixels, run.channels, element);
  produce([&](const Extent &pixel, const Extent &channel, const Lanes &, Value sum) {
    sums.write(k, pixel, channel, sum);
  });
  // Each step of a polynomial waits for the one before, so several vectors go side by side.
  int64_t width = k.lanesOf(element) * (run.channels.isConstant() ? 4 : 1);
  k.loop(run.pixels, [&](const Extent &pixel) {
    k.forLanes(run.channels, width, [&](const Extent &channel, const Lanes &lanes) {
      finish(pixel, channel, lanes, sums.read(k, pixel, channel, lanes.count));
    });
  });
}

void multiplyRun(Kernel &k, PackedMatMulOp op, const PixelRun &run,
                 function_ref<Buffer(const Extent &)> leftOf, TakeVector take) {
  Type element = elementOf(op);
  int64_t lanes = k.lanesOf(element);
  int64_t channels = k.typical(run.channels);
  Extent depth = shapeOf(op.getPanels())[1];
  bool isInScratch = op.getLhs().getDefiningOp<MapOp>().getSource() != nullptr;
  // Where registers are plenty, two are left for the epilogue's constants.
  TileShape tile =
      chooseTile(k, element, run.pixels, channels, k.target.vectorRegisters > 16 ? 2 : 0);
  auto panelsAt = [&](const Extent &channel) {
    auto [panels, offset] = k.locate(op.getPanels(), Shape(3, 0));
    return k.advanced(panels, offset + panelOffset(run.firstChannel + channel, depth));
  };

  auto emitColumn = [&](const Extent &channel, int64_t width) {
    forTiles(
        k, run.pixels, tile.rows, [&](const Extent &number, const Extent &pixel, int64_t height) {
          TileOperands operands;
          operands.depth = isInScratch ? SmallVector<DepthAxis>{{depth, 1}} : depthAxesOf(k, op);
          for (int64_t row : llvm::seq(height))
            operands.rows.push_back(leftOf(pixel + row));
          for (int64_t offset = 0; offset < width; offset += lanes)
            operands.columns.push_back(panelsAt(channel + offset));
          if (!run.firstChannel.isConstant()) {
            // The next block of channels is the next task. Each tile asks for its share of the
            // weights.
            int64_t share = llvm::divideCeil(width * bytesPerElement(element),
                                             llvm::divideCeil(k.typical(run.pixels), tile.rows));
            Extent ahead = (channels + channel) * bytesPerElement(element) + number * share;
            operands.prefetch = {k.advance(panelsAt(0).base, ahead * depth), share, share};
          }
          Emitter::Values sums = emitTile(k, operands);
          Value *sum = sums.begin();
          for (int64_t row : llvm::seq(height))
            for (int64_t offset = 0; offset < width; offset += lanes) {
              Lanes group = k.lanes(std::min(lanes, width - offset));
              take(pixel + row, channel + offset, group, k.firstLanes(*sum++, group.count));
            }
        });
  };
  int64_t width = tile.vectors * lanes;
  k.loop(channels / width, [&](const Extent &column) { emitColumn(column * width, width); });
  if (int64_t rest = channels % width)
    emitColumn(channels - rest, rest);
}

} // namespace ingot::cpu
