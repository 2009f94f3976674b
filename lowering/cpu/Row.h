// A row in scratch that several passes go over, for softmax, layer norm and attention.
#pragma once

#include "lowering/cpu/Kernel.h"

namespace ingot::cpu {

/// Totals are vectors of one lane.
struct Row {
  using Value = mlir::Value;
  using Source = llvm::function_ref<Value(const Extent &, const Lanes &)>;

  Kernel &k;
  Buffer buffer;
  Extent length;

  Value read(const Extent &position, const Lanes &lanes) const {
    return k.read(buffer, position, lanes.count);
  }
  Value readMinus(const Extent &position, const Lanes &lanes, Value total) const;
  Value sum(Source term) const;
  /// Fills the row, and returns its largest number.
  Value fillAndFindMax(Source source) const;
  /// The sum of `exp(x - max)`, whose terms replace the row's if `keep` is set. It is NaN if the
  /// row holds a NaN, or if `max` is infinite.
  Value sumExponentials(Value max, bool keep) const;
};

} // namespace ingot::cpu
