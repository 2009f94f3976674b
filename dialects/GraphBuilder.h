// Builds tensor ops with their result types inferred.
#pragma once

#include "dialects/Ops.h"

#include "mlir/IR/Builders.h"

namespace ingot {

/// Every method throws `ShapeError` for operands that can never fit. A result may be an earlier
/// value or a constant, since trivial ops and small tensors fold as they are built.
class GraphBuilder {
public:
  using Value = mlir::Value;

  /// An importer wants `ingot.require` for what only run time can tell. A rewrite does not: the ops
  /// that it replaces have been checked.
  enum class Checks : uint8_t { Assume, Emit };

  GraphBuilder(mlir::OpBuilder &builder, mlir::Location loc, Checks checks = Checks::Assume)
      : builder(builder), loc(loc), checks(checks) {}

  mlir::OpBuilder &builder;
  mlir::Location loc;

  Value constant(mlir::DenseElementsAttr value);
  Value scalar(double value, mlir::Type element);
  /// An integer or boolean tensor. It is a constant where all of `values` are.
  Value extents(llvm::ArrayRef<Extent> values, llvm::ArrayRef<int64_t> shape, mlir::Type element);
  Value iota(const Extent &length);
  Value parameter(GlobalOp global);
  void require(const Conditions &conditions);

  // Operands of lower rank gain leading axes, as in NumPy.
  Value unary(UnaryKind kind, Value input);
  Value binary(BinaryKind kind, Value lhs, Value rhs);
  Value add(Value lhs, Value rhs) { return binary(BinaryKind::Add, lhs, rhs); }
  Value sub(Value lhs, Value rhs) { return binary(BinaryKind::Sub, lhs, rhs); }
  Value mul(Value lhs, Value rhs) { return binary(BinaryKind::Mul, lhs, rhs); }
  Value div(Value lhs, Value rhs) { return binary(BinaryKind::Div, lhs, rhs); }
  Value compare(CompareKind kind, Value lhs, Value rhs);
  Value select(Value condition, Value onTrue, Value onFalse);
  Value cast(Value input, mlir::Type element);
  Value broadcast(Value input, llvm::ArrayRef<Extent> shape);
  Value matmul(Value lhs, Value rhs);

  Value withRank(Value input, int64_t rank);
  Value reshape(Value input, llvm::ArrayRef<Extent> shape);
  Value transpose(Value input, llvm::ArrayRef<int64_t> perm);
  /// The transpose that takes axis `from` to position `to` and keeps the others in order.
  Value moveAxis(Value input, int64_t from, int64_t to);
  Value slice(Value input, llvm::ArrayRef<Extent> starts, llvm::ArrayRef<int64_t> steps,
              llvm::ArrayRef<Extent> sizes);
  Value sliceAxis(Value input, int64_t axis, const Extent &start, const Extent &size);
  Value concat(mlir::ValueRange inputs, int64_t axis);
  /// Pads with zeros unless given a `fill`.
  Value pad(Value input, llvm::ArrayRef<Extent> low, llvm::ArrayRef<Extent> high, Value fill = {});
  Value gather(Value input, mlir::ValueRange indices, llvm::ArrayRef<int64_t> sources,
               llvm::ArrayRef<Extent> shape);

  Value conv(Value input, Value filter, const Window &window, int64_t groups);
  Value convTranspose(Value input, Value filter, const Window &window, int64_t groups);
  Value pool(PoolKind kind, Value input, const Window &window);
  Value reduce(ReduceKind kind, Value input, llvm::ArrayRef<int64_t> axes);
  Value softmax(Value input, bool log = false);
  Value layerNorm(Value input, double epsilon);

  Value cumulate(BinaryKind kind, Value input, int64_t axis);
  Value scatter(ScatterKind kind, Value input, Value updates, mlir::ValueRange indices,
                llvm::ArrayRef<int64_t> sources);
  Value argsort(Value input, const Extent &count, bool descending);

  /// Builds any op that has a shape rule, and returns its first result. `declared` is the result
  /// type of an op that is told its shape or element type; for the others any tensor type will do.
  template <typename Op, typename... Arguments>
  Value create(mlir::Type declared, Arguments &&...arguments) {
    mlir::OperationState state(loc, Op::getOperationName());
    Op::build(builder, state, mlir::TypeRange(declared), std::forward<Arguments>(arguments)...);
    return finish(mlir::Operation::create(state));
  }

  /// `op` again, with other operands and its result type inferred from them.
  Value rebuild(mlir::Operation *op, mlir::ValueRange operands);

private:
  Value finish(mlir::Operation *detached);
  llvm::SmallVector<Value, 3> withOneRank(mlir::ValueRange values);

  Checks checks;
};

} // namespace ingot
