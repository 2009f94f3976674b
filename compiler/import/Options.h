// Applies `--shape`, `--dim`, `--const`, `--fetch` and `--feed` to a model of any format.
#pragma once

#include "compiler/import/Import.h"

namespace ingot {

/// The extents of `shapes` that are one dimension, each once and in order.
std::vector<std::string> dimensionsOf(llvm::ArrayRef<Shape> shapes);
/// Fails with a `UsageError` if an option names no dimension of `shapes`.
llvm::Error checkDimensionNames(const ImportOptions &options, llvm::ArrayRef<Shape> shapes);

/// `extent` with the dimensions that the options fix replaced by their sizes.
Extent fixDimensions(const ImportOptions &options, const Extent &extent);

/// Adds the fed values to `inputs`, and gives all the shapes that the options ask for. A constant
/// fixes the dimensions of its input in the others too. If anything is fed, the other inputs stay
/// only where the outputs still depend on them. Fails with a `UsageError`.
llvm::Error settleInputs(const ImportOptions &options, std::vector<TensorReport> &inputs,
                         llvm::function_ref<bool(llvm::StringRef)> isNeeded);

/// What `--const` gives for `input`, or null.
const ConstantOption *constantFor(llvm::StringRef input, const ImportOptions &options);

/// `dims`, in which a negative extent is unknown and gets the name `NAME_AXIS`.
Shape declaredShape(llvm::StringRef name, llvm::ArrayRef<int64_t> dims);

/// A few of the values' names that are most like `name`, as a list for a message.
std::string nearestNames(llvm::StringRef name, llvm::ArrayRef<ValueReport> values);

/// Fails with a `UsageError` that suggests similar names if a fetch or a feed is none of `values`.
llvm::Error checkFetches(const ImportOptions &options, llvm::ArrayRef<ValueReport> values);

/// Brings a function's `ingot.ranges` in line with the options, once its arguments are.
void recordRanges(const ImportOptions &options, mlir::func::FuncOp function);

} // namespace ingot
