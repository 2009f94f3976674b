// One tile of a packed product at a time: where its operands lie, its sums and its epilogue.
// ContractionSchedule.cpp chooses their size and order.
#pragma once

#include "lowering/cpu/PairedProduct.h"

namespace ingot::cpu {

/// One tile's stretch of the rows or the columns.
struct Span {
  Extent tile;
  Extent start;
  int64_t size = 0;
  bool mayOverhang = false;
};

class ContractionTiles {
protected:
  ContractionTiles(Kernel &k, PackedMatMulOp op);

  llvm::SmallVector<Buffer> rowStarts(const Span &span);
  Buffer panelsAt(const Extent &column);
  /// One of `parts` of the tile of rows from `first` on, if those follow each other in memory.
  Prefetch shareOfRows(const Extent &first, const Extent &part, int64_t parts);
  /// `starts` are those of the rows, unless they are `paired`.
  void emitOne(const Span &row, const Span &column, llvm::ArrayRef<Buffer> starts,
               const Prefetch &prefetch, const Prefetch &nextRows = {});

  Kernel &k;
  PackedMatMulOp op;
  TileStep step;
  mlir::Type element;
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

  // The schedule sets the rest.
  TileShape tile;
  bool streamsPanels = false;
  /// Room for the sums of one tile.
  Buffer spill;
  /// The running task's.
  Shape batch;
  /// The block of rows in scratch, and the first of them.
  std::optional<PairedProduct> paired;
  Extent firstRow;

private:
  Shape batchOf(mlir::Value operand);
  std::pair<Buffer, Extent> locateLeft(llvm::ArrayRef<Extent> row);
  /// `indices` moved on by `carry`, which is 0 or 1.
  Shape nextRow(Shape indices, Extent carry);
  Shape indicesAt(const Extent &row, const Extent &column);
  /// Asks for the lines that the tile's epilogue will read and write, which arrive while it sums.
  void prefetchForEpilogue(const Span &row, const Span &column);
  Emitter::Values multiply(const Span &column, llvm::ArrayRef<Buffer> starts,
                           const Prefetch &prefetch, const Prefetch &nextRows);
  void finishInRegisters(const Span &row, const Span &column, mlir::ValueRange sums);
  void finishSpilled(const Span &row, const Span &column);
};

} // namespace ingot::cpu
