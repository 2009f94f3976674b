// Recognises a tensor that is only a wider spelling of narrow elements.
#pragma once

#include "dialects/GraphBuilder.h"

#include "llvm/ADT/MapVector.h"

namespace ingot {

/// A tensor whose elements are `(value - zeroPoint) * scale`, for values that are bytes or 16-bit
/// floats. Views and concatenation may follow that arithmetic. What the methods build has the
/// tensor's shape.
class NarrowValues {
public:
  static std::optional<NarrowValues> of(mlir::Value tensor, const mlir::SymbolTable &globals);

  /// The type of the values.
  [[nodiscard]] mlir::Type element() const;
  /// Whether they are integers of 4 bits, each in a byte.
  [[nodiscard]] bool areNibbles() const;
  /// Whether every zero point is an integer that a value could be.
  [[nodiscard]] bool hasPlainZeroPoints() const;
  /// The zero point, if all elements are known to have the same.
  [[nodiscard]] std::optional<int64_t> commonZeroPoint() const;
  /// Whether the scale and the zero point stay the same along these axes.
  [[nodiscard]] bool isUniformAlong(llvm::ArrayRef<int64_t> axes) const;
  /// The same, within each run of `size` elements of `axis` that starts at a multiple of `size`.
  [[nodiscard]] bool isUniformInBlocks(int64_t axis, int64_t size) const;

  mlir::Value values(GraphBuilder &g) const;
  /// These two give the first element along `axes` only, or a scalar where one serves all.
  mlir::Value zeroPoints(GraphBuilder &g, mlir::Type type, llvm::ArrayRef<int64_t> axes) const;
  mlir::Value scales(GraphBuilder &g, llvm::ArrayRef<int64_t> axes) const;

private:
  /// The operands of the arithmetic. The last two broadcast to the first, and may be null.
  struct Part {
    mlir::Value values;
    mlir::Value zeroPoint;
    mlir::Value scale;
  };

  static std::optional<Part> partOf(mlir::Value wide);
  bool collect(mlir::Value wide, const Shape &indices, int depth);
  /// `wide` again, with what `replace` gives for each part.
  mlir::Value rebuild(GraphBuilder &g, mlir::Value wide,
                      llvm::function_ref<mlir::Value(const Part &)> replace) const;
  mlir::Value spread(GraphBuilder &g, llvm::ArrayRef<int64_t> axes,
                     llvm::function_ref<mlir::Value(const Part &)> parameter) const;

  mlir::Value tensor;
  const mlir::SymbolTable *globals = nullptr;
  llvm::SmallMapVector<mlir::Value, Part, 2> parts;
  /// All that picks an element's scale and zero point, in terms of its indices.
  Shape choices;
};

} // namespace ingot
