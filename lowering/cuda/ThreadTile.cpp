#include "lowering/cuda/ThreadTile.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cuda {

Emitter::Values SumPlaces::zeros(Kernel &k, Type element) const {
  return Emitter::Values(rows.size() * columns.size(), k.splat(0, element, width));
}

void SumPlaces::finish(Kernel &k, const Shape &origin, ValueRange sums) const {
  Shape shape = shapeOf(k.group.epilogue().getType());
  size_t down = shape.size() - 2;
  int64_t count = largestFactor(shape.back(), width);
  Extent vectors = floorDiv(shape.back(), count);
  Shape indices = origin;

  // Each row lies inside the test of the one before, so what they share is loaded once.
  std::function<void(size_t, size_t, int64_t, const Lanes &)> finishFrom =
      [&](size_t row, size_t column, int64_t first, const Lanes &lanes) {
        if (row == rows.size())
          return;
        Extent position = origin[down] + rows[row];
        k.whenLess(position, shape[down], [&] {
          indices[down] = shape[down] == 1 ? Extent(0) : k.let(position, shape[down]);
          Value sum = sums[(row * columns.size()) + column];
          if (count < width)
            sum = k.pickLanes(sum, first, count);
          k.finish(indices, lanes, sum);
          finishFrom(row + 1, column, first, lanes);
        });
      };
  for (size_t column = 0; column < columns.size(); ++column)
    for (int64_t first = 0; first < width; first += count) {
      Extent vector = floorDiv(origin.back() + columns[column] + first, count);
      k.whenLess(vector, vectors, [&] {
        Extent start = k.let(vector, vectors) * count;
        Lanes lanes = k.lanes(count);
        indices.back() = start + lanes.index;
        finishFrom(0, column, first, lanes);
      });
    }
}

ThreadTile::ThreadTile(Kernel &k, BlockTile tile, int64_t threadsAcross) : k(k) {
  // A thread's vectors lie far apart, so that a warp reads one run of shared memory at a time.
  constexpr int64_t widest = 4;
  int64_t threadsDown = tile.threads / threadsAcross;
  Extent down = k.let(floorDiv(k.thread, threadsAcross), threadsDown);
  Extent across = k.let(floorMod(k.thread, threadsAcross), threadsAcross);
  rowsTogether = std::min(tile.rows / threadsDown, widest);
  places.width = std::min(tile.columns / threadsAcross, widest);
  for (int64_t first = 0; first < tile.rows; first += threadsDown * rowsTogether)
    for (int64_t row : llvm::seq(rowsTogether))
      places.rows.push_back(down * rowsTogether + first + row);
  for (int64_t first = 0; first < tile.columns; first += threadsAcross * places.width)
    places.columns.push_back(across * places.width + first);
}

Emitter::Values ThreadTile::multiply(const Buffer &left, int64_t leftPitch, const Buffer &right,
                                     int64_t rightPitch, int64_t depth, ValueRange sums) {
  Emitter::Values results = k.loop(depth, sums, [&](const Extent &step, ValueRange before) {
    Emitter::Values columns;
    for (const Extent &column : places.columns)
      columns.push_back(k.read(right, step * rightPitch + column, places.width));
    Emitter::Values after;
    Value factors;
    for (auto [number, row] : llvm::enumerate(places.rows)) {
      int64_t lane = static_cast<int64_t>(number) % rowsTogether;
      if (lane == 0)
        factors = k.read(left, step * leftPitch + row, rowsTogether);
      Value factor = k.broadcast(vector::ExtractOp::create(k, factors, lane), places.width);
      for (Value column : columns)
        after.push_back(k.multiplyAdd(factor, column, before[after.size()]));
    }
    return after;
  });
  // Given all steps in a row, ptxas starts every load at once and runs out of registers.
  auto unrolled =
      LLVM::LoopUnrollAttr::get(k.getContext(), {}, k.getI32IntegerAttr(8), {}, {}, {}, {}, {});
  results.front().getDefiningOp()->setAttr(
      "loop_annotation", LLVM::LoopAnnotationAttr::get(k.getContext(), {}, {}, {}, unrolled, {}, {},
                                                       {}, {}, {}, {}, {}, {}, {}, {}, {}));
  return results;
}

} // namespace ingot::cuda
