// Products of vectors and matrices.
#include "compiler/import/Products.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

Value dot(Node &n) {
  Value terms = n.mul(n.input(), n.input("Y"));
  int64_t last = rankOf(terms) - 1;
  return n.withDeclaredRank(last < 0 ? terms
                                     : n.dropAxes(n.reduce(ReduceKind::Sum, terms, last), last));
}

/// A vector is never transposed.
Value factor(Node &n, StringRef slot, StringRef transposes) {
  Value x = n.input(slot);
  return n.flag(transposes) && rankOf(x) > 1 ? n.moveAxis(x, rankOf(x) - 1, rankOf(x) - 2) : x;
}

Value matmul(Node &n, StringRef transposesX, StringRef transposesY) {
  Value x = factor(n, "X", transposesX);
  return n.withDeclaredRank(matrixProduct(n, x, factor(n, "Y", transposesY)));
}

/// Sums over the axes of `x` from `xSplit` on, and those of `y` before `ySplit`.
Value flatProduct(Node &n, Value x, int64_t xSplit, Value y, int64_t ySplit) {
  if (xSplit < 1 || xSplit >= rankOf(x) || ySplit < 1 || ySplit >= rankOf(y))
    throw ModelError("{0} and {1} cannot be made matrices at axes {2} and {3}",
                     toString(shapeOf(x)), toString(shapeOf(y)), xSplit, ySplit);
  Shape right = shapeOf(y);
  ArrayRef<Extent> columns = ArrayRef(right).drop_front(ySplit);
  x = n.mergeAxes(x, xSplit);
  Value result =
      n.matmul(x, n.reshape(y, {product(ArrayRef(right).take_front(ySplit)), product(columns)}));
  return n.reshape(result, replaceAxis(shapeOf(x), xSplit, columns));
}

Value mul(Node &n) {
  // These concern only integer kernels.
  if (elementOf(n.input()).isFloat())
    n.ignore({"scale_x", "scale_y", "scale_out"});
  return flatProduct(n, n.input(), n.integer("x_num_col_dims", 1), n.input("Y"),
                     n.integer("y_num_col_dims", 1));
}

Value fullyConnected(Node &n) {
  if (n.flag("padding_weights"))
    throw ModelError("attribute 'padding_weights' is supported only as false");
  Value y = flatProduct(n, n.input("Input"), n.integer("in_num_col_dims", 1), n.input("W"), 1);
  if (n.hasInput("Bias"))
    y = n.add(y, n.mergeAxes(n.input("Bias"), 0));
  return n.choice("activation_type", {"", "relu"}).empty() ? y : n.unary(UnaryKind::Relu, y);
}

Value addProduct(Node &n) {
  Value y = n.times(n.matmul(n.input(), n.input("Y")), n.real("Alpha", 1));
  double beta = n.real("Beta", 1);
  Value addend = n.fitting(n.input("Input"), shapeOf(y));
  return beta == 0 ? y : n.add(y, n.times(addend, beta));
}

Value bilinear(Node &n) {
  Value y = einsum(n, "bi,oij,bj->bo", {n.input(), n.input("Weight"), n.input("Y")});
  return n.hasInput("Bias") ? n.add(y, n.input("Bias")) : y;
}

Value cross(Node &n) {
  constexpr int64_t firstOfThree = 9;
  Value x = n.input();
  Shape shape = shapeOf(x);
  Value y = n.fitting(n.inputOfRank("Y", rankOf(x)), shape);
  int64_t axis = n.integer("dim", firstOfThree);
  if (axis == firstOfThree) {
    // Dynamic extents are passed over, so they must not turn out to be 3.
    axis = llvm::find(shape, Extent(3)) - shape.begin();
    if (axis == rankOf(x))
      throw ModelError("no axis of {0} is fixed at 3; 'dim' can name one", toString(shape));
    for (const Extent &before : ArrayRef(shape).take_front(axis))
      n.requireAtMost(1, maxOf(before - 3, Extent(3) - before),
                      "without 'dim', no dynamic axis before the vectors' may be 3");
  }
  axis = resolveAxis(axis, rankOf(x));
  n.requireEqual(shape[axis], 3, "the extent of 'dim' and 3");
  auto part = [&](Value of, int64_t i) { return n.sliceAxis(of, axis, i % 3, 1); };
  Values parts;
  for (int64_t i : {1, 2, 3})
    parts.push_back(n.sub(n.mul(part(x, i), part(y, i + 1)), n.mul(part(x, i + 1), part(y, i))));
  return n.concat(parts, axis);
}

