// The sizes that code is tuned for, where the real ones come only at run time.
#pragma once

#include "dialects/Extent.h"
#include "lowering/Program.h"

#include "llvm/ADT/StringMap.h"

#include <algorithm>

namespace ingot {

class Tuning {
public:
  /// For a dimension that nobody gave a size: a modest sequence.
  static constexpr int64_t defaultSize = 128;

  explicit Tuning(llvm::ArrayRef<DimensionInfo> dimensions) {
    for (const DimensionInfo &dimension : dimensions)
      sizes[dimension.name] = dimension.opt;
  }

  /// The value of an extent over dimensions. It may steer a schedule, but never what is computed.
  [[nodiscard]] int64_t typical(const Extent &extent) const {
    Extent value = extent.substitute([&](const Atom &atom) {
      auto found = sizes.find(atom.name);
      return Extent(found == sizes.end() ? defaultSize : found->second);
    });
    return std::max<int64_t>(value.constant().value_or(0), 0);
  }

private:
  llvm::StringMap<int64_t> sizes;
};

} // namespace ingot
