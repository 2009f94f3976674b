// Matrix products and determinants.
#include "compiler/import/Products.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

Value gemm(Node &n) {
  if (n.opset() < 7)
    n.ignore({"broadcast"});
  auto operand = [&](size_t number, StringRef transposed) {
    Value matrix = n.inputOfRank(number, 2, 2);
    return n.flag(transposed) ? n.transpose(matrix, {1, 0}) : matrix;
  };
  Value y = n.times(n.matmul(operand(0, "transA"), operand(1, "transB")), n.real("alpha", 1));
  double beta = n.real("beta", 1);
  Value addend = n.optionalInput(2);
  if (!addend || beta == 0)
    return y;
  return n.add(y, n.times(n.fitting(addend, shapeOf(y)), beta));
}

/// Gaussian elimination, with the largest element of each column for its pivot.
Value determinant(Node &n) {
  constexpr int64_t largest = 64;
  Shape batch = shapeOf(n.inputOfRank(0, 2));
  std::optional<int64_t> order = batch.pop_back_val().constant();
  if (!order || *order > largest)
    throw ModelError("the matrices must have a fixed size of at most {0}; --dim can fix it",
                     largest);
  n.requireEqual(batch.pop_back_val(), *order, "the rows and columns of a matrix");
  Extent count = product(batch);
  Value rest = n.reshape(n.widen(n.floatInput(0)), {count, *order, *order});
  Value zero = n.like(rest, 0);
  Value result = n.broadcast(n.like(rest, 1), {count, 1, 1});
  for (int64_t size = *order; size > 0; --size) {
    Value magnitudes =
        n.reshape(n.unary(UnaryKind::Abs, n.sliceAxis(rest, 2, 0, 1)), {count, 1, size});
    Value chosen = n.argsort(magnitudes, 1, /*descending=*/true);
    auto rows = [&](Value numbers, int64_t many) {
      return n.gather(rest, numbers, {0, -1, 2}, {count, many, size});
    };
    Value top = rows(chosen, 1);
    Value pivot = n.sliceAxis(top, 2, 0, 1);
    Value stays = n.compare(CompareKind::Eq, chosen, n.size(0));
    result = n.mul(result, n.select(stays, pivot, n.unary(UnaryKind::Neg, pivot)));
    if (size == 1)
      break;
    Value below = n.add(n.along(n.iota(size - 1), 1, 3), n.size(1));
    Value others =
        rows(n.select(n.compare(CompareKind::Eq, below, chosen), n.size(0), below), size - 1);
    Value factors = n.select(n.compare(CompareKind::Eq, pivot, zero), zero,
                             n.div(n.sliceAxis(others, 2, 0, 1), pivot));
    rest = n.sliceAxis(n.sub(others, n.mul(factors, top)), 2, 1, size - 1);
  }
  return n.cast(n.reshape(result, batch), elementOf(n.input(0)));
}

} // namespace

void addProducts(OperatorTable &table) {
  table.add("Det", 11, determinant);
  table.add("Einsum", 12, [](Node &n) { return einsum(n, n.text("equation"), n.allInputs()); });
  table.add("Gemm", 6, gemm);
  table.add("MatMul", 1,
            [](Node &n) { return matrixProduct(n, n.inputOfRank(0, 1), n.inputOfRank(1, 1)); });
}

} // namespace ingot::onnx
