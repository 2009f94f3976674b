// A task takes a block of tiles through the input transform, the products with some of the output
// channels, and the output transform. What lies between those stays in the thread's scratch.
#include "lowering/cpu/Schedules.h"
#include "lowering/cpu/TileSteps.h"
#include "lowering/cpu/WinogradTransforms.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using Values = Emitter::Values;

constexpr int64_t floatBytes = 4;

int64_t divideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// An odd number of cache lines, so that rows this far apart fall into different sets.
int64_t offPowersOfTwo(int64_t count, Type element) {
  int64_t inLine = cacheLine / bytesPerElement(element);
  return (divideUp(count, inLine) | 1) * inLine;
}

class WinogradConv {
public:
  WinogradConv(Kernel &k, WinogradConvOp op)
      : k(k), op(op), plan(WinogradPlan::of(op)), operand(elementOf(op.getInput())),
        sum(elementOf(op)), operandBytes(bytesPerElement(operand)), lanes(k.lanesOf(sum)),
        planes(plan.planes()), depth(op.getInput().getType().getDimSize(3) * plan.tapsInDepth()),
        outputs(op.getType().getDimSize(3)) {
    if (plan.exact)
      step = narrowStep(k, operand, operand, 2);
    Shape result = shapeOf(op.getType());
    tiles = result[0] * plan.rows.tilesFor(result[1]) * plan.columns.tilesFor(result[2]);
    if (plan.plainFilter)
      choosePlainBlocks();
    else
      chooseBlocks();
  }

  void emit() {
    describe();
    // The runtime clears the first word of scratch for each launch.
    Value heldBlock = k.allocateScratch(1, k.getI64Type()).base;
    inputs = k.allocateScratch(planes * inputPlane(), operand);
    sums = k.allocateScratch(planes * sumPlane(), sum);
    WinogradTransforms transforms(k, op, groupWidth);

    int64_t groups = divideUp(outputs, groupWidth);
    Shape task = k.splitIntoTasks({blocks, groups});
    Extent first = k.let(floorDiv(tiles * task[0], blocks));
    Extent count = floorMod(tiles, blocks) == 0
                       ? floorDiv(tiles, blocks)
                       : k.let(floorDiv(tiles * (task[0] + 1), blocks) - first, capacity + 1);
    auto transformInputs = [&] {
      k.loop(count, [&](const Extent &tile) {
        transforms.transformInput(first + tile, [&](int64_t plane, const Extent &channel) {
          return inputAt(plane, tile, channel);
        });
      });
    };
    if (groups == 1) {
      transformInputs();
    } else {
      // A thread's next task is mostly for the same block, and finds it transformed.
      Value mark = k.valueOf(task[0] + 1);
      Value held = k.load(heldBlock, k.getI64Type());
      k.when(arith::CmpIOp::create(k, arith::CmpIPredicate::ne, held, mark), transformInputs);
      k.store(heldBlock, mark);
    }

    if (plan.plainFilter)
      multiplyByPlainFilter(task[1]);
    else
      multiply(task[1], count);
    forPiece(task[1], groupWidth, outputs, [&](int64_t width) {
      k.loop(count, [&](const Extent &tile) {
        transforms.transformOutput(
            first + tile, task[1] * groupWidth, width,
            [&](int64_t plane, const Extent &channel) { return sumAt(plane, tile, channel); });
      });
    });
  }

private:
  void describe() {
    auto name = [](const WinogradAxis &axis) {
      return llvm::formatv("F({0},{1})", axis.tile, axis.taps).str();
    };
    k.launch.flops = tiles * planes * depth * outputs * 2;
    k.launch.description = llvm::formatv(
        "winograd {0}{1}{2} of {3}, {4}", name(plan.rows),
        name(plan.rows) == name(plan.columns) ? "" : "x" + name(plan.columns),
        plan.rows.stride * plan.columns.stride > 1 ? " strided" : "",
        sizeText({tiles, depth, outputs}),
        plan.plainFilter ? "plain filter" : "tile " + sizeText({tile.rows, tile.vectors * lanes}));
    if (plan.exact)
      k.launch.description += ", int8";
  }

