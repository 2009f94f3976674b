// What the two ways to compute one head of attention share.
#pragma once

#include "lowering/cpu/Kernel.h"

namespace ingot::cpu {

/// How many lanes to take at a time. A head's rows are short, so a loop over their registers would
/// cost as much as they do; but the end of a dynamic row goes lane by lane.
int64_t widthAlong(const Kernel &k, mlir::Type element, const Extent &length);

struct AttentionHead {
  using Value = mlir::Value;

  AttentionHead(Kernel &k, AttentionOp op);

  /// Elements of this head's matrix of `operand`, which broadcasts to `rows` by `columns`.
  [[nodiscard]] Value matrixAt(Value operand, const Extent &rows, const Extent &columns,
                               const Extent &row, const Extent &column, const Lanes &group) const;
  /// Asks for what `operand` loads for `length` elements from `indices` on, if they are neighbours
  /// along `axis`. They need not exist.
  void prefetch(Value operand, Shape indices, size_t axis, const Extent &length) const;
  /// The same for the result of one query.
  void prefetchResult(const Extent &query) const;
  /// Whether the elements of one key are neighbours in memory, as they are in a cache.
  [[nodiscard]] bool keysAreContiguous() const;
  /// Stores `sums * scale` as the result for one query.
  void finishRow(const Extent &query, const Buffer &sums, Value scale) const;

  Kernel &k;
  mutable AttentionOp op;
  mlir::Type element;
  int64_t lanes;
  Shape batchShape;
  Extent queries;
  Extent depth;
  Extent keys;
  Extent outputs;
  /// The running task's.
  Shape batch;
};

/// How many queries a task takes.
int64_t queriesPerTask(const AttentionHead &head);

/// Attends for the task's queries, from `first` on, in register tiles.
void attendInBlocks(const AttentionHead &head, const Extent &first);

} // namespace ingot::cpu
