#include "lowering/cpu/ContractionTiles.h"

#include "lowering/IndexMaps.h"
#include "lowering/cpu/TileSteps.h"

using namespace mlir;

namespace ingot::cpu {

ContractionTiles::ContractionTiles(Kernel &k, PackedMatMulOp op)
    : k(k), op(op), step(tileStepFor(k, op)), element(elementOf(op)), lanes(k.lanesOf(element)) {
  Shape result = shapeOf(op.getType());
  size_t batchRank = rankOf(op.getPanels()) - 3;
  batchShape.assign(result.begin(), result.begin() + batchRank);
  rowShape.assign(result.begin() + batchRank, result.end() - 1);
  rows = product(rowShape);
  columns = result.back();
  depth = shapeOf(op.getPanels())[batchRank + 1];
  weightBytes = step.weights * bytesPerElement(elementOf(op.getPanels()));
  weightsFitCache = k.typical(depth * columns) * weightBytes <= k.target.l2Bytes / 2;
}

Prefetch ContractionTiles::shareOfRows(const Extent &first, const Extent &part, int64_t parts) {
  Extent any = k.placeholder(rows);
  auto [tensor, offset] = locateLeft(delinearize(any, rowShape));
  if (offset.strideOf(any) != depth * step.depth)
    return {};
  int64_t share = llvm::divideCeil(tile.rows * step.depth * bytesPerElement(tensor.element), parts);
  Value start = k.advanced(tensor, offset.substitute(any, first)).base;
  return {k.advance(start, part * depth * share), share, share};
}

Shape ContractionTiles::batchOf(Value operand) {
  return broadcastIndices(batch, ArrayRef(shapeOf(operand)).take_front(batch.size()), batchShape);
}

std::pair<Buffer, Extent> ContractionTiles::locateLeft(ArrayRef<Extent> row) {
  Shape indices = batchOf(op.getLhs());
  llvm::append_range(indices, row);
  indices.append(op.getDepthRank(), 0);
  return k.locate(op.getLhs(), indices);
}

Shape ContractionTiles::nextRow(Shape indices, Extent carry) {
  for (size_t axis = indices.size(); axis-- > 1;) {
    Extent moved = indices[axis] + carry;
    carry = k.let(maxOf(moved + 1 - rowShape[axis], 0));
    indices[axis] = k.let(moved - carry * rowShape[axis]);
  }
  indices[0] += carry;
  return indices;
}

SmallVector<Buffer> ContractionTiles::rowStarts(const Span &span) {
  // Dividing by an extent that only run time knows is slow, so only the first row does.
  Extent any = k.placeholder(rows);
  bool counts = rowShape.size() > 1 && !product(ArrayRef(rowShape).drop_front()).isConstant() &&
                !locateLeft(delinearize(any, rowShape)).second.strideOf(any);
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
    auto [tensor, offset] = locateLeft(indices);
    if (position == 0)
      first = offset;
    starts.push_back(k.advanced(tensor, offset));
    if (!(offset - first).isConstant())
      starts.back().base = pinned(k, starts.back().base);
  }
  return starts;
}

Buffer ContractionTiles::panelsAt(const Extent &column) {
  Shape indices = batchOf(op.getPanels());
  indices.append(3, 0);
  auto [tensor, offset] = k.locate(op.getPanels(), indices);
  return k.advanced(tensor, offset +
                                floorDiv(column, panelWidth) * depth * panelWidth * step.weights +
                                floorMod(column, panelWidth) * step.columnStride);
}

Shape ContractionTiles::indicesAt(const Extent &row, const Extent &column) {
  Shape indices = batch;
  indices.append(delinearize(row, rowShape));
  indices.push_back(column);
  return indices;
}

void ContractionTiles::prefetchForEpilogue(const Span &row, const Span &column) {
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
      for (int64_t byte = 0; byte < column.size * bytesPerElement(tensor.element);
           byte += cacheLine)
        k.prefetch(k.advance(start, byte), Cache::First,
                   /*forWriting=*/tensor.base == k.result().base);
    }
  });
}

Emitter::Values ContractionTiles::multiply(const Span &column, ArrayRef<Buffer> starts,
                                           const Prefetch &prefetch, const Prefetch &nextRows) {
  TileOperands operands{llvm::to_vector(starts), {}, depthAxesOf(k, op), prefetch};
  operands.step = step;
  operands.nextRows = nextRows;
  operands.streamsPanels = streamsPanels;
  for (int64_t offset = 0; offset < column.size; offset += lanes) {
    Extent first = column.start + offset;
    if (column.mayOverhang && offset >= panelWidth)
      first =
          k.let(minOf(floorDiv(first, panelWidth), ceilDiv(columns, panelWidth) - 1)) * panelWidth +
          offset % panelWidth;
    operands.columns.push_back(panelsAt(first));
  }
  return emitTile(k, operands);
}

void ContractionTiles::emitOne(const Span &row, const Span &column, ArrayRef<Buffer> starts,
                               const Prefetch &prefetch, const Prefetch &nextRows) {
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
  if (!column.mayOverhang && !Kernel::isLongEpilogue(k.group.epilogue()))
    return finishInRegisters(row, column, sums);
  storeTile(k, sums, vectors, spill, vectors * lanes);
  finishSpilled(row, column);
}

void ContractionTiles::finishInRegisters(const Span &row, const Span &column, ValueRange sums) {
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

void ContractionTiles::finishSpilled(const Span &row, const Span &column) {
  vacateRegisters(k);
  Extent stride = roundUp(column.size, lanes);
  Extent height = row.mayOverhang ? minOf(rows - row.start, row.size) : row.size;
  Extent width =
      column.mayOverhang ? k.let(minOf(columns - column.start, column.size)) : column.size;
  k.loop(height, [&](const Extent &down) {
    auto finish = [&](const Extent &across, const Lanes &group) {
      Value sums = k.read(spill, down * stride + across, group.count);
      if (paired)
        sums =
            paired->unscale(panelsAt(0), row.start + down - firstRow, column.start + across, sums);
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

} // namespace ingot::cpu
