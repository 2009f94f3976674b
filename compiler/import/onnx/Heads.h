// What all forms of attention are built from, in the plain ops that a later pass recognises.
// Tensors are `[batch, heads, sequence, size]` unless it says otherwise.
#pragma once

#include "compiler/import/onnx/Node.h"

namespace ingot::onnx {

/// From `[batch, sequence, heads * size]`, and back.
mlir::Value splitHeads(Node &n, mlir::Value x, const Extent &heads);
mlir::Value mergeHeads(Node &n, mlir::Value x);

/// `x` after `past`, which may be null.
mlir::Value afterPast(Node &n, mlir::Value past, mlir::Value x);

/// The attribute `scale`, or else one over the root of the head size.
double scoreScale(Node &n, mlir::Value query, bool zeroIsAbsent);

/// Half of the attribute `rotary_embedding_dim`, or else of the head size.
Extent rotatedPairs(Node &n, mlir::Value x);

/// Turns pairs among the first `2 * half` elements of each head. The tables are
/// `[batch, sequence, half]`, or broadcast to that.
mlir::Value rotate(Node &n, mlir::Value x, mlir::Value cosine, mlir::Value sine, const Extent &half,
                   bool interleaved);

/// Attention's scores, `[batch, heads, queries, keys]`, in float32 at least.
class Scores {
public:
  /// Consecutive query heads share a head of `key`, if that has fewer.
  Scores(Node &n, mlir::Value query, mlir::Value key, double scale);

  [[nodiscard]] const Shape &shape() const { return extents; }
  [[nodiscard]] mlir::Value queryPositions() const { return n.positions(extents, 2); }
  [[nodiscard]] mlir::Value keyPositions() const { return n.positions(extents, 3); }

  /// Bounds them softly by the attribute `softcap`, if that is positive.
  void cap();
  void add(mlir::Value bias);
  void keepOnly(mlir::Value condition);
  /// Hides the keys after each query, where the first query has the position `first`.
  void keepCausal(mlir::Value first);

  /// With the biases and conditions so far.
  [[nodiscard]] mlir::Value value() const;
  /// The sums of `values` by `weights`, which have the scores' shape, in the type of `values`.
  [[nodiscard]] mlir::Value weigh(mlir::Value weights, mlir::Value values) const;
  [[nodiscard]] mlir::Value attend(mlir::Value values) const;

private:
  [[nodiscard]] mlir::Value forEachQueryHead(mlir::Value x) const;
  [[nodiscard]] mlir::Value conforming(mlir::Value x) const;

  Node &n;
  Shape extents;
  mlir::Value scores;
  mlir::Value kept;
};

} // namespace ingot::onnx
