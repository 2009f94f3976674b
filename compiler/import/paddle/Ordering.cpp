// Ops that order elements by their values.
#include "compiler/import/Selection.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

Value argExtreme(Node &n, ReduceKind kind) {
  int64_t rank = rankOf(n.input());
  bool flattens = n.flag("flatten") || rank == 0;
  int64_t axis = n.integer("axis", 0);
  axis = flattens ? 0 : resolveAxis(axis, rank);
  Value y = findExtreme(n, kind, flattens ? n.mergeAxes(n.input(), 0) : n.input(), axis,
                        /*last=*/false);
  if (!n.flag("keepdims"))
    y = n.dropAxes(y, axis);
  else if (flattens)
    y = n.reshape(y, Shape(rank, 1));
  return n.withDeclaredRank(n.cast(y, n.type("dtype", n.builder.getI64Type())));
}

/// Without a `count`, all of them.
void pickInOrder(Node &n, const std::optional<Extent> &count, bool largest) {
  // What comes is stable and sorted, which is one of the orders that are allowed otherwise.
  n.ignore({"sorted", "stable"});
  Value x = n.withRank(n.input(), 1);
  int64_t axis = resolveAxis(n.integer("axis", -1), rankOf(x));
  Picked picked = topK(n, x, axis, count.value_or(shapeOf(x)[axis]), largest);
  bool isScalar = rankOf(n.input()) == 0;
  n.setOutput("Out", isScalar ? n.input() : picked.values);
  n.setOutput("Indices", isScalar ? n.size(0) : picked.positions);
}

void pickTop(Node &n) {
  Shape count = n.runtimeSizeList("k", {"K"}, Signs::NeverNegative, Shape{1});
  if (count.size() != 1)
    throw ModelError("'k' has {0} values, but needs one", count.size());
  n.requireAtMost(0, count[0], "'k' cannot be negative");
  pickInOrder(n, count[0], n.flag("largest", true));
}

Value nonZero(Node &n) {
  Value x = n.input("Condition");
  return n.transpose(coordinatesOf(n, nonZeroOffsets(n, n.sizes, x), shapeOf(x)), {1, 0});
}

/// Counts the entries that each value comes after.
Value searchSorted(Node &n) {
  Value sorted = n.withRank(n.input("SortedSequence"), 1);
  Value values = rankOf(sorted) == 1 ? n.input("Values") : n.inputOfRank("Values", rankOf(sorted));
  if (elementOf(values) != elementOf(sorted)) {
    Type common = elementOf(values).isFloat() || elementOf(sorted).isFloat()
                      ? Type(n.builder.getF64Type())
                      : n.builder.getI64Type();
    sorted = n.cast(sorted, common);
    values = n.cast(values, common);
  }
  int64_t last = rankOf(values);
  if (rankOf(sorted) > 1)
    sorted = n.insertAxis(sorted, last - 1);
  Value column = n.insertAxis(values, last);
  Value follows = n.compare(n.flag("right") ? CompareKind::Le : CompareKind::Lt, sorted, column);
  // Paddle puts all that is not finite at the end, even negative infinity.
  if (elementOf(values).isFloat())
    follows =
        n.binary(BinaryKind::Or, follows,
                 n.binary(BinaryKind::Or, n.isInfinite(column), n.unary(UnaryKind::IsNaN, column)));
  Value ones = n.cast(follows, n.builder.getIntegerType(n.flag("out_int32") ? 32 : 64));
  return n.dropAxes(n.reduce(ReduceKind::Sum, ones, last), last);
}

void unique(Node &n) {
  n.ignore({"return_index", "return_inverse", "return_counts"});
  Axes axes = resolveAxes(n.integers("axis", {}, Shape()), rankOf(n.input()));
  if (axes.size() > 1)
    throw ModelError("'axis' has {0} values, but may have one", axes.size());
  Distinct distinct =
      distinctSlices(n, n.sizes, axes.empty() ? n.mergeAxes(n.input(), 0) : n.input(),
                     axes.empty() ? 0 : axes[0], n.flag("is_sorted", n.isPir()));
  Type index = n.type("dtype", n.builder.getI64Type());
  n.setOutput("Out", distinct.values);
  n.setOutput("Indices", n.cast(distinct.positions, index));
  n.setOutput("Index", n.cast(distinct.inverse, index));
  n.setOutput("Counts", n.cast(distinct.counts, index));
}

} // namespace

void addOrdering(OperatorTable &table) {
  table.add("arg_max", [](Node &n) { return argExtreme(n, ReduceKind::Max); });
  table.add("arg_min", [](Node &n) { return argExtreme(n, ReduceKind::Min); });
  table["argsort"] = [](Node &n) { pickInOrder(n, std::nullopt, n.flag("descending")); };
  table.add("searchsorted", searchSorted);
  table["top_k"] = pickTop;
  table["top_k_v2"] = pickTop;
  table["unique"] = unique;
  table.add("where_index", nonZero);

  table.spell("argmax", {"arg_max", "X axis"});
  table.spell("argmin", {"arg_min", "X axis"});
  table.spell("argsort", {"argsort", "X", "Out Indices"});
  table.spell("nonzero", {"where_index", "Condition"});
  table.spell("searchsorted", {"searchsorted", "SortedSequence Values"});
  table.spell("topk", {"top_k_v2", "X k", "Out Indices"});
  table.spell("unique", {"unique", "X", "Out Indices Index Counts"});
}

} // namespace ingot::paddle
