// The kernels that resizing and sampling share.
#pragma once

#include "compiler/import/Idioms.h"

namespace ingot {

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };

/// A triangle, or Keys' cubic with the coefficient `a`.
struct InterpolationKernel {
  Interpolation mode = Interpolation::Linear;
  double a = -0.75;

  /// How far from a coordinate an element can have weight.
  [[nodiscard]] int radius() const { return mode == Interpolation::Cubic ? 2 : 1; }
  /// The elements with weight, counted from the one at or before the coordinate.
  [[nodiscard]] auto taps() const { return llvm::seq(1 - radius(), radius() + 1); }
  /// The weight of one of `taps`, for a coordinate that is `fraction` past a whole number.
  mlir::Value weightOfTap(IdiomBuilder &b, mlir::Value fraction, int tap) const;
  /// The weight at any distance that is not negative.
  mlir::Value weightAt(IdiomBuilder &b, mlir::Value distance) const;
};

/// The nearest index that an axis of `extent` has.
mlir::Value clampToAxis(IdiomBuilder &b, mlir::Value index, const Extent &extent);

} // namespace ingot
