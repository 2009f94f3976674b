// The transforms around Winograd's products, with the interpolation points 0, 1, -1, and for the
// larger tile 2 and -2. Each goes down the columns of a tile into scratch, and then along its rows.
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using Values = Emitter::Values;

/// A tile of this many channels stays in the first cache between the two passes.
constexpr int64_t channelBlock = 64;

struct Arithmetic {
  Kernel &k;

  [[nodiscard]] Value add(Value a, Value b) const { return arith::AddFOp::create(k, a, b); }
  [[nodiscard]] Value sub(Value a, Value b) const { return arith::SubFOp::create(k, a, b); }
  /// `a + factor * b`
  [[nodiscard]] Value addScaled(Value a, double factor, Value b) const {
    auto type = cast<VectorType>(b.getType());
    return k.multiplyAdd(k.splat(factor, type.getElementType(), type.getNumElements()), b, a);
  }

  [[nodiscard]] Values transformInput(const Values &d) const {
    if (d.size() == 4)
      return {sub(d[0], d[2]), add(d[1], d[2]), sub(d[2], d[1]), sub(d[1], d[3])};
    Value evenAtOne = addScaled(d[4], -4, d[2]);
    Value oddAtOne = addScaled(d[3], -4, d[1]);
    Value evenAtTwo = sub(d[4], d[2]);
    Value oddAtTwo = sub(d[3], d[1]);
    return {addScaled(evenAtTwo, 4, sub(d[0], d[2])),
            add(evenAtOne, oddAtOne),
            sub(evenAtOne, oddAtOne),
            addScaled(evenAtTwo, 2, oddAtTwo),
            addScaled(evenAtTwo, -2, oddAtTwo),
            addScaled(sub(d[5], d[3]), -4, oddAtTwo)};
  }

  [[nodiscard]] Values transformOutput(const Values &m) const {
    Value evenAtOne = add(m[1], m[2]);
    Value oddAtOne = sub(m[1], m[2]);
    if (m.size() == 4)
      return {add(m[0], evenAtOne), sub(oddAtOne, m[3])};
    Value evenAtTwo = add(m[3], m[4]);
    Value oddAtTwo = sub(m[3], m[4]);
    return {add(add(m[0], evenAtOne), evenAtTwo), addScaled(oddAtOne, 2, oddAtTwo),
            addScaled(evenAtOne, 4, evenAtTwo), add(addScaled(oddAtOne, 8, oddAtTwo), m[5])};
  }
};

/// What both transforms share: the walk over tiles and channels, and the scratch between the
/// passes.
class TileWalk {
public:
  /// `tiles` is the shape of the transformed side: `[N, tile rows, tile columns, planes, C]`.
  TileWalk(Kernel &k, const Shape &tiles, int64_t side)
      : k(k), tiles(tiles), side(side),
        between(k.allocateScratch(side * side * channelBlock, k.getF32Type())) {
    k.launch.flops = product(tiles) * (side - 1);
  }

  void forEachTile(function_ref<void(const Shape &)> body) {
    const Extent &channels = tiles.back();
    int64_t cost = k.typical(channels) * side * side * 8;
    k.distributePoints(ArrayRef(tiles).take_front(3), cost, [&](const Shape &tile) {
      k.loop(ceilDiv(channels, channelBlock), [&](const Extent &block) {
        firstChannel = block * channelBlock;
        channelCount = k.let(minOf(channels - firstChannel, channelBlock));
        body(tile);
      });
    });
  }

  /// Keeps what `body` makes of a column for each vector of channels.
  void downColumn(const Extent &column, function_ref<Values(const Extent &, const Lanes &)> body) {
    forChannels([&](const Extent &position, const Lanes &lanes) {
      Values results = body(firstChannel + position + lanes.index, lanes);
      for (int64_t row : llvm::seq<int64_t>(results.size()))
        k.write(between, (column + row * side) * channelBlock + position, results[row]);
    });
  }

