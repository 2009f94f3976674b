// Where the layers' inputs have their channels.
#pragma once

#include "compiler/import/paddle/Node.h"

namespace ingot::paddle {

/// Input `slot`, which holds floats and has a batch and channels.
inline mlir::Value channelledInput(Node &n, llvm::StringRef slot = "X") {
  mlir::Value x = n.floatInput(slot);
  if (rankOf(x) < 2)
    throw ModelError("input '{0}' is {1}, but needs at least 2 axes", slot, toString(shapeOf(x)));
  return x;
}

/// The axis of `x` that the attribute `layout` gives to the channels.
inline int64_t channelAxis(Node &n, mlir::Value x, llvm::StringRef layout) {
  llvm::StringRef order = n.choice(layout, {"NCHW", "NHWC", "NCDHW", "NDHWC", "AnyLayout"});
  return order.ends_with("C") ? rankOf(x) - 1 : 1;
}

} // namespace ingot::paddle
