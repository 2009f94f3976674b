#include "lowering/cpu/PixelRun.h"

#include "lowering/cpu/PairedProduct.h"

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

/// Where a tile lies in its run.
struct TilePlace {
  Extent pixel;
  int64_t height;
  Extent channel;
  int64_t width;
  Prefetch prefetch;
};

/// Covers a run with tiles of `op`, a column of them at a time.
void coverRun(Kernel &k, PackedMatMulOp op, const PixelRun &run, TileShape tile, bool prefetches,
              function_ref<void(const TilePlace &)> body) {
  int64_t bytes = bytesPerElement(elementOf(op));
  int64_t channels = k.typical(run.channels);
  int64_t tiles = llvm::divideCeil(k.typical(run.pixels), tile.rows);
  auto emitColumn = [&](const Extent &channel, int64_t width) {
    forTiles(
        k, run.pixels, tile.rows, [&](const Extent &number, const Extent &pixel, int64_t height) {
          TilePlace place{pixel, height, channel, width, {}};
          if (prefetches) {
            // Each tile asks for its share.
            int64_t share = llvm::divideCeil(width * bytes, tiles);
            Extent ahead = (run.firstChannel + channels + channel) * bytes + number * share;
            place.prefetch = {k.advance(panelsOf(k, op).base, ahead * shapeOf(op.getPanels())[1]),
                              share, share};
          }
          body(place);
        });
  };
  int64_t width = tile.vectors * k.lanesOf(elementOf(op));
  k.loop(channels / width, [&](const Extent &column) { emitColumn(column * width, width); });
  if (int64_t rest = channels % width)
    emitColumn(channels - rest, rest);
}

/// Hands the sums of a run to `finish`, several vectors at a time.
void finishStored(Kernel &k, const PixelRun &run, const PixelBuffer &sums, TakeVector finish) {
  // Each step of a polynomial waits for the one before, so several vectors go side by side.
  int64_t width = k.lanesOf(sums.start.element) * (run.channels.isConstant() ? 4 : 1);
  k.loop(run.pixels, [&](const Extent &pixel) {
    k.forLanes(run.channels, width, [&](const Extent &channel, const Lanes &lanes) {
      finish(pixel, channel, lanes, sums.read(k, pixel, channel, lanes.count));
    });
  });
}

} // namespace

Buffer panelsOf(Kernel &k, PackedMatMulOp op) {
  auto [panels, offset] = k.locate(op.getPanels(), Shape(3, 0));
  return k.advanced(panels, offset);
}

PixelBuffer PixelBuffer::allocate(Kernel &k, const Extent &pixels, const Extent &channels,
                                  Type element) {
  int64_t lanes = k.lanesOf(element);
  bool dividesVector = channels.isConstant() && lanes % k.typical(channels) == 0;
  Extent stride = dividesVector ? channels : roundUp(channels, lanes);
  return {k.allocateScratch(pixels * stride, element), stride};
}

void finishRun(Kernel &k, const PixelRun &run, Value map, std::optional<PixelBuffer> room,
               function_ref<void(TakeVector)> produce, TakeVector finish) {
  if (!Kernel::isLongEpilogue(map))
    return produce(finish);
  Type element = elementOf(map.getDefiningOp<MapOp>().getSource());
  PixelBuffer sums = room ? *room : PixelBuffer::allocate(k, run.pixels, run.channels, element);
  produce([&](const Extent &pixel, const Extent &channel, const Lanes &, Value sum) {
    sums.write(k, pixel, channel, sum);
  });
  finishStored(k, run, sums, finish);
}

void multiplyRun(Kernel &k, PackedMatMulOp op, const PixelRun &run,
                 function_ref<Buffer(const Extent &)> leftOf, TakeVector take, bool prefetches) {
  int64_t lanes = k.lanesOf(elementOf(op));
  Extent depth = shapeOf(op.getPanels())[1];
  bool isInScratch = op.getLhs().getDefiningOp<MapOp>().getSource() != nullptr;
  TileShape shape = chooseTile(k, elementOf(op), run.pixels, run.channels);
  coverRun(k, op, run, shape, prefetches, [&](const TilePlace &tile) {
    TileOperands operands;
    operands.depth = isInScratch ? SmallVector<DepthAxis>{{depth, 1}} : depthAxesOf(k, op);
    operands.prefetch = tile.prefetch;
    for (int64_t row : llvm::seq(tile.height))
      operands.rows.push_back(leftOf(tile.pixel + row));
    for (int64_t offset = 0; offset < tile.width; offset += lanes)
      operands.columns.push_back(k.advanced(
          panelsOf(k, op), panelOffset(run.firstChannel + tile.channel + offset, depth)));
    Emitter::Values sums = emitTile(k, operands);
    Value *sum = sums.begin();
    for (int64_t row : llvm::seq(tile.height))
      for (int64_t offset = 0; offset < tile.width; offset += lanes) {
        Lanes group = k.lanes(std::min(lanes, tile.width - offset));
        take(tile.pixel + row, tile.channel + offset, group, k.firstLanes(*sum++, group.count));
      }
  });
}

void multiplyRunInPairs(Kernel &k, PackedMatMulOp op, PairedProduct &paired, const PixelRun &run,
                        const PixelBuffer &room, TakeVector finish) {
  int64_t lanes = k.lanesOf(elementOf(op));
  Buffer panels = panelsOf(k, op);
  coverRun(k, op, run, PairedProduct::chooseTile(k, run.pixels), true, [&](const TilePlace &tile) {
    auto vectors = static_cast<int64_t>(llvm::divideCeil(tile.width, lanes));
    paired.multiply(panels, tile.pixel, run.firstChannel + tile.channel, {tile.height, vectors},
                    tile.prefetch, k.advanced(room.from(k, tile.pixel).start, tile.channel),
                    room.stride);
  });
  finishStored(k, run, room,
               [&](const Extent &pixel, const Extent &channel, const Lanes &group, Value sums) {
                 finish(pixel, channel, group,
                        paired.unscale(panels, pixel, run.firstChannel + channel, sums));
               });
}

} // namespace ingot::cpu