  void chooseBlocks() {
    // Each weight must serve this many tiles to arrive from the outer caches in time.
    constexpr int64_t fewestTiles = 24;
    constexpr int64_t mostTiles = 64;
    constexpr int64_t usualGroup = 64;
    int64_t padded = llvm::alignTo(outputs, lanes);
    int64_t total = k.typical(tiles);
    int64_t tileBytes =
        planes * ((depth * operandBytes) + (std::min(padded, usualGroup) * bytesPerElement(sum)));
    int64_t wanted = std::clamp(k.target.l2Bytes / 4 / tileBytes, fewestTiles, mostTiles);
    int64_t count = std::max<int64_t>((total + (wanted / 2)) / wanted, 1);
    // Two threads should get equal shares.
    if (count % 2 == 1 && divideUp(padded, usualGroup) % 2 == 1 && total >= fewestTiles)
      ++count;
    capacity = tiles.isConstant() ? divideUp(total, count) : wanted;
    blocks = tiles.isConstant() ? Extent(count) : ceilDiv(tiles, capacity);

    tile = chooseTile(k, sum, capacity, padded);
    tile.rows = divideUp(capacity, divideUp(capacity, tile.rows));
    capacity = llvm::alignTo(capacity, tile.rows);
    int64_t width = std::lcm(tile.vectors * lanes, panelWidth);
    groupWidth = padded < 2 * usualGroup ? padded : llvm::alignTo(usualGroup * 3 / 4, width);
  }

  void choosePlainBlocks() {
    capacity = WinogradPlan::plainTiles;
    blocks = ceilDiv(tiles, capacity);
    groupWidth = panelWidth;
  }

  [[nodiscard]] int64_t inputRow() const {
    return plan.plainFilter ? depth : offPowersOfTwo(depth, operand);
  }
  [[nodiscard]] int64_t inputPlane() const {
    return offPowersOfTwo(capacity * inputRow(), operand);
  }
  [[nodiscard]] int64_t sumPlane() const { return offPowersOfTwo(capacity * groupWidth, sum); }

  Buffer inputAt(const Extent &plane, const Extent &row, const Extent &channel) {
    if (!plan.plainFilter)
      return k.advanced(inputs, plane * inputPlane() + row * inputRow() + channel);
    constexpr int64_t run = WinogradPlan::plainChannels;
    return k.advanced(inputs, ((floorDiv(channel, run) * planes + plane) * capacity + row) * run +
                                  floorMod(channel, run));
  }

  Buffer sumAt(const Extent &plane, const Extent &row, const Extent &channel) {
    return k.advanced(sums, plane * sumPlane() + row * groupWidth + channel);
  }

  Buffer panelsAt(const Extent &plane, const Extent &column) {
    auto [tensor, offset] = k.locate(op.getPanels(), {plane, 0, 0, 0});
    return k.advanced(tensor,
                      offset + panelOffset(column, shapeOf(op.getPanels())[2]) * step.depth);
  }

  /// Emits `body` for each width that piece `number` of `total` can have.
  void forPiece(const Extent &number, int64_t size, int64_t total,
                function_ref<void(int64_t)> body) {
    int64_t whole = total / size;
    if (whole == 0 || total % size == 0)
      return body(std::min(size, total));
    k.when(k.isLess(number, whole), [&] { body(size); });
    k.when(k.isLess(whole - 1, number), [&] { body(total % size); });
  }

  /// Covers `count` rows with tiles of two heights. A few counts overhang, into spare rows.
  void forRowTiles(const Extent &count,
                   function_ref<void(const Extent &number, const Extent &row, int64_t)> body) {
    int64_t low = std::max<int64_t>(tile.rows - 1, 1);
    Extent all = k.let(ceilDiv(count, tile.rows));
    Extent tall = k.let(maxOf(count - all * low, 0));
    k.loop(tall, [&](const Extent &number) { body(number, number * tile.rows, tile.rows); });
    k.loop(all - tall, [&](const Extent &number) {
      body(tall + number, tall * tile.rows + number * low, low);
    });
  }

  void multiply(const Extent &group, const Extent &count) {
    int64_t width = tile.vectors * lanes;
    int64_t padded = llvm::alignTo(outputs, lanes);
    Extent start = group * groupWidth;
    Extent columnTiles = divideUp(groupWidth, width);
    if (padded % groupWidth != 0)
      columnTiles = k.let(ceilDiv(minOf(padded - start, groupWidth), width));
    int64_t rowTiles = capacity / tile.rows;
    int64_t stepBytes = operandBytes * step.depth;
    int64_t share = divideUp(width * stepBytes, rowTiles);
    // Small weights stay in cache from one block to the next.
    bool prefetches = planes * depth * padded * operandBytes > k.target.l2Bytes / 4;

    k.loop(planes, [&](const Extent &plane) {
      // After the last plane comes the first of the next group.
      Extent wraps = k.let(floorDiv(plane + 1, planes));
      Buffer ahead = panelsAt(plane + 1 - wraps * planes,
                              k.let(floorDiv(start + wraps * groupWidth, panelWidth)) * panelWidth);
      k.loop(columnTiles, [&](const Extent &columnTile) {
        Extent column = columnTile * width;
        Extent number = group * divideUp(groupWidth, width) + columnTile;
        forPiece(number, width, padded, [&](int64_t columns) {
          TileOperands operands;
          operands.depth = {{depth, 1}};
          operands.step = step;
          for (int64_t offset = 0; offset < columns; offset += lanes)
            operands.columns.push_back(panelsAt(plane, start + column + offset));
          forRowTiles(count, [&](const Extent &rowTile, const Extent &row, int64_t height) {
            operands.rows.clear();
            for (int64_t down : llvm::seq(height))
              operands.rows.push_back(inputAt(plane, row + down, 0));
            if (prefetches)
              operands.prefetch = {k.advance(ahead.base, (column * stepBytes + rowTile * share) *
                                                             (depth / step.depth)),
                                   share, share};
            storeTile(k, emitTile(k, operands), columns / lanes, sumAt(plane, row, column),
                      groupWidth);
          });
        });
      });
    });
  }

