// Operators that put elements in the places that indices give.
#include "compiler/import/Indexing.h"
#include "compiler/import/Ordered.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

ScatterKind reductionOf(Node &n) {
  if (n.opset() < 16)
    return ScatterKind::Replace;
  return symbolizeScatterKind(n.choice("reduction", {"none", "add", "mul", "min", "max"}))
      .value_or(ScatterKind::Replace);
}

/// The input `number`, which must have `shape`.
Value updatesOfShape(Node &n, size_t number, ArrayRef<Extent> shape) {
  Value updates = n.inputOfRank(number, std::ssize(shape), std::ssize(shape));
  for (auto [axis, given, needed] : llvm::enumerate(shapeOf(updates), shape))
    n.requireEqual(given, needed,
                   "extent " + Twine(axis) + " of the updates and of the places for them");
  return n.reshape(updates, shape);
}

Value scatterAlong(Node &n, ScatterKind kind, int64_t axis, Value updates, Value indices) {
  Axes sources = indexedOn(axis, rankOf(updates));
  return n.scatter(kind, n.input(0), updates, indices, sources);
}

Value scatterElements(Node &n) {
  int64_t rank = rankOf(n.input(0));
  int64_t axis = resolveAxis(n.integer("axis", 0), rank);
  Value indices = n.inputOfRank(1, rank, rank);
  return scatterAlong(n, reductionOf(n), axis, updatesOfShape(n, 2, shapeOf(indices)), indices);
}

Value scatterNd(Node &n) {
  Value x = n.input(0);
  Places places = placesOfTuples(n, shapeOf(x), n.inputOfRank(1, 1));
  return n.scatter(reductionOf(n), x, updatesOfShape(n, 2, places.shape), places.indices,
                   places.sources);
}

Value tensorScatter(Node &n) {
  Shape shape = shapeOf(n.input(0));
  auto rank = std::ssize(shape);
  int64_t axis = resolveAxis(n.integer("axis", -2), rank);
  if (axis == 0)
    throw ModelError("attribute 'axis' names the batch, but must name a later axis");
  Extent capacity = std::exchange(shape[axis], shapeOf(n.inputOfRank(1, rank, rank))[axis]);
  n.requireAtMost(shape[axis], capacity, "the update must fit in the cache");
  bool isCircular = n.choice("mode", {"linear", "circular"}) == "circular";
  Value indices = n.positions(shape, axis);
  if (Value starts = n.optionalInput(2)) {
    starts = n.along(starts, 0, rank);
    n.requireEqual(shapeOf(starts)[0], shape[0], "the number of write indices and the batch");
    if (!isCircular)
      requireWithin(n, n.sizes(), starts, capacity - shape[axis], "write indices");
    indices = n.add(indices, starts);
  }
  if (isCircular)
    indices = n.binary(BinaryKind::Mod, indices, n.size(capacity));
  return scatterAlong(n, ScatterKind::Replace, axis, updatesOfShape(n, 1, shape), indices);
}

Value reverseSequence(Node &n) {
  int64_t batchAxis = n.integer("batch_axis", 1);
  int64_t timeAxis = n.integer("time_axis", 0);
  if ((batchAxis != 0 && batchAxis != 1) || timeAxis != 1 - batchAxis)
    throw ModelError("'batch_axis' and 'time_axis' are {0} and {1}, but must be 0 and 1 in either "
                     "order",
                     batchAxis, timeAxis);
  return reverseSequences(n, n.sizes(), n.inputOfRank(0, 2), n.input(1), batchAxis, timeAxis);
}

} // namespace

void addScatters(OperatorTable &table) {
  table.add("ReverseSequence", 10, reverseSequence);
  table.add("Scatter", 9, scatterElements);
  table.add("ScatterElements", 11, scatterElements);
  table.add("ScatterND", 11, scatterNd);
  table.add("TensorScatter", 24, tensorScatter);
}

} // namespace ingot::onnx
