// How large an extent can get, given the ranges of an entry's dimensions.
#pragma once

#include "dialects/Extent.h"
#include "lowering/Program.h"

namespace ingot {

/// A value that `extent` never exceeds; the least such if it only grows with each dimension. There
/// is none if it depends on a dimension that was given no maximum, or overflows.
std::optional<int64_t> upperBound(const Extent &extent, llvm::ArrayRef<DimensionInfo> dimensions);

} // namespace ingot
