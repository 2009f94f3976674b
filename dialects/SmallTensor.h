// Evaluates the small tensors that carry shapes and scalars. Weights never pass through here.
#pragma once

#include "dialects/GraphBuilder.h"
#include "dialects/Scalar.h"

namespace ingot {

/// No `ingot.constant` or `ingot.extents` has more elements than this.
constexpr int64_t smallTensorLimit = 64;

/// Whether `tensor` is a type of static shape with no more than `limit` elements.
bool hasAtMost(mlir::Type tensor, int64_t limit);

/// A tensor of static shape whose elements are known.
struct SmallTensor {
  mlir::RankedTensorType type;
  /// In row-major order.
  std::vector<Scalar> elements;

  static SmallTensor of(mlir::DenseElementsAttr attribute);
  /// What an `ingot.constant` or `ingot.extents` holds; nothing for any other value.
  static std::optional<SmallTensor> of(mlir::Value value);

  /// The result of `op`, which has a static shape, unless only run time can give it exactly. It
  /// is right wherever `conditions` hold.
  static std::optional<SmallTensor>
  evaluate(mlir::Operation *op, llvm::ArrayRef<SmallTensor> operands, Conditions &conditions);
};

/// The result of `op` as an `ingot.constant` or `ingot.extents`, or null if it is not small and
/// known. `op` has its type but is in no block yet, and is left as it is.
mlir::Value foldSmallTensor(GraphBuilder &builder, mlir::Operation *op);

} // namespace ingot
