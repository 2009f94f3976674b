// Reductions, ordering and products.
#include "compiler/import/Selection.h"
#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

Value withoutReduced(Node &n, Value y, ArrayRef<int64_t> axes) {
  return n.flag("keepdims") ? y : atLeastVector(n, n.dropAxes(y, axes));
}

Value reduction(Node &n, ReduceKind kind, Value x) {
  Axes listed = resolveAxes(n.integers("axis"), rankOf(x));
  Axes axes = axisRange(0, rankOf(x));
  bool excludes = n.flag("exclude");
  if (!listed.empty())
    llvm::erase_if(axes, [&](int64_t x) { return llvm::is_contained(listed, x) == excludes; });
  return withoutReduced(n, n.reduceOver(kind, x, axes), axes);
}

Value norm(Node &n) {
  Value x = n.widen(n.input(0));
  Value y = n.choice("ord", {"2", "1"}) == "1"
                ? reduction(n, ReduceKind::Sum, n.unary(UnaryKind::Abs, x))
                : n.unary(UnaryKind::Sqrt, reduction(n, ReduceKind::Sum, n.mul(x, x)));
  return n.cast(y, elementOf(n.input(0)));
}

Value positionOfExtreme(Node &n, bool largest) {
  Value x = n.has("axis") ? n.input(0) : n.mergeAxes(n.input(0), 0);
  int64_t axis = n.axis("axis", 0, rankOf(x));
  Value y = withoutReduced(n, n.cast(topK(n, x, axis, 1, largest).positions, elementOf(x)), axis);
  return n.flag("keepdims") ? n.withRank(y, rankOf(n.input(0))) : y;
}

/// The first `count` in order, or all of them for a `count` that is not positive.
Picked ordered(Node &n, int64_t count, bool ascendsByDefault) {
  Value x = n.isNone("axis") ? n.mergeAxes(n.input(0), 0) : n.input(0);
  int64_t axis = n.axis("axis", -1, rankOf(x));
  Picked picked = topK(n, x, axis, count > 0 ? Extent(count) : shapeOf(x)[axis],
                       !n.flag("is_ascend", ascendsByDefault));
  return {picked.values, n.cast(picked.positions, n.type("dtype", n.builder.getF32Type()))};
}

Value best(Node &n) {
  Picked picked = ordered(n, n.integer("k", 1), false);
  StringRef wanted = n.choice("ret_typ", {"indices", "value", "both"});
  if (wanted == "both")
    n.addOutput(picked.positions);
  return wanted == "indices" ? picked.positions : picked.values;
}

/// Contracts the last axis of one with the first of the other. Transposing swaps those roles.
Value dot(Node &n) {
  Value x = n.inputOfRank(0, 1);
  Value y = n.inputOfRank(1, 1);
  if (n.flag("transpose_a"))
    x = n.moveAxis(x, 0, rankOf(x) - 1);
  if (n.flag("transpose_b"))
    y = n.moveAxis(y, rankOf(y) - 1, 0);
  Shape shape = shapeOf(x);
  Extent depth = shape.pop_back_val();
  x = n.reshape(x, {product(shape), depth});
  llvm::append_range(shape, llvm::drop_begin(shapeOf(y)));
  return atLeastVector(n, n.reshape(n.matmul(x, n.mergeAxes(y, 1)), shape));
}

Value batchDot(Node &n) {
  int64_t rank = rankOf(n.inputOfRank(0, 2));
  auto operand = [&](size_t number, StringRef transposes) {
    Value x = n.inputOfRank(number, rank, rank);
    return n.flag(transposes) ? n.moveAxis(x, rank - 1, rank - 2) : x;
  };
  return n.matmul(operand(0, "transpose_a"), operand(1, "transpose_b"));
}

} // namespace

void addReductions(OperatorTable &table) {
  for (auto [names, kind] : {std::pair{"sum sum_axis", ReduceKind::Sum},
                             {"mean", ReduceKind::Mean},
                             {"prod", ReduceKind::Product},
                             {"max max_axis", ReduceKind::Max},
                             {"min min_axis", ReduceKind::Min}})
    table.add(names, [kind](Node &n) { return reduction(n, kind, n.input(0)); });
  table.add("norm", norm);
  table.add("argmax", [](Node &n) { return positionOfExtreme(n, true); });
  table.add("argmin", [](Node &n) { return positionOfExtreme(n, false); });
  table.add("topk", best);
  table.add("sort", [](Node &n) { return ordered(n, 0, true).values; });
  table.add("argsort", [](Node &n) { return ordered(n, 0, true).positions; });
  table.add("dot", dot);
  table.add("batch_dot", batchDot);
  table.add("_linalg_gemm2 linalg_gemm2", [](Node &n) {
    n.choice("axis", {"-2"});
    return n.times(batchDot(n), n.real("alpha", 1));
  });
}

} // namespace ingot::mxnet
