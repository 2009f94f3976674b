// What the files of shape and indexing ops share.
#pragma once

#include "compiler/import/paddle/Node.h"

namespace ingot::paddle {

/// `x` repeated to fill `shape`. It may have more axes, if they lead and have extent 1.
mlir::Value spreadOver(Node &n, mlir::Value x, llvm::ArrayRef<Extent> shape);
/// The shape that all of `tensors` broadcast to.
Shape commonShape(Node &n, mlir::ValueRange tensors);

} // namespace ingot::paddle
