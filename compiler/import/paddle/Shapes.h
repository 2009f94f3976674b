// What the files of shape and indexing ops share.
#pragma once

#include "compiler/import/Indexing.h"
#include "compiler/import/paddle/Node.h"

namespace ingot::paddle {

/// As `Node::sizeList`, but for integers that may be known only at run time.
GivenList givenList(Node &n, llvm::StringRef name, Names slots = {});
/// `x`, as a vector of one if it is a scalar and the file is from before Paddle had those.
mlir::Value asDeclared(Node &n, mlir::Value x, llvm::StringRef slot = "Out");
/// `x` repeated to fill `shape`. It may have more axes, if they lead and have extent 1.
mlir::Value spreadOver(Node &n, mlir::Value x, llvm::ArrayRef<Extent> shape);
/// The shape that all of `tensors` broadcast to.
Shape commonShape(Node &n, mlir::ValueRange tensors);

} // namespace ingot::paddle
