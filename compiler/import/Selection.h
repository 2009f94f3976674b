// Ops that pick elements by their values, so that data may decide how many there are.
#pragma once

#include "compiler/import/RuntimeSizes.h"

namespace ingot {

struct Picked {
  mlir::Value values;
  mlir::Value positions;
};

/// The `count` largest or smallest along `axis`, in order. Of equal ones, the earlier comes first.
Picked topK(IdiomBuilder &b, mlir::Value x, int64_t axis, const Extent &count, bool largest);

/// Where along `axis` the extreme lies. A NaN counts as the extreme, as in NumPy.
mlir::Value findExtreme(IdiomBuilder &b, ReduceKind kind, mlir::Value x, int64_t axis, bool last);

/// The row-major offsets of the elements that are not zero, as a vector.
mlir::Value nonZeroOffsets(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value x);
/// The `[rank, count]` coordinates in `shape` of a vector of row-major offsets.
mlir::Value coordinatesOf(IdiomBuilder &b, mlir::Value offsets, llvm::ArrayRef<Extent> shape);

struct Distinct {
  mlir::Value values;
  /// Where each of `values` first occurs.
  mlir::Value positions;
  /// Which of `values` each slice of the input is.
  mlir::Value inverse;
  mlir::Value counts;
};

/// The different slices along `axis`, in lexicographic order or in that of their first occurrence.
/// All NaNs count as one value, the largest.
Distinct distinctSlices(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value x, int64_t axis,
                        bool sorted);

struct Ranking {
  mlir::Value positions;
  /// Rows that have fewer candidates than others end in places where this is false.
  mlir::Value isCandidate;
};

/// The elements of each row of `scores` for which `passes` holds, the best first and no more than
/// `most` of them. Of equal ones, the earlier comes first.
Ranking rankCandidates(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value scores, mlir::Value passes,
                       const std::optional<Extent> &most = {});

/// The thresholds are `f32` scalars, and the limit is an `i64` one.
struct Suppression {
  /// A box is dropped if its intersection over union with a better one exceeds this.
  mlir::Value overlapThreshold;
  /// Only boxes that score more take part. Null lets all do so.
  mlir::Value scoreThreshold;
  /// The most boxes for each class of each image.
  mlir::Value limit;
  /// The attributes of `ingot.suppress` that have these names.
  std::optional<float> margin;
  float decay = 1;
};

/// Which of the `eligible` boxes `[rows..., N, 4]`, the best first, `ingot.suppress` keeps. It does
/// not look at the threshold on scores.
mlir::Value keptBoxes(IdiomBuilder &b, mlir::Value boxes, mlir::Value eligible,
                      const Suppression &rules);

/// Non-maximum suppression. `boxes` is `[images, N, 4]`, with the two least and then the two
/// greatest coordinates, and `scores` is `[images, classes, N]`. Gives `[count, 3]`: the image, the
/// class and the box, with the best of each class first.
mlir::Value suppressBoxes(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value boxes,
                          mlir::Value scores, const Suppression &rules);

} // namespace ingot
