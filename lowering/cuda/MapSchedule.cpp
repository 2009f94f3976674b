// Groups with no anchor: neighbouring threads take neighbouring vectors. A map that
// transposes passes its tiles through shared memory, so that it both reads and writes in runs.
#include "lowering/MapAxes.h"
#include "lowering/cuda/Schedules.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

class MapThreads : MapAxes {
public:
  explicit MapThreads(Kernel &k) : MapAxes(k.group), k(k), map(k.group.epilogue()) {}

  void emit() {
    k.launch.description = "map " + sizeText(shape);
    size_t last = counts.size() - 1;
    bool isDense = !axes.empty() && readsRunsAlong(last);
    for (size_t loop = last; !isDense && loop-- > 0;)
      if (readsRunsAlong(loop) && std::min(k.typical(counts[loop]), k.typical(counts[last])) >= 8)
        return emitTransposed(loop);

    int64_t width = isDense ? largestFactor(counts[last], 4) : 1;
    Shape vectors = counts;
    vectors[last] = floorDiv(counts[last], width);
    k.splitIntoThreads(vectors, [&](Shape point) {
      Lanes lanes = k.lanes(width);
      point[last] = point[last] * width + lanes.index;
      k.finish(indicesAt(point), lanes);
    });
  }

private:
  bool readsRunsAlong(size_t loop) {
    return llvm::all_of(map.getOps<LoadOp>(), [&](LoadOp load) {
      std::optional<Extent> stride = strideOf(load.getOffset(), loop);
      return stride && provablyAtMost(0, *stride) && provablyAtMost(*stride, 1);
    });
  }

  void emitTransposed(size_t along) {
    constexpr int64_t side = warpSize;
    constexpr int64_t warps = usualThreads / warpSize;
    // The odd pitch puts a column's elements in different banks.
    constexpr int64_t pitch = side + 1;
    size_t last = counts.size() - 1;
    Shape tiles = counts;
    for (size_t loop : {along, last})
      tiles[loop] = ceilDiv(counts[loop], side);
    Shape tile = k.splitIntoBlocks(tiles, usualThreads);
    Buffer staged = k.allocateShared(side * pitch, elementOf(map));
    Extent inWarp = floorMod(k.thread, warpSize);

    auto forElements = [&](bool isReading, function_ref<void(const Shape &, const Extent &)> body) {
      k.loop(side / warps, [&](const Extent &step) {
        Extent across = step * warps + floorDiv(k.thread, warpSize);
        auto [row, column] = isReading ? std::pair(inWarp, across) : std::pair(across, inWarp);
        Shape point = tile;
        point[along] = tile[along] * side + row;
        point[last] = tile[last] * side + column;
        k.whenLess(point[along], counts[along], [&] {
          k.whenLess(point[last], counts[last],
                     [&] { body(indicesAt(point), row * pitch + column); });
        });
      });
    };
    forElements(true, [&](const Shape &indices, const Extent &place) {
      k.write(staged, place, k.evaluate(map, indices, k.lanes(1)));
    });
    k.barrier();
    forElements(false, [&](const Shape &indices, const Extent &place) {
      k.write(k.result(), k.group.getStore().at(indices), k.read(staged, place, 1));
    });
  }

  Kernel &k;
  MapOp map;
};

} // namespace

void scheduleMap(Kernel &k) { MapThreads(k).emit(); }

} // namespace ingot::cuda
