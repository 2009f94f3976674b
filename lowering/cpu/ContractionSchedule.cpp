// Covers a packed product with register tiles, in an order that suits the caches.
#include "lowering/IndexMaps.h"
#include "lowering/cpu/PairedProduct.h"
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

/// One tile's stretch of the rows or the columns.
struct Span {
  Extent tile;
  Extent start;
  int64_t size = 0;
  bool mayOverhang = false;
};

class Contraction {
public:
  Contraction(Kernel &k, PackedMatMulOp op, TileStep step)
      : k(k), op(op), step(std::move(step)), element(elementOf(op)), lanes(k.lanesOf(element)) {
    Shape result = shapeOf(op.getType());
    size_t batchRank = rankOf(op.getPanels()) - 3;
    batchShape.assign(result.begin(), result.begin() + batchRank);
    rowShape.assign(result.begin() + batchRank, result.end() - 1);
    rows = product(rowShape);
    columns = result.back();
    depth = shapeOf(op.getPanels())[batchRank + 1];
    weightBytes = this->step.weights * bytesPerElement(elementOf(op.getPanels()));
    weightsFitCache = k.typical(depth * columns) * weightBytes <= k.target.l2Bytes / 2;
  }

  void emit() {
    // It comes first in the scratch, where a launch finds zero.
    if (isPaired(op))
      packedBlock = k.allocateScratch(1, k.getI64Type());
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
    Value block = k.valueOf(linearize(batch, batchShape) * tileCount(rowBands) + range.first + 1);
    Value held = k.load(packedBlock.base, packedBlock.element);
    k.when(arith::CmpIOp::create(k, arith::CmpIPredicate::ne, held, block), [&] {
      k.store(packedBlock.base, block);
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

  /// One of `parts` of the tile of rows from `first` on, if those follow each other in memory.
  Prefetch shareOfRows(const Extent &first, const Extent &part, int64_t parts) {
    Shape none(op.getDepthRank(), 0);
    Extent any = k.placeholder(rows);
    auto [tensor, offset] = locateLeft(delinearize(any, rowShape), none);
    if (offset.strideOf(any) != depth * step.depth)
      return {};
    int64_t share =
        llvm::divideCeil(tile.rows * step.depth * bytesPerElement(tensor.element), parts);
    Value start = k.advanced(tensor, offset.substitute(any, first)).base;
    return {k.advance(start, part * depth * share), share, share};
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

  Shape batchOf(Value operand) {
    return broadcastIndices(batch, ArrayRef(shapeOf(operand)).take_front(batch.size()), batchShape);
  }

  std::pair<Buffer, Extent> locateLeft(ArrayRef<Extent> row, ArrayRef<Extent> along) {
    Shape indices = batchOf(op.getLhs());
    llvm::append_range(indices, row);
    llvm::append_range(indices, along);
    return k.locate(op.getLhs(), indices);
  }

  /// `indices` moved on by `carry`, which is 0 or 1.
  Shape nextRow(Shape indices, Extent carry) {
    for (size_t axis = indices.size(); axis-- > 1;) {
      Extent moved = indices[axis] + carry;
      carry = k.let(maxOf(moved + 1 - rowShape[axis], 0));
      indices[axis] = k.let(moved - carry * rowShape[axis]);
    }
    indices[0] += carry;
    return indices;
  }

  SmallVector<Buffer> rowStarts(const Span &span) {
    Shape none(op.getDepthRank(), 0);
    // Dividing by an extent that only run time knows is slow, so only the first row does.
    Extent any = k.placeholder(rows);
    bool counts = rowShape.size() > 1 && !product(ArrayRef(rowShape).drop_front()).isConstant() &&
                  !locateLeft(delinearize(any, rowShape), none).second.strideOf(any);
    SmallVector<Buffer> starts;
    Extent first;
    Extent previous;
    Shape indices;
    for (int64_t position : llvm::seq(span.size)) {
      Extent row = span.start + position;
      if (span.mayOverhang)
        row = k.let(minOf(row, rows - 1));
      indices =
          counts && position > 0 ? nextRow(indices, row - previous) : delinearize(row, rowShape);
      previous = row;
      auto [tensor, offset] = locateLeft(indices, none);
      if (position == 0)
        first = offset;
      starts.push_back(k.advanced(tensor, offset));
      if (!(offset - first).isConstant())
        starts.back().base = pinned(k, starts.back().base);
    }
    return starts;
  }

  Buffer panelsAt(const Extent &column) {
    Shape indices = batchOf(op.getPanels());
    indices.append(3, 0);
    auto [tensor, offset] = k.locate(op.getPanels(), indices);
    return k.advanced(tensor, offset +
                                  floorDiv(column, panelWidth) * depth * panelWidth * step.weights +
                                  floorMod(column, panelWidth) * step.columnStride);
  }

  Shape indicesAt(const Extent &row, const Extent &column) {
    Shape indices = batch;
    indices.append(delinearize(row, rowShape));
    indices.push_back(column);
    return indices;
  }

  /// Asks for the lines that the tile's epilogue will read and write, which arrive while it sums.
  void prefetchForEpilogue(const Span &row, const Span &column) {
    Extent across = Extent::index(rankOf(op) - 1);
    SmallVector<std::pair<Buffer, Extent>> streams{{k.result(), k.group.getStore()}};
    for (LoadOp load : k.group.epilogue().getBody()->getOps<LoadOp>())
      if (!load.getShift() && !load.getGuard())
        streams.emplace_back(k.input(load.getTensor()), load.getOffset());
    llvm::erase_if(streams, [&](const auto &stream) {
      return stream.second.strideOf(across) != Extent(1) ||
             stream.second.substitute(across, 0).isConstant();
    });
    k.loop(streams.empty() ? 0 : row.size, [&](const Extent &down) {
      for (const auto &[tensor, offset] : streams) {
        Value start = k.advanced(tensor, offset.at(indicesAt(row.start + down, column.start))).base;
        for (int64_t byte = 0; byte < column.size * bytesPerElement(tensor.element); byte += 64)
          LLVM::Prefetch::create(k, k.advance(start, byte), /*rw=*/tensor.base == k.result().base,
                                 /*hint=*/3, /*cache=*/1);
      }
    });
  }

  Emitter::Values multiply(const Span &column, ArrayRef<Buffer> starts, const Prefetch &prefetch,
                           const Prefetch &nextRows) {
    TileOperands operands{llvm::to_vector(starts), {}, depthAxesOf(k, op), prefetch};
    operands.step = step;
    operands.nextRows = nextRows;
    operands.streamsPanels = tileCount(rowBands) == 1 && !weightsFitCache;
    for (int64_t offset = 0; offset < column.size; offset += lanes) {
      Extent first = column.start + offset;
      if (column.mayOverhang && offset >= panelWidth)
        first = k.let(minOf(floorDiv(first, panelWidth), ceilDiv(columns, panelWidth) - 1)) *
                    panelWidth +
                offset % panelWidth;
      operands.columns.push_back(panelsAt(first));
    }
    return emitTile(k, operands);
  }

  void emitOne(const Span &row, const Span &column, ArrayRef<Buffer> starts,
               const Prefetch &prefetch, const Prefetch &nextRows = {}) {
    int64_t vectors = llvm::divideCeil(column.size, lanes);
    if (k.typical(product(batchShape) * rows * columns) * bytesPerElement(element) >=
        k.target.l2Bytes / 8)
      prefetchForEpilogue(row, column);
    if (paired) {
      paired->multiply(panelsAt(0), k.let(row.start - firstRow), column.start, {row.size, vectors},
                       prefetch, spill, vectors * lanes);
      return finishSpilled(row, column);
    }
    Emitter::Values sums = multiply(column, starts, prefetch, nextRows);
    // Unrolled over the whole tile, a long epilogue costs more in compile time than it gains.
    constexpr int64_t longestInRegisters = 12;
    if (!column.mayOverhang && Kernel::costOf(k.group.epilogue()) <= longestInRegisters)
      return finishInRegisters(row, column, sums);
    storeTile(k, sums, vectors, spill, vectors * lanes);
    finishSpilled(row, column);
  }

  void finishInRegisters(const Span &row, const Span &column, ValueRange sums) {
    int64_t vectors = llvm::divideCeil(column.size, lanes);
    for (int64_t down : llvm::seq(row.size)) {
      auto finishRow = [&] {
        for (int64_t vector : llvm::seq(vectors)) {
          Lanes group = k.lanes(std::min(lanes, column.size - (vector * lanes)));
          k.finish(indicesAt(row.start + down, column.start + vector * lanes + group.index), group,
                   k.firstLanes(sums[(down * vectors) + vector], group.count));
        }
      };
      if (row.mayOverhang && down > 0)
        k.when(k.isLess(row.start + down, rows), finishRow);
      else
        finishRow();
    }
  }

  void finishSpilled(const Span &row, const Span &column) {
    vacateRegisters(k);
    Extent stride = roundUp(column.size, lanes);
    Extent height = row.mayOverhang ? minOf(rows - row.start, row.size) : row.size;
    Extent width =
        column.mayOverhang ? k.let(minOf(columns - column.start, column.size)) : column.size;
    k.loop(height, [&](const Extent &down) {
      auto finish = [&](const Extent &across, const Lanes &group) {
        Value sums = k.read(spill, down * stride + across, group.count);
        if (paired)
          sums = paired->unscale(panelsAt(0), row.start + down - firstRow, column.start + across,
                                 sums);
        k.finish(indicesAt(row.start + down, column.start + across + group.index), group, sums);
      };
      if (width.isConstant() && stride.constant() <= 2 * lanes) {
        for (int64_t across = 0; across < column.size; across += lanes)
          finish(across, k.lanes(std::min(lanes, column.size - across)));
      } else {
        k.forLanes(width, lanes, finish);
      }
    });
  }

  Kernel &k;
  PackedMatMulOp op;
  TileStep step;
  Type element;
  int64_t lanes;
  Shape batchShape;
  Shape rowShape;
  Extent rows;
  Extent columns;
  /// In steps of the tile.
  Extent depth;
  /// For one column and one step.
  int64_t weightBytes = 0;
  bool weightsFitCache = false;
  TileShape tile;
  Bands rowBands;
  Bands columnBands;
  Buffer spill;
  /// The running task's.
  Shape batch;
  std::optional<PairedProduct> paired;
  /// The number of the block of rows that the scratch holds, counted from 1, and its first row.
  Buffer packedBlock;
  Extent firstRow;
};

} // namespace

void scheduleContraction(Kernel &k, PackedMatMulOp op) {
  Contraction(k, op, tileStepFor(k, op)).emit();
}

} // namespace ingot::cpu
