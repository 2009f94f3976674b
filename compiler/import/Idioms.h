// Short spellings in the dialect that many source ops share.
#pragma once

#include "dialects/GraphBuilder.h"

namespace ingot {

using Axes = llvm::SmallVector<int64_t>;

/// `axis` as a position from 0; a negative one counts from the end.
int64_t resolveAxis(int64_t axis, int64_t rank);
/// The same for each, in the order given. None may be named twice.
Axes resolveAxes(llvm::ArrayRef<int64_t> axes, int64_t rank);
/// `first`, ..., `end - 1`
Axes axisRange(int64_t first, int64_t end);
/// The `sources` of a gather or a scatter whose indices pick on `axis`, and on no other.
Axes indexedOn(int64_t axis, int64_t rank);
Shape replaceAxis(llvm::ArrayRef<Extent> shape, int64_t axis, llvm::ArrayRef<Extent> extents);
/// `to`, with a -1 in it replaced so that it has as many elements as `from`.
Shape settleOpenExtent(llvm::ArrayRef<Extent> from, Shape to);
/// Pads so that a window fits `ceil(extent / stride)` times on each of the `spatial` extents. An
/// odd element goes to the high end, unless `favoursLow`.
void padSame(Window &window, llvm::ArrayRef<Extent> spatial, bool favoursLow = false);

class IdiomBuilder : public GraphBuilder {
public:
  /// `name` is the location of what it builds.
  IdiomBuilder(mlir::OpBuilder &builder, mlir::SymbolTable &symbols, llvm::StringRef name,
               Checks checks = Checks::Emit)
      : GraphBuilder(builder, mlir::NameLoc::get(builder.getStringAttr(name)), checks),
        symbols(symbols) {}

  /// Of the module that is being built. Every new parameter goes into it.
  mlir::SymbolTable &symbols;

  /// A scalar of the element type of `tensor`.
  Value like(Value tensor, double value) { return scalar(value, elementOf(tensor)); }
  /// An `i64` scalar.
  Value size(const Extent &value) { return extents({value}, {}, builder.getI64Type()); }
  /// The same, but of the element type of `tensor`.
  Value sizeLike(Value tensor, const Extent &value) { return cast(size(value), elementOf(tensor)); }
  Value toIndex(Value x) { return cast(x, builder.getI64Type()); }
  /// Builds nothing for a factor of 1.
  Value times(Value x, double factor);
  Value reciprocal(Value x) { return div(like(x, 1), x); }
  Value clamp(Value x, Value low, Value high);
  Value isInfinite(Value x);
  /// Casts half precision to float32, and leaves other types alone.
  Value widen(Value x);

  void requireEqual(const Extent &a, const Extent &b, const llvm::Twine &what);
  void requireAtMost(const Extent &a, const Extent &b, const llvm::Twine &what);
  /// Returns `x`, having required that it broadcasts to `shape` without changing that.
  Value fitting(Value x, llvm::ArrayRef<Extent> shape);
  /// The result of an op that was built with its types given, having required its shape rule.
  template <typename Op>
  Value verified(Op op) {
    Conditions conditions;
    op.inferType(conditions);
    require(conditions);
    return op.getResult();
  }

  /// `x` as a scalar; it must have one element.
  Value onlyElement(Value x);
  /// The vector `x` laid along `axis` of a tensor of `rank`.
  Value along(Value x, int64_t axis, int64_t rank);
  /// The position of each element of `shape` on `axis`, with extent 1 on the others.
  Value positions(llvm::ArrayRef<Extent> shape, int64_t axis);
  /// Inserts an axis of extent 1.
  Value insertAxis(Value x, int64_t axis);
  /// Removes `axes`, which must have extent 1.
  Value dropAxes(Value x, llvm::ArrayRef<int64_t> axes);
  /// Merges the axes from `first` on into one.
  Value mergeAxes(Value x, int64_t first);
  /// Repeats each element `count` times along `axis`.
  Value repeatEach(Value x, int64_t axis, const Extent &count);
  /// Replaces `axis` by the axes of `indices`, which pick along it.
  Value take(Value x, int64_t axis, Value indices);
  /// Splits each `uint8` on the last axis into its fields of `bits` bits, the lowest first.
  Value unpackBits(Value bytes, int64_t bits);
  /// `reduce`, with the axes in any order or none at all.
  Value reduceOver(ReduceKind kind, Value x, llvm::ArrayRef<int64_t> axes);
  Value softmaxAlong(Value x, int64_t axis, bool log = false);
};

} // namespace ingot
