// What checks and existing tensors show about how small dimensions can be.
#pragma once

#include "dialects/Extent.h"

#include "llvm/ADT/StringMap.h"

namespace ingot {

/// Most of the minima and maxima in shapes are there for a dimension's first few values. Where
/// those cannot occur, or make no difference, an extent has a shorter spelling.
class LowerBounds {
public:
  LowerBounds() = default;
  /// What holds wherever a tensor of this shape exists.
  explicit LowerBounds(llvm::ArrayRef<Extent> shape);

  void assumeZero(const Extent &extent);

  /// Equal to `extent` wherever the assumptions hold.
  [[nodiscard]] Extent simplify(Extent extent) const;

private:
  void assumeNonNegative(const Extent &extent);

  llvm::StringMap<int64_t> least;
};

} // namespace ingot
