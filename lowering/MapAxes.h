// The fewest loops that cover a group with no anchor.
#pragma once

#include "dialects/Ops.h"

namespace ingot {

struct MapAxes {
  explicit MapAxes(GroupOp group);

  [[nodiscard]] Shape indicesAt(llvm::ArrayRef<Extent> counters) const;
  /// The indices of element `position` of the last loop.
  [[nodiscard]] Shape indicesAt(Shape counters, const Extent &position) const;
  /// What a step of `loop` adds to an offset in the group.
  [[nodiscard]] std::optional<Extent> strideOf(const Extent &offset, size_t loop) const;

  Shape shape;
  /// Each loop drives one axis, and through it the axes before that one which merge into it. A
  /// single element has a count of 1 and no axis.
  Shape counts;
  llvm::SmallVector<size_t> axes;
};

} // namespace ingot
