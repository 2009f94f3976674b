// Reshaping and indexing by integers that may be known only at run time.
#pragma once

#include "compiler/import/RuntimeSizes.h"

namespace ingot {

/// An integer that a source op is given. Where compile time cannot tell it, it is element `index`
/// of `tensor`.
struct Given {
  Given(const Extent &known) : known(known) {}
  Given(int64_t known) : known(known) {}
  Given(mlir::Value tensor, int64_t index = 0) : tensor(tensor), index(index) {}

  /// As an `i64` scalar.
  mlir::Value scalar(IdiomBuilder &b) const;
  /// Binds a dimension unless it is known.
  Extent extent(IdiomBuilder &b, RuntimeSizes &sizes, Signs sign = Signs::NeverNegative) const;
  [[nodiscard]] bool is(int64_t value) const { return known == Extent(value); }

  std::optional<Extent> known;
  mlir::Value tensor;
  int64_t index = 0;
};

using GivenList = llvm::SmallVector<Given, 4>;

/// The elements of an integer tensor of static shape.
GivenList givenBy(IdiomBuilder &b, mlir::Value tensor);

/// A negative index counts from the end.
Extent fromStart(const Extent &index, const Extent &extent);

/// One extent may be -1, for what is left. With `zeroCopies`, 0 is the input's extent on that axis.
mlir::Value reshapeAsAsked(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value x,
                           llvm::ArrayRef<Given> asked, bool zeroCopies);
/// Merges the axes before `axis` into rows, and the others into columns. `axis` may be the rank.
mlir::Value asMatrix(IdiomBuilder &b, mlir::Value x, int64_t axis);
/// Removes the axes that are known to have extent 1, and fails the call if another has.
mlir::Value dropUnitAxes(IdiomBuilder &b, mlir::Value x);
/// `counts` has one number for each axis.
mlir::Value tile(IdiomBuilder &b, mlir::Value x, llvm::ArrayRef<Extent> counts);

/// Whether a deep tensor's axis 1 counts as `[channel, row, column]` or as `[row, column,
/// channel]`.
enum class BlockOrder : uint8_t { ChannelFirst, ChannelLast };

// Both take `[N, C, H, W]`.
mlir::Value depthToSpace(IdiomBuilder &b, mlir::Value x, int64_t block, BlockOrder order);
mlir::Value spaceToDepth(IdiomBuilder &b, mlir::Value x, int64_t block, BlockOrder order);

/// Places on an axis: `count` of them from `first` by `step`, unless the vector `places` lists
/// them.
struct Span {
  Extent count;
  Extent first = 0;
  int64_t step = 1;
  mlir::Value places;
};

/// Where a backward range starts if its first bound lies before the axis.
enum class EarlyStart : uint8_t { IsEmpty, AtFirstElement };

/// Python's `first:end:step` on `axis` of `shape`.
Span resolveSpan(IdiomBuilder &b, RuntimeSizes &sizes, llvm::ArrayRef<Extent> shape, int64_t axis,
                 const Given &first, const Given &end, const Given &step, EarlyStart early);
/// A span for each axis, which covers it.
llvm::SmallVector<Span, 4> wholeSpans(llvm::ArrayRef<Extent> shape);
mlir::Value readSpans(IdiomBuilder &b, mlir::Value x, llvm::ArrayRef<Span> spans);
/// `x` with `updates` for what `readSpans` would give.
mlir::Value writeSpans(IdiomBuilder &b, mlir::Value x, llvm::ArrayRef<Span> spans,
                       mlir::Value updates);

/// The operands of a gather or a scatter, and the shape of what that reads or writes.
struct Places {
  llvm::SmallVector<mlir::Value> indices;
  Axes sources;
  Shape shape;
};

/// `indices` has the rank of the tensor, and picks along `axis`.
Places placesAlong(mlir::Value indices, int64_t axis);
/// The last axis of `tuples` holds coordinates on the axes of `shape` that follow the batch's.
Places placesOfTuples(IdiomBuilder &b, llvm::ArrayRef<Extent> shape, mlir::Value tuples,
                      int64_t batchRank = 0);
inline mlir::Value gatherAt(IdiomBuilder &b, mlir::Value x, const Places &places) {
  return b.gather(x, places.indices, places.sources, places.shape);
}

} // namespace ingot
