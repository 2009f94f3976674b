// Covers a packed product with register tiles, in an order that suits the caches.
#include "lowering/cpu/ContractionTiles.h"
#include "lowering/cpu/Schedules.h"
#include "lowering/cpu/TileSteps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Tiles of one size that follow each other along the rows or the columns.
struct Band {
  int64_t size = 0;
  Extent firstTile;
  Extent tiles;
  /// Where the first of them starts.
  Extent start;
  /// Whether only run time knows how much of the last is inside the product.
  bool mayOverhang = false;
};

/// At most two sizes, to keep the code small.
using Bands = std::array<Band, 2>;

Extent tileCount(const Bands &bands) { return bands[1].firstTile + bands[1].tiles; }

Extent startOf(const Bands &bands, const Extent &tile) {
  return tile * bands[1].size + minOf(tile, bands[0].tiles) * (bands[0].size - bands[1].size);
}

/// Spreads the rows evenly, so that no tile is too low to hide the latency of its sums.
Bands splitRows(const Extent &rows, int64_t height) {
  if (std::optional<int64_t> fixed = rows.constant()) {
    int64_t tiles = llvm::divideCeil(*fixed, height);
    int64_t low = *fixed / tiles;
    int64_t tall = *fixed % tiles;
    return {{{low + 1, 0, tall, 0}, {low, tall, tiles - tall, tall * (low + 1)}}};
  }
  // Only a few small counts cannot be made of these two heights, and overhang.
  int64_t low = std::max<int64_t>(height - 1, 1);
  Extent tiles = ceilDiv(rows, height);
  Extent tall = maxOf(rows - tiles * low, 0);
  return {{{height, 0, tall, 0}, {low, tall, tiles - tall, tall * height, true}}};
}

Bands splitColumns(const Extent &columns, int64_t width) {
  if (std::optional<int64_t> fixed = columns.constant()) {
    int64_t whole = *fixed / width;
    int64_t rest = *fixed % width;
    return {{{width, 0, whole, 0}, {rest, whole, rest > 0 ? 1 : 0, whole * width}}};
  }
  return {{{width, 0, 0, 0}, {width, 0, ceilDiv(columns, width), 0, true}}};
}

class Contraction : ContractionTiles {
public:
  Contraction(Kernel &k, PackedMatMulOp op) : ContractionTiles(k, op) {}

  void emit() {
    if (isPaired(op))
      packedBlock = k.allocateScratch(1, k.getI64Type()).base;
    useTile(rows == 1 ? tileForOneRow() : tileForRows());
    k.launch.flops = product(batchShape) * rows * columns * depth * step.depth * 2;
    k.launch.description =
        llvm::formatv("contraction {0}{1}, tile {2}x{3}{4}",
                      product(batchShape) == 1 ? "" : sizeText(product(batchShape)) + " of ",
                      sizeText({rows, depth * step.depth, columns}), tile.rows,
                      tile.vectors * lanes, isPaired(op) ? ", paired" : "");
    if (StringRef kind = dotInstructionKind(k, op); !kind.empty())
      k.launch.description += ", " + kind.str();
    if (!mayBeOneRow())
      return emitTiles();

    // One library serves both a prompt and the steps after it, each with tasks of its own.
    Extent several = minOf(maxOf(rows - 1, 0), 1);
    Extent one = minOf(rows, 1) - several;
    k.when(k.isLess(1, rows), [&] { emitTiles(); });
    Extent tasks = several * k.launch.tasks;
    k.when(k.isInside(rows - 1, 1), [&] {
      rows = 1;
      rowShape.assign(rowShape.size(), 1);
      useTile(tileForOneRow());
      emitTiles();
    });
    k.launch.tasks = tasks + one * k.launch.tasks;
  }

private:
  /// Whether a matrix times a vector is likely enough at run time to be worth code of its own.
  bool mayBeOneRow() {
    return !rows.isConstant() && op.getDepthRank() == 1 && product(batchShape) == 1 &&
           rows.substitute([](const Atom &) { return Extent(1); }) == 1;
  }

  [[nodiscard]] TileShape tileForRows() const {
    return isPaired(op) ? PairedProduct::chooseTile(k, rows)
                        : chooseTile(k, element, rows, columns, step.spareRegisters);
  }

  /// Four panels, if the registers hold them: memory is fastest when read in a few streams.
  [[nodiscard]] TileShape tileForOneRow() const {
    return {1, std::min<int64_t>(4 * panelWidth / lanes, k.target.vectorRegisters / 2)};
  }

  void useTile(TileShape shape) {
    tile = shape;
    rowBands = splitRows(rows, tile.rows);
    columnBands = splitColumns(columns, tile.vectors * lanes);
    streamsPanels = tileCount(rowBands) == 1 && !weightsFitCache;
  }

  void emitTiles() {
    spill = k.allocateScratch(tile.rows * tile.vectors * lanes, element);
    constexpr int64_t manyRows = 256;
    if (weightsFitCache && k.typical(rows) >= manyRows)
      emitRowsOutermost();
    else
      emitColumnsOutermost();
  }

  /// Enough tiles for a task to be worth claiming, given the products in each.
  static int64_t tilesPerTask(int64_t products) {
    constexpr int64_t worthwhile = 1 << 17;
    return llvm::divideCeil(worthwhile, products);
  }

  /// Tiles `first` to `end` - 1 of one axis.
  struct Range {
    Extent first;
    Extent end;
  };

  std::pair<Range, Range> claimTask(const Extent &rowTiles, int64_t columnTiles) {
    Shape counts = batchShape;
    counts.append(
        {ceilDiv(tileCount(rowBands), rowTiles), ceilDiv(tileCount(columnBands), columnTiles)});
    batch = k.splitIntoTasks(counts);
    Extent column = batch.pop_back_val() * columnTiles;
    Extent row = batch.pop_back_val() * rowTiles;
    return {{row, row + rowTiles}, {column, column + columnTiles}};
  }

