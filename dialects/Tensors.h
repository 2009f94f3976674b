// Tensor types with symbolic extents, and what shape rules share.
#pragma once

#include "dialects/Extent.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/ValueRange.h"
#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

namespace ingot {

mlir::RankedTensorType tensorType(llvm::ArrayRef<Extent> shape, mlir::Type element);
Shape shapeOf(mlir::Type tensor);
inline Shape shapeOf(mlir::Value tensor) { return shapeOf(tensor.getType()); }
int64_t rankOf(mlir::Value tensor);
mlir::Type elementOf(mlir::Value tensor);
/// A boolean takes one byte.
int64_t bytesPerElement(mlir::Type element);
Extent bytesOf(mlir::Type tensor);
/// As users know it: `float32`, `int64`, `bool`.
std::string elementName(mlir::Type element);

/// Operands that can never fit their op, in words for the model's owner.
struct ShapeError : std::runtime_error {
  template <typename... Arguments>
  explicit ShapeError(const char *format, Arguments &&...arguments)
      : std::runtime_error(llvm::formatv(format, std::forward<Arguments>(arguments)...).str()) {}
};

/// What must hold of an op's extents. Each method throws `ShapeError` for what never can.
class Conditions {
public:
  struct Check {
    Extent zero;
    std::string message;
  };

  void requireEqual(const Extent &a, const Extent &b, const llvm::Twine &what);
  void requireAtMost(const Extent &a, const Extent &b, const llvm::Twine &what);
  void requireBroadcasts(llvm::ArrayRef<Extent> from, llvm::ArrayRef<Extent> to);
  /// The shape that two shapes of one rank broadcast to.
  Shape broadcast(llvm::ArrayRef<Extent> a, llvm::ArrayRef<Extent> b);

  /// Those that only run time can decide.
  [[nodiscard]] llvm::ArrayRef<Check> checks() const { return open; }

private:
  llvm::SmallVector<Check, 0> open;
};

/// Throws `ShapeError` unless all of `values` have one element type, which it returns.
mlir::Type commonElement(mlir::ValueRange values);

/// Checks that `indices` and `sources` give a place in `input` for each element of `shape`.
void requireIndexes(mlir::Value input, mlir::ValueRange indices, llvm::ArrayRef<int64_t> sources,
                    llvm::ArrayRef<Extent> shape, Conditions &conditions);

/// How a window slides over the spatial axes.
struct Window {
  llvm::SmallVector<int64_t> taps;
  llvm::SmallVector<int64_t> strides;
  llvm::SmallVector<int64_t> dilations;
  Shape low;
  Shape high;

  /// How far the window reaches on an axis, gaps included.
  [[nodiscard]] int64_t span(size_t axis) const { return ((taps[axis] - 1) * dilations[axis]) + 1; }
  /// The number of places along each spatial axis of `input`, which is `[N, spatial..., C]`.
  Shape positions(llvm::ArrayRef<Extent> input, Conditions &conditions,
                  bool mayOverhang = false) const;
  /// The spatial extents that have `input`'s for their positions.
  Shape coverage(llvm::ArrayRef<Extent> input, Conditions &conditions) const;
};

/// The columns in one panel of a packed matrix, on every CPU.
constexpr int64_t panelWidth = 16;

} // namespace ingot
