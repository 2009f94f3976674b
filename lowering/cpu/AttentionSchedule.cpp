// Attention, head by head: keys and values are packed into scratch, and then a few queries at a
// time go through both products, so that no more scores than theirs are ever stored. A decoder's
// step has too few queries to repay the packing, and reads its keys and values where they are.
#include "lowering/IndexMaps.h"
#include "lowering/cpu/Row.h"
#include "lowering/cpu/Schedules.h"
#include "lowering/cpu/Tile.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

constexpr int64_t fewQueries = 4;

/// The right side of one of the two products.
struct Panels {
  Buffer buffer;
  Extent depth;
  Extent columns;
  /// The columns in a tile, and in all tiles.
  int64_t tileWidth = 0;
  Extent padded;
};

class Attention {
public:
  Attention(Kernel &k, AttentionOp op)
      : k(k), op(op), element(elementOf(op)), lanes(k.lanesOf(element)),
        batchShape(ArrayRef(shapeOf(op.getType())).drop_back(2)),
        queries(shapeOf(op.getQuery())[batchShape.size()]), depth(shapeOf(op.getQuery()).back()),
        keys(shapeOf(op.getKey()).back()), outputs(shapeOf(op.getType()).back()) {
    // A dynamic width makes the tile whole panels wide.
    tile = chooseTile(k, element, queries, Extent::dimension("any"));
  }

  void emit() {
    k.launch.flops = product(batchShape) * queries * keys * (depth + outputs) * 2;
    k.launch.description = llvm::formatv("attention {0} of {1}", sizeText(product(batchShape)),
                                         sizeText({queries, keys, depth}));
    // Each task packs the keys and values again, so it takes many queries.
    int64_t block = llvm::alignTo(256, tile.rows);
    Shape counts = batchShape;
    counts.push_back(ceilDiv(queries, block));
    batch = k.splitIntoTasks(counts);
    Extent first = batch.pop_back_val() * block;
    Extent count = k.let(minOf(queries - first, block));

    Panels keyPanels = allocatePanels(depth, keys);
    Panels valuePanels = allocatePanels(keys, outputs);
    whenMany([&] {
      pack(op.getKey(), keyPanels);
      pack(op.getValue(), valuePanels);
    });
    Buffer query = k.allocateScratch(depth * tile.rows, element);
    Buffer scores = k.allocateScratch(keyPanels.padded * tile.rows, element);
    Buffer sums = k.allocateScratch(valuePanels.padded * tile.rows, element);
    Buffer scales = k.allocateScratch(tile.rows, element);
    k.loop(ceilDiv(count, tile.rows), [&](const Extent &step) {
      Extent top = first + step * tile.rows;
      Extent height = minOf(queries - top, tile.rows);
      copyQueries(top, query);
      whenMany([&] { multiply(query, depth, keyPanels, scores); });
      k.loop(height, [&](const Extent &row) {
        Row scoresRow{k, k.advanced(scores, row * keyPanels.padded), keys};
        whenFew([&] { scoreInPlace(k.advanced(query, row * depth), scoresRow.buffer); });
        k.write(scales, row, exponentiate(scoresRow, top + row));
        whenFew([&] {
          multiplyInPlace(scoresRow.buffer, op.getValue(), keys, outputs,
                          k.advanced(sums, row * valuePanels.padded));
        });
      });
      whenMany([&] { multiply(scores, keyPanels.padded, valuePanels, sums); });
      k.loop(height, [&](const Extent &row) {
        Value scale = k.read(scales, row, 1);
        k.forLanes(outputs, lanes, [&](const Extent &column, const Lanes &group) {
          Value sum = k.read(sums, row * valuePanels.padded + column, group.count);
          Shape indices = batch;
          indices.append({top + row, column + group.index});
          k.finish(indices, group, arith::MulFOp::create(k, sum, k.broadcast(scale, group.count)));
        });
      });
    });
  }

private:
  void whenFew(function_ref<void()> body) {
    if (provablyAtMost(queries, fewQueries))
      body();
    else if (!provablyLess(fewQueries, queries))
      k.when(k.isLess(queries, fewQueries + 1), body);
  }

  void whenMany(function_ref<void()> body) {
    if (provablyLess(fewQueries, queries))
      body();
    else if (!provablyAtMost(queries, fewQueries))
      k.when(k.isLess(fewQueries, queries), body);
  }

  /// Elements of this head's matrix of `operand`, which broadcasts to `rows` by `columns`.
  Value matrixAt(Value operand, const Extent &rows, const Extent &columns, const Extent &row,
                 const Extent &column, const Lanes &group) {
    Shape indices = batch;
    indices.append({row, column});
    Shape shape = batchShape;
    shape.append({rows, columns});
    return k.evaluate(operand, broadcastIndices(indices, shapeOf(operand), shape), group);
  }

  /// One row times this head's matrix of `operand`.
  void multiplyInPlace(const Buffer &left, Value operand, const Extent &rows, const Extent &columns,
                       const Buffer &result) {
    // Several registers of sums hide their latency. Of a dynamic width, the rest goes lane by lane.
    int64_t width = columns.isConstant() ? 4 * lanes : lanes;
    k.forLanes(columns, width, [&](const Extent &column, const Lanes &group) {
      auto addRow = [&](const Extent &row, ValueRange sum) {
        Value factor = k.broadcast(k.read(left, row, 1), group.count);
        Value right = matrixAt(operand, rows, columns, row, column + group.index, group);
        return Emitter::Values{k.multiplyAdd(factor, right, sum[0])};
      };
      k.write(result, column, k.loop(rows, k.splat(0, element, group.count), addRow)[0]);
    });
  }

