// Lists of tensors, which exist only during import.
#pragma once

#include "compiler/import/RuntimeSizes.h"

namespace ingot {

using Values = llvm::SmallVector<mlir::Value>;

/// Either `items`, where compile time knows how many there are, or a `stack` of them along a new
/// first axis, each padded to the largest. Methods throw `ShapeError`.
class Sequence {
public:
  using Value = mlir::Value;

  Sequence(IdiomBuilder &builder, Values items) : b(builder), items(std::move(items)) {}
  /// `lengths` has an entry for each axis of an item: a vector of their extents, or null where all
  /// fill the stack.
  Sequence(IdiomBuilder &builder, Value stack, Values lengths)
      : b(builder), stack(stack), lengths(std::move(lengths)) {}
  /// Reads what `asValue` made.
  static Sequence of(IdiomBuilder &builder, Value value);
  static bool holds(Value value) { return llvm::isa<mlir::TupleType>(value.getType()); }

  /// A placeholder that no op takes, and whose operands are the sequence's tensors.
  [[nodiscard]] Value asValue() const;
  [[nodiscard]] Extent count() const;

  // A position counts from the start, and has been checked.
  [[nodiscard]] Value at(const Extent &position, RuntimeSizes &sizes) const;
  void insert(const Extent &position, Value item);
  /// Replaces an item, or appends one if `position` is the count.
  void put(const Extent &position, Value item);
  void erase(const Extent &position);
  [[nodiscard]] Value concat(int64_t axis, bool isNewAxis, RuntimeSizes &sizes) const;
  /// A vector of each item's extent on `axis`.
  [[nodiscard]] Value extentsOn(int64_t axis) const;

  /// Takes a form that could hold `other` as well, and says whether that changed it. `other` may
  /// have been built in `region`, and this is outside it.
  bool cover(const Sequence &other, const RuntimeSizes::Region &region);

private:
  void stackItems();
  void makeRagged(size_t axis);
  void append(Sequence other);
  [[nodiscard]] Sequence part(const Extent &first, const Extent &end) const;
  [[nodiscard]] Shape itemShape() const;

  IdiomBuilder &b;
  Values items;
  Value stack;
  Values lengths;
};

} // namespace ingot
