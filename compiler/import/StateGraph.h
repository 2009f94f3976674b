// What one entry's graph shows about a state: how it grows, and how large it starts.
#pragma once

#include "dialects/GraphBuilder.h"

#include "llvm/ADT/StringMap.h"

namespace ingot {

/// A state's next value that is its present one, then `tail` along `axis`.
struct Growth {
  ConcatOp concat;
  /// The ops from `concat` to the next value, each with one operand.
  llvm::SmallVector<mlir::Operation *> path;
  mlir::Value tail;
  int64_t axis = 0;
};

/// May leave unused ops behind.
std::optional<Growth> findGrowth(mlir::Value present, mlir::Value next);

/// Makes the readers of the next value read `grown`, and those of the concatenation if they can.
void readGrown(GraphBuilder &b, const Growth &growth, mlir::Value grown);

/// The value that a dimension of a state must have on the first call, in terms of those in `known`.
/// `written` is the extent that a call leaves in its place, if the entry writes the state.
std::optional<Extent> freshExtent(mlir::func::FuncOp entry, const Extent &dimension,
                                  const std::optional<Extent> &written,
                                  const llvm::StringMap<Extent> &known);

} // namespace ingot
