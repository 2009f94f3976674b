// Where the layers' inputs have their channels, and the sizes that their attributes give.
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

/// Returns `values`, the attribute `name`, if there are `count` and none is below `least`.
inline Integers checked(llvm::StringRef name, Integers values, size_t count, int64_t least) {
  if (values.size() != count ||
      llvm::any_of(values, [&](int64_t x) { return x < least || x > maxDimension; }))
    throw ModelError("'{0}' is {1}, but needs {2} values from {3} to {4}", name,
                     toString(Shape(values.begin(), values.end())), count, least, maxDimension);
  return values;
}

inline int64_t positive(Node &n, llvm::StringRef name, std::optional<int64_t> fallback = {}) {
  return checked(name, {n.integer(name, fallback)}, 1, 1).front();
}

} // namespace ingot::paddle
