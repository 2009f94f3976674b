// Operators that rearrange or repeat whole axes.
#include "compiler/import/Indexing.h"
#include "compiler/import/onnx/Operands.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

Value reshape(Node &n) {
  n.partlyKnown(1, "shape");
  return reshapeAsAsked(n, n.sizes(), n.input(0), givenBy(n, n.input(1)), !n.flag("allowzero"));
}

Value squeeze(Node &n) {
  Value x = n.input(0);
  Axes axes = n.movedIntegers("axes", 1, 13).value_or(Axes());
  return axes.empty() ? dropUnitAxes(n, x) : n.dropAxes(x, resolveAxes(axes, rankOf(x)));
}

Value unsqueeze(Node &n) {
  std::optional<Axes> given = n.movedIntegers("axes", 1, 13);
  if (!given)
    throw ModelError("'axes' is missing");
  Shape shape = shapeOf(n.input(0));
  Axes axes = resolveAxes(*given, std::ssize(shape) + std::ssize(*given));
  llvm::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return n.reshape(n.input(0), shape);
}

Value transpose(Node &n) {
  Axes reversed = llvm::to_vector(llvm::reverse(axisRange(0, rankOf(n.input(0)))));
  return n.transpose(n.input(0), n.integers("perm", reversed));
}

Value expand(Node &n) {
  Shape asked = n.knownExtents(1, "shape");
  Value x = n.withRank(n.input(0), std::ssize(asked));
  Shape aligned(rankOf(x) - std::ssize(asked), 1);
  aligned.append(asked);
  Conditions conditions;
  Shape shape = conditions.broadcast(shapeOf(x), aligned);
  n.require(conditions);
  return n.broadcast(x, shape);
}

Value repeatWhole(Node &n) {
  Shape repeats = n.knownExtents(1, "repeats");
  return tile(n, n.inputOfRank(0, std::ssize(repeats), std::ssize(repeats)), repeats);
}

Value concat(Node &n) {
  SmallVector<Value> inputs = n.allInputs();
  int64_t axis = resolveAxis(n.integer("axis"), rankOf(inputs[0]));
  auto filled = llvm::filter_to_vector(
      inputs, [&](Value x) { return rankOf(x) != rankOf(inputs[0]) || shapeOf(x)[axis] != 0; });
  return n.concat(filled.empty() ? inputs : filled, axis);
}

/// With `num_outputs`, only the last part may be shorter.
Shape evenParts(Node &n, const Extent &extent) {
  int64_t count = n.integer("num_outputs", n.outputCount());
  if (std::cmp_not_equal(count, n.outputCount()))
    throw ModelError("'num_outputs' is {0}, but there are {1} outputs", count, n.outputCount());
  if (!n.has("num_outputs"))
    return Shape(count, floorDiv(extent, count));
  Shape parts(count - 1, ceilDiv(extent, count));
  parts.push_back(extent - ceilDiv(extent, count) * (count - 1));
  return parts;
}

Value split(Node &n) {
  Value x = n.input(0);
  int64_t axis = resolveAxis(n.integer("axis", 0), rankOf(x));
  std::optional<Shape> given = n.movedExtents("split", 1, 13);
  Shape sizes = given ? *given : evenParts(n, shapeOf(x)[axis]);
  if (sizes.size() < n.outputCount())
    throw ModelError("'split' has {0} sizes for {1} outputs", sizes.size(), n.outputCount());
  SmallVector<Value> parts = listedParts(n, x, axis, sizes);
  for (auto [number, part] : llvm::enumerate(parts))
    n.setOutput(number, part);
  return parts.front();
}

Value spreadBlocks(Node &n) {
  bool isChannelLast = n.choice("mode", {"DCR", "CRD"}) == "DCR";
  return depthToSpace(n, n.inputOfRank(0, 4, 4), countAttribute(n, "blocksize"),
                      isChannelLast ? BlockOrder::ChannelLast : BlockOrder::ChannelFirst);
}

Value stackBlocks(Node &n) {
  return spaceToDepth(n, n.inputOfRank(0, 4, 4), countAttribute(n, "blocksize"),
                      BlockOrder::ChannelLast);
}

} // namespace

void addShapes(OperatorTable &table) {
  table.add("Concat", 4, concat);
  table.add("DepthToSpace", 1, spreadBlocks);
  table.add("Expand", 8, expand);
  table.add("Flatten", 1, [](Node &n) { return asMatrix(n, n.input(0), n.integer("axis", 1)); });
  table.add("Identity", 1, [](Node &n) { return n.anyInput(0) ? n.anyInput(0) : n.input(0); });
  table.add("Reshape", 5, reshape);
  table.add("SpaceToDepth", 1, stackBlocks);
  table.add("Split", 2, split);
  table.add("Squeeze", 1, squeeze);
  table.add("Tile", 6, repeatWhole);
  table.add("Transpose", 1, transpose);
  table.add("Unsqueeze", 1, unsqueeze);
}

} // namespace ingot::onnx
