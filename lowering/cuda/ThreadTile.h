// The part of a block's product that one thread sums in its registers.
#pragma once

#include "lowering/cuda/Kernel.h"

namespace ingot::cuda {

struct BlockTile {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t threads = 0;
};

/// Where a thread's sums lie in its block's tile: a vector for each of `columns` in each of `rows`.
/// The sums are listed row by row, and both lists rise.
struct SumPlaces {
  Shape rows;
  Shape columns;
  int64_t width = 1;

  Emitter::Values zeros(Kernel &k, mlir::Type element) const;
  /// Runs the epilogue on the sums that lie inside the anchor's result, and stores them. The tile
  /// starts at `origin`, which has an index for every axis.
  void finish(Kernel &k, const Shape &origin, mlir::ValueRange sums) const;
};

/// Multiplies with ordinary instructions. Neighbouring threads take neighbouring vectors of a row.
class ThreadTile {
public:
  ThreadTile(Kernel &k, BlockTile tile, int64_t threadsAcross);

  /// Both tiles are `[depth][side]`, with the given pitch.
  Emitter::Values multiply(const Buffer &left, int64_t leftPitch, const Buffer &right,
                           int64_t rightPitch, int64_t depth, mlir::ValueRange sums);

  SumPlaces places;

private:
  Kernel &k;
  /// How many of `places.rows` in turn are neighbours.
  int64_t rowsTogether = 1;
};

} // namespace ingot::cuda
