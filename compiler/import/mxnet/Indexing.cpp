// Operators that pick elements by index, or make them.
#include "compiler/import/Indexing.h"
#include "compiler/import/Interpolation.h"
#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

/// Indices are usually floats. One outside the axis is clipped, unless 'mode' wraps it.
Value indicesInto(Node &n, Value indices, const Extent &extent) {
  indices = n.toIndex(indices);
  return n.choice("mode", {"clip", "wrap"}) == "clip"
             ? clampToAxis(n, indices, extent)
             : n.binary(BinaryKind::Mod, indices, n.size(extent));
}

Value take(Node &n) {
  Value x = n.input(0);
  int64_t axis = n.axis("axis", 0, rankOf(x));
  return n.take(x, axis, indicesInto(n, n.input(1), shapeOf(x)[axis]));
}

Value embedding(Node &n) {
  n.ignore({"dtype", "sparse_grad"});
  Shape shape = shapeOf(n.inputOfRank(1, 2, 2));
  n.requireEqual(shape[0], n.integer("input_dim"), "the weight's rows and 'input_dim'");
  n.requireEqual(shape[1], n.integer("output_dim"), "the weight's columns and 'output_dim'");
  return n.take(n.input(1), 0, indicesInto(n, n.input(0), shape[0]));
}

Value pick(Node &n) {
  Value x = n.input(0);
  int64_t axis = n.axis("axis", -1, rankOf(x));
  Shape shape = replaceAxis(shapeOf(x), axis, {1});
  Axes sources = indexedOn(axis, rankOf(x));
  Value indices = indicesInto(n, n.reshape(n.input(1), shape), shapeOf(x)[axis]);
  Value y = n.gather(x, indices, sources, shape);
  return n.flag("keepdims") ? y : atLeastVector(n, n.dropAxes(y, axis));
}

Value oneHot(Node &n) {
  Value indices = n.insertAxis(n.toIndex(n.input(0)), rankOf(n.input(0)));
  Type element = n.type("dtype", n.builder.getF32Type());
  return n.select(n.compare(CompareKind::Eq, indices, n.iota(n.positive("depth"))),
                  n.scalar(n.real("on_value", 1), element),
                  n.scalar(n.real("off_value", 0), element));
}

Value filled(Node &n, double value) {
  n.ignore({"ctx"});
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(n.integers("shape")))
    shape.push_back(size > 0 ? Extent(size) : n.scope.open.of(n.source, axis));
  if (shape.empty())
    throw ModelError("attribute 'shape' is missing");
  return n.broadcast(n.scalar(value, n.type("dtype", n.builder.getF32Type())), shape);
}

Value filledLike(Node &n, double value) {
  // GluonCV passes this, and MXNet keeps the input's type all the same.
  n.ignore({"dtype"});
  return n.broadcast(n.like(n.input(0), value), shapeOf(n.input(0)));
}

/// Row `k` of the second input indexes axis `k` of the first.
Value gatherPoints(Node &n) {
  Value points = n.toIndex(n.inputOfRank(1, 1));
  points = n.moveAxis(points, 0, rankOf(points) - 1);
  return atLeastVector(n, gatherAt(n, n.input(0), placesOfTuples(n, shapeOf(n.input(0)), points)));
}

Value batchTake(Node &n) {
  Value x = n.inputOfRank(0, 2, 2);
  Shape shape = shapeOf(x);
  return n.gather(x, indicesInto(n, n.inputOfShape(1, shape[0]), shape[1]), {0, -1}, shape[0]);
}

/// `length` numbers from `start` on, each `repeats` times.
Value progression(Node &n, const Extent &length, double start, double step, int64_t repeats,
                  Type element) {
  n.ignore({"ctx"});
  Value steps = n.cast(n.div(n.iota(length), n.size(repeats)), n.builder.getF64Type());
  return n.cast(n.add(n.times(steps, step), n.like(steps, start)), element);
}

Value arange(Node &n) {
  n.ignore({"infer_range"});
  double start = n.has("stop") ? n.real("start") : 0;
  double step = n.real("step", 1);
  double count = std::ceil((n.real(n.has("stop") ? "stop" : "start") - start) / step);
  if (n.flag("infer_range") && !n.has("stop"))
    throw ModelError("attribute 'infer_range' is not supported");
  if (std::isnan(count) || count < 0 || count > maxDimension)
    throw ModelError("attribute 'step' is {0}, which does not lead from 'start' to 'stop'", step);
  int64_t repeats = n.positive("repeat", 1);
  return progression(n, static_cast<int64_t>(count) * repeats, start, step, repeats,
                     n.type("dtype", n.builder.getF32Type()));
}

Value arangeLike(Node &n) {
  Shape shape = shapeOf(n.input(0));
  if (n.has("axis"))
    shape = {Extent(shape[n.axis("axis", {}, std::ssize(shape))])};
  return n.reshape(progression(n, product(shape), n.real("start", 0), n.real("step", 1),
                               n.positive("repeat", 1), elementOf(n.input(0))),
                   shape);
}

Value linspace(Node &n) {
  n.ignore({"step"});
  int64_t count = n.positive("num");
  int64_t gaps = std::max<int64_t>(n.flag("endpoint", true) ? count - 1 : count, 1);
  double step = (n.real("stop") - n.real("start")) / static_cast<double>(gaps);
  return progression(n, count, n.real("start"), step, 1, n.type("dtype", n.builder.getF32Type()));
}

} // namespace

void addIndexing(OperatorTable &table) {
  table.add("take", take);
  table.add("Embedding", embedding);
  table.add("pick", pick);
  table.add("one_hot", oneHot);
  table.add("_zeros", [](Node &n) { return filled(n, 0); });
  table.add("_ones", [](Node &n) { return filled(n, 1); });
  table.add("_full", [](Node &n) { return filled(n, n.real("value")); });
  table.add("zeros_like", [](Node &n) { return filledLike(n, 0); });
  table.add("ones_like", [](Node &n) { return filledLike(n, 1); });
  table.add("shape_array", [](Node &n) {
    return n.extents(shapeOf(n.input(0)), {rankOf(n.input(0))}, n.builder.getI64Type());
  });
  table.add("size_array", [](Node &n) {
    return n.extents(product(shapeOf(n.input(0))), {1}, n.builder.getI64Type());
  });
  table.add("gather_nd", gatherPoints);
  table.add("batch_take", batchTake);
  table.add("_arange", arange);
  table.add("_contrib_arange_like", arangeLike);
  table.add("_linspace", linspace);
}

} // namespace ingot::mxnet