  /// Scales the rows of a task into the thread's scratch, unless its task before has done so.
  void packRows(const Range &range, int64_t mostTiles) {
    if (!isPaired(op))
      return;
    paired.emplace(k, mostTiles * tile.rows, k.typical(depth), k.typical(columns));
    firstRow = k.let(startOf(rowBands, range.first));
    Extent block = linearize(batch, batchShape) * tileCount(rowBands) + range.first + 1;
    k.unlessHeld(packedBlock, block, [&] {
      Extent end = startOf(rowBands, k.let(minOf(range.end, tileCount(rowBands))));
      k.loop(end - firstRow, [&](const Extent &row) {
        auto source = [&](int64_t ahead) {
          return rowStarts({0, firstRow + row + ahead, 1, !rows.isConstant()}).front();
        };
        constexpr int64_t elementsAhead = 2048;
        paired->packRow(panelsAt(0), row, source(0), depthAxesOf(k, op),
                        source(llvm::divideCeil(elementsAhead, k.typical(depth))));
      });
    });
  }

  void forEach(const Bands &bands, const Range &range, function_ref<void(const Span &)> body) {
    for (const Band &band : bands) {
      if (band.tiles == 0)
        continue;
      Extent first = k.let(maxOf(range.first - band.firstTile, 0));
      Extent end = minOf(range.end - band.firstTile, band.tiles);
      k.loop(end - first, [&](const Extent &index) {
        Extent number = k.let(first + index, band.tiles);
        body({band.firstTile + number, band.start + number * band.size, band.size,
              band.mayOverhang});
      });
    }
  }

  /// All the weights stay in cache, and the activations stream through once.
  void emitRowsOutermost() {
    int64_t block = tilesPerTask(tile.rows * k.typical(columns * depth));
    auto [rowRange, columnRange] = claimTask(block, k.typical(tileCount(columnBands)));
    packRows(rowRange, block);
    forEach(rowBands, rowRange, [&](const Span &row) {
      SmallVector<Buffer> starts = paired ? SmallVector<Buffer>() : rowStarts(row);
      // Packed rows are read when their task starts.
      Extent ahead = row.start + (paired ? block : 1) * tile.rows;
      forEach(columnBands, columnRange, [&](const Span &column) {
        emitOne(row, column, starts,
                shareOfRows(ahead, column.tile, k.typical(tileCount(columnBands))));
      });
    });
  }

  /// Threads share a product by rows if it has too few columns, or more rows than weights.
  int64_t fewestBlocks() {
    constexpr int64_t enoughTasks = 4;
    int64_t others = k.typical(product(batchShape) * tileCount(columnBands));
    int64_t blocks = llvm::divideCeil(enoughTasks, others);
    if (product(batchShape) == 1 &&
        (k.typical(rows) >= k.typical(columns) || k.typical(rows) >= 1000))
      blocks = std::max<int64_t>(blocks, 2);
    int64_t worthwhile =
        k.typical(tileCount(rowBands)) / tilesPerTask(tile.rows * k.typical(columns * depth));
    return std::clamp<int64_t>(worthwhile, 1, blocks);
  }

  /// A block of rows stays in cache, and the weights stream through, one tile's panels ahead.
  void emitColumnsOutermost() {
    int64_t tileBytes =
        tile.rows * k.typical(depth) * step.depth * bytesPerElement(elementOf(op.getLhs()));
    // With fewer rows than this, fetching the weights again costs more than a cached block gains.
    int64_t fewestTiles = llvm::divideCeil(144, tile.rows);
    int64_t fitting = std::max(k.target.l2Bytes * 4 / 8 / tileBytes, fewestTiles);
    Extent blocks = maxOf(ceilDiv(tileCount(rowBands), fitting), fewestBlocks());
    // Two threads then keep to their own rows, from one layer to the next.
    if (k.typical(blocks) > 1)
      blocks = roundUp(blocks, 2);
    Extent block = maxOf(ceilDiv(tileCount(rowBands), blocks), 1);
    int64_t width = tile.vectors * lanes;
    auto [rowRange, columnRange] =
        claimTask(block, tilesPerTask(k.typical(block) * tile.rows * width * k.typical(depth)));
    packRows(rowRange, block.constant().value_or(fitting));

    // Each row tile asks for its share of the next panels.
    Extent share = ceilDiv(width * weightBytes, block);
    int64_t most = block == 1 ? 0 : k.typical(share) * (share.isConstant() ? 1 : 2);
    share = k.let(minOf(share, most));
    forEach(columnBands, columnRange, [&](const Span &column) {
      Buffer next = panelsAt(roundUp(column.start + column.size, panelWidth));
      forEach(rowBands, rowRange, [&](const Span &row) {
        Value start = k.advance(next.base, k.let(row.tile - rowRange.first) * depth * share);
        // The rows may be in another core's cache, or too many for this one's.
        Prefetch nextRows =
            paired || block == 1 ? Prefetch() : shareOfRows(row.start + row.size, 0, 1);
        emitOne(row, column, paired ? SmallVector<Buffer>() : rowStarts(row), {start, share, most},
                nextRows);
      });
    });
  }

  Bands rowBands;
  Bands columnBands;
  /// Holds the number of the block of rows that the scratch has, counted from 1.
  Value packedBlock;
};

} // namespace

void scheduleContraction(Kernel &k, PackedMatMulOp op) { Contraction(k, op).emit(); }

} // namespace ingot::cpu
