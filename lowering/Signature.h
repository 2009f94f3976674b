// An entry as its caller sees it.
#pragma once

#include "dialects/Ops.h"
#include "lowering/Program.h"

#include "llvm/ADT/StringSet.h"

namespace ingot {

/// The entry's dimensions, inputs and outputs; or a diagnostic, if no caller could supply them or
/// if it uses a dimension that nothing binds.
mlir::FailureOr<EntryInfo> describeEntry(mlir::func::FuncOp entry);

/// Those that the caller gives, in order of first appearance.
std::vector<DimensionInfo> describeDimensions(mlir::func::FuncOp entry);

/// Those, followed by the ones that come from its states.
std::vector<DimensionInfo> describeKnownDimensions(mlir::func::FuncOp entry);

/// With the range that an entry or a parameter gives it.
DimensionInfo describeDimension(mlir::Operation *owner, llvm::StringRef name, int64_t usual);

llvm::StringSet<> namesOf(llvm::ArrayRef<DimensionInfo> dimensions);

TensorInfo describeTensor(llvm::StringRef name, mlir::Type type);

/// The model's nodes that an op came from.
std::vector<std::string> sourceNodes(mlir::Location loc);
/// The same for a message, as `nodes 'a', 'b'`. Empty if there is none.
std::string describeNodes(mlir::Location loc);

} // namespace ingot
