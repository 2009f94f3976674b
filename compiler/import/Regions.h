// Builds branches and loops, and works out the types that cross their edges.
#pragma once

#include "compiler/import/Reader.h"
#include "compiler/import/Sequence.h"

namespace ingot {

/// The results of two branches differ in more than their extents.
struct Divergence : ModelError {
  using ModelError::ModelError;
};

/// Stands for an optional value that is not there.
mlir::Value absentValue(GraphBuilder &builder);
inline bool isAbsent(mlir::Value value) { return llvm::isa<mlir::NoneType>(value.getType()); }

/// An absent value that takes the form of what the other branch or the loop's body gives, as zeros.
mlir::Value undefinedValue(mlir::OpBuilder &builder);

/// All of a value's type but its extents, for comparing and for messages.
std::string formOf(mlir::Value value);

/// The values may be tensors, sequences or absent. A body can be built more than once.
class RegionBuilder {
public:
  using Value = mlir::Value;

  struct Round {
    /// Whether there is to be another.
    Value condition;
    Values carried;
    Values stacked;
  };

  RegionBuilder(mlir::OpBuilder &builder, RuntimeSizes &sizes) : builder(builder), sizes(sizes) {}

  /// The results of `branch(condition)`. Only one branch is built if the condition is known. If the
  /// shapes in one can never fit, taking it fails the call. Throws `Divergence`.
  ///
  /// `isSpecialised` says that each branch holds a copy of what follows it. Any fault of the model
  /// in just one copy comes from the ranks on that path, and then fails the call too.
  Values choose(IdiomBuilder &b, Value condition, bool isSpecialised,
                llvm::function_ref<Values(bool)> branch);

  /// The carried values after the last round, and then the stacked ones.
  Values repeat(IdiomBuilder &b, Value condition, const std::optional<Extent> &limit,
                Values initial,
                llvm::function_ref<Round(const Extent &number, const Values &carried)> body);

private:
  std::optional<Extent> truthOf(IdiomBuilder &b, Value condition);
  Values merge(IdiomBuilder &b, IfOp draft, std::array<Values, 2> sides,
               const RuntimeSizes::Region &region);

  mlir::OpBuilder &builder;
  RuntimeSizes &sizes;
  /// The conditions on shapes that enclose the place where ops are being built.
  llvm::SmallVector<std::pair<Extent, bool>> assumed;
  bool insideCopy = false;
  int64_t settledConditions = 0;
};

} // namespace ingot