Value chainProduct(Node &n) {
  Values factors = n.inputs("X");
  Value y = factors.front();
  for (Value next : llvm::drop_begin(factors))
    y = matrixProduct(n, y, next);
  return n.withDeclaredRank(y);
}

Value kronecker(Node &n) {
  int64_t rank = std::max(rankOf(n.input()), rankOf(n.input("Y")));
  Value x = n.withRank(n.input(), rank);
  Value y = n.withRank(n.input("Y"), rank);
  Shape shape;
  for (int64_t axis = 0; axis < rank; ++axis) {
    shape.push_back(shapeOf(x)[2 * axis] * shapeOf(y)[2 * axis]);
    x = n.insertAxis(x, (2 * axis) + 1);
    y = n.insertAxis(y, 2 * axis);
  }
  return n.reshape(n.mul(x, y), shape);
}

} // namespace

void addProducts(OperatorTable &table) {
  table.add("addmm", addProduct);
  table.add("bilinear_tensor_product", bilinear);
  table.add("bmm", [](Node &n) { return n.matmul(n.inputOfRank("X", 3), n.inputOfRank("Y", 3)); });
  table.add("cross", cross);
  table.add("dot", dot);
  table.add("einsum", [](Node &n) {
    return n.withDeclaredRank(einsum(n, n.text("equation", ""), n.inputs("Operands")));
  });
  table.add("fc", fullyConnected);
  table.add("kron", kronecker);
  table.add("linear_v2", [](Node &n) {
    return n.add(matrixProduct(n, n.input(), factor(n, "Y", "transpose_weight")), n.input("Bias"));
  });
  table.add("matmul", [](Node &n) {
    if (n.integer("head_number", 1) != 1)
      throw ModelError("attribute 'head_number' is supported only as 1");
    if ((rankOf(n.input()) == 1 && n.flag("transpose_X")) ||
        (rankOf(n.input("Y")) == 1 && n.flag("transpose_Y")))
      throw ModelError("a transposed vector is not supported; reshape it to a matrix");
    return n.times(matmul(n, "transpose_X", "transpose_Y"), n.real("alpha", 1));
  });
  table.add("matmul_v2", [](Node &n) { return matmul(n, "trans_x", "trans_y"); });
  table.add("mul", mul);
  table.add("multi_dot", chainProduct);
  table.add("mv", [](Node &n) { return matrixProduct(n, n.input(), n.inputOfRank("Vec", 1)); });

  table.spell("addmm", {"addmm", "Input X Y", "Out", "alpha Alpha beta Beta"});
  table.spell("baddbmm", {"addmm", "Input X Y", "Out", "alpha Alpha beta Beta"});
  table.spell("bilinear", {"bilinear_tensor_product", "X Y Weight Bias"});
  for (StringRef type : {"bmm", "dot", "kron"})
    table.spell(type, {type, "X Y"});
  table.spell("cross", {"cross", "X Y", "Out", "axis dim"});
  table.spell("einsum", {"einsum", "Operands", "Out InnerCache XShape"});
  table.spell("linear_v2", {"linear_v2", "X Y Bias"});
  table.spell("matmul", {"matmul_v2", "X Y", "Out", "transpose_x trans_x transpose_y trans_y"});
  table.spell("multi_dot", {"multi_dot"});
  table.spell("mv", {"mv", "X Vec"});
}

} // namespace ingot::paddle