  void alongRow(const Extent &row,
                function_ref<void(const Values &, const Extent &, const Lanes &)> body) {
    forChannels([&](const Extent &position, const Lanes &lanes) {
      Values values;
      for (int64_t column : llvm::seq(side))
        values.push_back(
            k.read(between, (row * side + column) * channelBlock + position, lanes.count));
      body(values, firstChannel + position + lanes.index, lanes);
    });
  }

private:
  void forChannels(function_ref<void(const Extent &, const Lanes &)> body) {
    k.forLanes(channelCount, k.lanesOf(k.getF32Type()), body);
  }

  Kernel &k;
  Shape tiles;
  int64_t side;
  Buffer between;
  Extent firstChannel;
  Extent channelCount;
};

} // namespace

void scheduleWinogradInput(Kernel &k, WinogradInputOp op) {
  auto size = static_cast<int64_t>(op.getTile());
  int64_t side = size + 2;
  Shape input = shapeOf(op.getInput());
  k.launch.description = llvm::formatv("winograd input F({0},3) {1}", size, sizeText(input));
  Arithmetic arithmetic{k};
  TileWalk walk(k, shapeOf(op.getType()), side);
  walk.forEachTile([&](const Shape &tile) {
    // A place outside the input reads the nearest one inside, and is masked.
    auto locate = [&](int axis, const Extent &step) {
      Extent position = tile[axis] * size + step - op.getLow()[axis - 1];
      return std::pair(k.let(maxOf(minOf(position, input[axis] - 1), 0)),
                       k.isInside(position, input[axis]));
    };
    auto rows = llvm::map_to_vector(llvm::seq(side), [&](int64_t row) { return locate(1, row); });
    k.loop(side, [&](const Extent &step) {
      auto [column, isColumnInside] = locate(2, step);
      walk.downColumn(step, [&](const Extent &channel, const Lanes &lanes) {
        Values values;
        for (const auto &[row, isRowInside] : rows)
          values.push_back(
              k.zeroUnless(arith::AndIOp::create(k, isRowInside, isColumnInside),
                           k.evaluate(op.getInput(), {tile[0], row, column, channel}, lanes)));
        return arithmetic.transformInput(values);
      });
    });
    k.loop(side, [&](const Extent &row) {
      walk.alongRow(row, [&](const Values &values, const Extent &channel, const Lanes &lanes) {
        Values planes = arithmetic.transformInput(values);
        for (int64_t column : llvm::seq(side))
          k.finish({tile[0], tile[1], tile[2], row * side + column, channel}, lanes,
                   planes[column]);
      });
    });
  });
}

void scheduleWinogradOutput(Kernel &k, WinogradOutputOp op) {
  auto size = static_cast<int64_t>(op.getTile());
  int64_t side = size + 2;
  Shape shape = shapeOf(op.getType());
  k.launch.description = llvm::formatv("winograd output F({0},3) {1}", size, sizeText(shape));
  Arithmetic arithmetic{k};
  TileWalk walk(k, shapeOf(op.getInput()), side);
  walk.forEachTile([&](const Shape &tile) {
    k.loop(side, [&](const Extent &column) {
      walk.downColumn(column, [&](const Extent &channel, const Lanes &lanes) {
        Values values;
        for (int64_t row : llvm::seq(side))
          values.push_back(k.evaluate(
              op.getInput(), {tile[0], tile[1], tile[2], column + row * side, channel}, lanes));
        return arithmetic.transformOutput(values);
      });
    });
    Extent top = tile[1] * size;
    k.loop(minOf(shape[1] - top, size), [&](const Extent &row) {
      walk.alongRow(row, [&](const Values &values, const Extent &channel, const Lanes &lanes) {
        Values outputs = arithmetic.transformOutput(values);
        for (int64_t step : llvm::seq(size)) {
          Extent column = tile[2] * size + step;
          auto finish = [&] {
            k.finish({tile[0], top + row, column, channel}, lanes, outputs[step]);
          };
          if (step == 0 || provablyLess(column, shape[2]))
            finish();
          else
            k.when(k.isLess(column, shape[2]), finish);
        }
      });
    });
  });
}

} // namespace ingot::cpu
