// Sizes that only run time knows, as dimensions of their own.
#pragma once

#include "compiler/import/Idioms.h"

#include "llvm/ADT/StringMap.h"

namespace ingot {

enum class Signs : uint8_t { NeverNegative, Any };

using PartlyKnown = llvm::SmallVector<std::optional<Extent>>;

/// The elements of a short integer tensor of static shape, as far as compile time can tell them.
PartlyKnown knownElements(IdiomBuilder &builder, mlir::Value tensor);

/// Element `index` of a tensor of static shape, as an `i64` scalar.
mlir::Value elementAt(IdiomBuilder &builder, mlir::Value tensor, int64_t index);

/// The names of the function's arguments whose elements `value` is computed from.
llvm::SmallVector<llvm::StringRef> inputsBehind(mlir::Value value);

/// Names the new dimensions of one function, and binds each element of a tensor only once.
class RuntimeSizes {
public:
  /// Lives while a branch or a loop's body is built, since what that binds is unknown outside it.
  class Region {
  public:
    explicit Region(RuntimeSizes &sizes)
        : sizes(sizes), firstBinding(sizes.bound.size()), firstName(sizes.numbers.size()) {}
    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;
    ~Region();

    /// Whether `extent` uses a dimension that was made since the region began.
    [[nodiscard]] bool owns(const Extent &extent) const;

  private:
    RuntimeSizes &sizes;
    size_t firstBinding;
    size_t firstName;
  };

  explicit RuntimeSizes(mlir::func::FuncOp function);

  /// A dimension that nothing binds yet, named after `loc`.
  Extent fresh(mlir::Location loc);
  /// Element `index` of an integer tensor of static shape. With `Signs::Any` it is clamped to the
  /// range of a dimension and its negation; otherwise a value that no dimension can have fails the
  /// call.
  Extent bind(IdiomBuilder &builder, mlir::Value tensor, int64_t index, Signs sign);

private:
  /// A tensor and an index into it.
  using Place = std::pair<mlir::Value, int64_t>;
  struct Binding {
    Signs sign;
    Extent extent;
  };

  llvm::DenseMap<Place, llvm::SmallVector<Binding, 1>> bindings;
  /// The place of each binding, in the order in which they were made.
  llvm::SmallVector<Place> bound;
  /// For each dimension, how many came before it.
  llvm::StringMap<size_t> numbers;
};

} // namespace ingot
