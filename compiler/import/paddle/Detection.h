// How Paddle's detection ops describe boxes and the images that they lie in.
#pragma once

#include "compiler/import/paddle/Node.h"

namespace ingot::paddle {

llvm::SmallVector<double> realsOfLength(Node &n, llvm::StringRef name, size_t length);

/// Floats with four numbers on the last axis.
mlir::Value boxesInput(Node &n, llvm::StringRef slot, int64_t rank);
/// The width and the height of each image, from rows of `columns` that start with them reversed.
mlir::Value imageSides(Node &n, llvm::StringRef slot, const Extent &images, int64_t columns,
                       mlir::Type element);
mlir::Value clipBoxes(Node &n, mlir::Value boxes, mlir::Value sides, double margin);

// The boxes of a batch come as one list, and input 'RoisNum' says how many each image has. Without
// it there is one image.

Extent imagesOfRows(Node &n);
/// The image that each of the list's `rows` belongs to.
mlir::Value ownersOfRows(Node &n, const Extent &rows);
/// How many of `[images, N]` are set for each image, as 'RoisNum' has it.
mlir::Value countPerImage(Node &n, mlir::Value flags);

} // namespace ingot::paddle