  /// Whether the elements of one key are neighbours in memory, as they are in a cache.
  bool keysAreContiguous() {
    Extent along = Extent::index(batchShape.size());
    return llvm::any_of(op.getKey().getDefiningOp<MapOp>().getBody()->getOps<LoadOp>(),
                        [&](LoadOp load) { return load.getOffset().strideOf(along) == Extent(1); });
  }

  void scoreInPlace(const Buffer &query, const Buffer &scores) {
    if (!keysAreContiguous())
      return multiplyInPlace(query, op.getKey(), depth, keys, scores);
    k.loop(keys, [&](const Extent &key) {
      auto term = [&](const Extent &position, const Lanes &group) -> Value {
        return arith::MulFOp::create(
            k, k.read(query, position, group.count),
            matrixAt(op.getKey(), depth, keys, position + group.index, key, group));
      };
      k.write(scores, key, Row{k, query, depth}.sum(term));
    });
  }

  Panels allocatePanels(const Extent &rows, const Extent &columns) {
    int64_t width = tile.vectors * lanes;
    if (columns.isConstant()) {
      int64_t panels = llvm::divideCeil(k.typical(columns), panelWidth);
      width = llvm::divideCeil(panels, llvm::divideCeil(panels, width / panelWidth)) * panelWidth;
    }
    Extent padded = roundUp(columns, width);
    Extent size = provablyAtMost(queries, fewQueries) ? 0 : padded * rows;
    return {k.allocateScratch(size, element), rows, columns, width, padded};
  }

  void pack(Value operand, const Panels &panels) {
    const Extent &rows = panels.depth;
    const Extent &columns = panels.columns;
    // Stale bytes past the last column could be denormal, which is slow.
    Extent filled = floorDiv(columns, panelWidth);
    k.loop((floorDiv(panels.padded, panelWidth) - filled) * rows, [&](const Extent &row) {
      k.write(panels.buffer, (filled * rows + row) * panelWidth, k.splat(0, element, panelWidth));
    });
    k.forLanes(columns, lanes, [&](const Extent &column, const Lanes &group) {
      Buffer start = k.advanced(panels.buffer, panelOffset(column, rows));
      k.loop(rows, [&](const Extent &row) {
        k.write(start, row * panelWidth,
                matrixAt(operand, rows, columns, row, column + group.index, group));
      });
    });
  }

  /// The last query stands in for rows past the end.
  void copyQueries(const Extent &top, const Buffer &query) {
    k.loop(tile.rows, [&](const Extent &row) {
      Extent source = k.let(minOf(top + row, queries - 1));
      k.forLanes(depth, lanes, [&](const Extent &column, const Lanes &group) {
        k.write(query, row * depth + column,
                matrixAt(op.getQuery(), queries, depth, source, column + group.index, group));
      });
    });
  }

  void multiply(const Buffer &left, const Extent &stride, const Panels &right,
                const Buffer &result) {
    k.loop(floorDiv(right.padded, right.tileWidth), [&](const Extent &step) {
      Extent column = step * right.tileWidth;
      TileOperands operands{.depth = {{right.depth, 1}}};
      for (int64_t row : llvm::seq(tile.rows))
        operands.rows.push_back(k.advanced(left, stride * row));
      for (int64_t offset = 0; offset < right.tileWidth; offset += lanes)
        operands.columns.push_back(
            k.advanced(right.buffer, panelOffset(column + offset, right.depth)));
      storeTile(k, emitTile(k, operands), right.tileWidth / lanes, k.advanced(result, column),
                right.padded);
    });
  }

  /// Turns a row of scores into exponentials, and returns what makes them probabilities.
  Value exponentiate(const Row &row, const Extent &query) {
    Value max = row.fillAndFindMax([&](const Extent &key, const Lanes &group) {
      auto number = [&](const APFloat &value) {
        return k.splat(value.convertToDouble(), element, group.count);
      };
      auto modifier = [&](Value map) {
        return matrixAt(map, queries, keys, query, key + group.index, group);
      };
      Value score = row.read(key, group);
      if (op.getBias())
        score = k.multiplyAdd(score, number(op.getScale()), modifier(op.getBias()));
      else
        score = arith::MulFOp::create(k, score, number(op.getScale()));
      if (op.getKeep())
        score = arith::SelectOp::create(k, modifier(op.getKeep()), score, number(op.getFill()));
      return score;
    });
    Value total = row.sumExponentials(max, /*keep=*/true);
    Value one = k.splat(1, element, 1);
    // The sum is at least 1 unless there are no keys, when the result is an empty sum.
    Value isUsable = arith::CmpFOp::create(
        k, op.getZeroNan() ? arith::CmpFPredicate::OGE : arith::CmpFPredicate::UGE, total, one);
    if (op.getZeroNan()) {
      Value isNaN = arith::CmpFOp::create(k, arith::CmpFPredicate::UNO, total, total);
      k.when(vector::ExtractOp::create(k, isNaN, 0), [&] {
        k.loop(keys, [&](const Extent &key) { k.write(row.buffer, key, k.splat(0, element, 1)); });
      });
    }
    return arith::SelectOp::create(k, isUsable, arith::DivFOp::create(k, one, total), one);
  }

  Kernel &k;
  AttentionOp op;
  Type element;
  int64_t lanes;
  Shape batchShape;
  Extent queries;
  Extent depth;
  Extent keys;
  Extent outputs;
  TileShape tile;
  /// The running task's.
  Shape batch;
};

} // namespace

void scheduleAttention(Kernel &k, AttentionOp op) { Attention(k, op).emit(); }

} // namespace ingot::cpu
