// Applies `--shape`, `--dim`, `--const`, `--fetch` and `--feed` to a model of any format.
#pragma once

#include "compiler/import/Import.h"

namespace ingot {

/// Fails with a `UsageError` if an option names no dimension of `shapes`.
llvm::Error checkDimensionNames(const ImportOptions &options, llvm::ArrayRef<Shape> shapes);

/// `extent` with the dimensions that the options fix replaced by their sizes.
Extent fixDimensions(const ImportOptions &options, const Extent &extent);

/// Gives `inputs` the shapes that the options ask for. A constant fixes the dimensions of its input
/// in the others too. Fails with a `UsageError`.
llvm::Error overrideShapes(const ImportOptions &options, std::vector<TensorReport> &inputs);

/// The same, with the fed values added to `inputs`. If there are any, the other inputs stay only
/// where the outputs still depend on them.
llvm::Error settleInputs(const ImportOptions &options, std::vector<TensorReport> &inputs,
                         llvm::function_ref<bool(llvm::StringRef)> isNeeded);

/// `dims`, in which a negative extent is unknown and gets the name `NAME_AXIS`.
Shape declaredShape(llvm::StringRef name, llvm::ArrayRef<int64_t> dims);

/// A few of the values' names that are most like `name`, as a list for a message.
std::string nearestNames(llvm::StringRef name, llvm::ArrayRef<ValueReport> values);

/// Fails with a `UsageError` that suggests similar names if a fetch or a feed is none of `values`.
llvm::Error checkFetches(const ImportOptions &options, llvm::ArrayRef<ValueReport> values);

/// Brings a function's `ingot.ranges` in line with the options, once its arguments are.
void recordRanges(const ImportOptions &options, mlir::func::FuncOp function);

} // namespace ingot