  /// One panel of the filter, a run of channels at a time, which stays in the first cache while
  /// each row of planes makes its weights from it.
  void multiplyByPlainFilter(const Extent &panel) {
    constexpr int64_t run = WinogradPlan::plainChannels;
    int64_t side = plan.rows.planes();
    int64_t taps = plan.rows.taps * plan.columns.taps;
    // The planes' factors are left out of the weights, and applied to the sums.
    Matrix filter = plan.matricesOf(plan.rows).filter;
    SmallVector<double> factors;
    for (auto &row : filter) {
      factors.push_back(*llvm::find_if(row, [](double value) { return value != 0; }));
      for (double &value : row)
        value /= factors.back();
    }
    int64_t together = side * capacity + 4 <= k.target.vectorRegisters ? side : side / 2;
    int64_t passes = side * (side / together);
    int64_t vectors = panelWidth / lanes;
    Value zero = k.splat(0, k.getF32Type(), lanes);
    k.loop(planes * sumPlane() / lanes,
           [&](const Extent &vector) { k.write(sums, vector * lanes, zero); });

    int64_t stepBytes = taps * panelWidth * floatBytes;
    int64_t share = stepBytes / (passes * vectors);
    k.loop(depth / run, [&](const Extent &number) {
      Buffer weights =
          k.advanced(panelsAt(0, panel * panelWidth), number * run * taps * panelWidth);
      k.loop(vectors, [&](const Extent &vector) {
        for (int64_t pass : llvm::seq(passes)) {
          int64_t firstPlane = pass * together;
          Matrix down{filter[firstPlane / side]};
          Matrix across(ArrayRef(filter).slice(firstPlane % side, together));
          Value ahead =
              k.advance(weights.base, (vector * passes + pass) * run * share + 2 * run * stepBytes);
          Values totals = k.loop(
              run, Values(together * capacity, zero), [&](const Extent &channel, ValueRange start) {
                for (int64_t offset = 0; offset < share; offset += cacheLine)
                  k.prefetch(k.advance(ahead, channel * share + offset), Cache::Second);
                Values row;
                for (int64_t column : llvm::seq(plan.columns.taps)) {
                  Values values;
                  for (int64_t tap = column; tap < taps; tap += plan.columns.taps)
                    values.push_back(k.read(
                        weights, (channel * taps + tap) * panelWidth + vector * lanes, lanes));
                  row.push_back(applyMatrix(k, down, values).front());
                }
                Values next;
                for (auto [plane, weight] : llvm::enumerate(applyMatrix(k, across, row)))
                  for (int64_t tile : llvm::seq(capacity)) {
                    Buffer place =
                        k.advanced(inputAt(firstPlane + plane, tile, number * run), channel);
                    Value value = k.broadcast(k.load(place.base, k.getF32Type()), lanes);
                    next.push_back(k.multiplyAdd(value, weight, start[next.size()]));
                  }
                return next;
              });
          for (auto [position, total] : llvm::enumerate(totals)) {
            int64_t plane = firstPlane + (position / capacity);
            Buffer place = sumAt(plane, position % capacity, vector * lanes);
            Value factor =
                k.splat(factors[plane / side] * factors[plane % side], k.getF32Type(), lanes);
            k.write(place, 0, k.multiplyAdd(factor, total, k.read(place, 0, lanes)));
          }
        }
      });
    });
  }

  Kernel &k;
  WinogradConvOp op;
  WinogradPlan plan;
  Type operand;
  Type sum;
  int64_t operandBytes;
  TileStep step;
  int64_t lanes;
  int64_t planes;
  int64_t depth;
  int64_t outputs;
  Extent tiles;
  Extent blocks;
  /// The tiles that scratch has room for.
  int64_t capacity = 0;
  /// The output channels of a task.
  int64_t groupWidth = 0;
  TileShape tile;
  Buffer inputs;
  Buffer sums;
};

} // namespace

void scheduleWinogradConv(Kernel &k, WinogradConvOp op) { WinogradConv(k, op).emit(); }

} // namespace ingot::cpu
