// Resizes a tensor, one axis at a time.
#pragma once

#include "compiler/import/Interpolation.h"
#include "compiler/import/RuntimeSizes.h"

namespace ingot {

/// How one axis changes: to `size` elements, by the scale `up / down`.
struct Scaling {
  int64_t axis;
  Extent size;
  Extent up = 1;
  Extent down = 1;
  /// A `f64` scalar that stands in for `up / down` where only run time knows the scale.
  mlir::Value scale;
  /// For `Alignment::Region`, its ends as `f64` scalars: 0 is the first element and 1 the last.
  mlir::Value from, to;
  /// A float vector of the coordinates themselves, for a format whose rounding of them matters. It
  /// overrules the alignment.
  mlir::Value places;

  /// Takes `scale` for a simple fraction that rounds to it, so that 0.7 of 10 elements is 7.
  static Scaling byScale(int64_t axis, const Extent &extent, double scale);
  /// The same for a scalar that may be known only at run time.
  static Scaling byScale(IdiomBuilder &b, RuntimeSizes &sizes, int64_t axis, const Extent &extent,
                         mlir::Value scale);
  static Scaling bySize(int64_t axis, const Extent &extent, const Extent &size);

  /// Fails the call with `message` if the run-time `scale` of `extent` had to be rounded down.
  void requireWholeSize(IdiomBuilder &b, RuntimeSizes &sizes, const Extent &extent,
                        const llvm::Twine &message) const;
};

/// Gives every axis the smallest or the largest of the scales, and rounds the sizes.
void keepAspectRatio(IdiomBuilder &b, RuntimeSizes &sizes, llvm::ArrayRef<Extent> shape,
                     llvm::MutableArrayRef<Scaling> scalings, bool largest);

/// Where the result's elements lie in the input.
enum class Alignment : uint8_t {
  /// The first elements coincide.
  Origin,
  /// The first elements coincide, and so do the last.
  Corners,
  /// Elements are cells, and the first ones' outer edges coincide.
  Edges,
  /// As `Edges`, but what rounding the size cuts off is shared between both ends.
  EdgesCentred,
  /// As `Edges`, but a result of one element is the input's first.
  EdgesUnlessSingle,
  /// As `Edges`, half an input element further on.
  EdgesShifted,
  /// The first and last elements lie at a region's ends.
  Region,
};

enum class Rounding : uint8_t { HalfDown, HalfUp, Down, Up, UpIfShrinking };

struct Resampling {
  InterpolationKernel kernel;
  Alignment alignment = Alignment::Origin;
  /// For `Interpolation::Nearest`.
  Rounding rounding = Rounding::Down;
  /// Elements outside the input have no weight, instead of repeating its edge.
  bool excludesOutside = false;
  /// Stretches the kernel when shrinking, so that every element counts.
  bool antialiases = false;
  /// The result where a region reaches outside the input.
  double fill = 0;
};

mlir::Value resample(IdiomBuilder &b, RuntimeSizes &sizes, mlir::Value x,
                     llvm::ArrayRef<Scaling> scalings, const Resampling &method);

} // namespace ingot
