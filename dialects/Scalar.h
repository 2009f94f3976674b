// Arithmetic on single elements at compile time, with the results that run time would give.
#pragma once

#include "dialects/Ops.h"

namespace ingot {

/// One element. Its tensor's element type says which member holds it.
struct Scalar {
  /// Extended to 64 bits as its type is. Only `i64`, `i32` and `i1` can be symbolic.
  Extent integer;
  double real = 0;

  static Scalar of(const llvm::APInt &value, mlir::Type element);
  static Scalar of(const llvm::APFloat &value);
  /// `value` wrapped into an integer type. A symbolic `i32` that might wrap adds a condition.
  static std::optional<Scalar> wrap(const Extent &value, mlir::Type element,
                                    Conditions &conditions);

  [[nodiscard]] llvm::APFloat asFloat(mlir::Type element) const;
};

/// 1 where `a < b` and 0 elsewhere.
Extent oneIfLess(const Extent &a, const Extent &b);

// `element` is the operands' type. Each gives nothing where the result is not exactly rounded or
// cannot be written as an extent.
std::optional<Scalar> evaluate(UnaryKind kind, const Scalar &x, mlir::Type element,
                               Conditions &conditions);
std::optional<Scalar> evaluate(BinaryKind kind, const Scalar &a, const Scalar &b,
                               mlir::Type element, Conditions &conditions);
std::optional<Scalar> evaluate(CompareKind kind, const Scalar &a, const Scalar &b,
                               mlir::Type element);
std::optional<Scalar> convert(const Scalar &x, mlir::Type element, mlir::Type target,
                              Conditions &conditions);

} // namespace ingot
