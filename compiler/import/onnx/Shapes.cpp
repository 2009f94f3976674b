// Operators that rearrange or repeat whole axes.
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// Finds at run time which of the unknown extents copy the input's, and which one is open.
void bindExtents(Node &n, PartlyKnown &to, bool zeroCopies) {
  Shape from = shapeOf(n.input(0));
  auto replaced = [&](Value x, int64_t marker, Value by) {
    return n.select(n.compare(CompareKind::Eq, x, n.size(marker)), by, x);
  };
  SmallVector<Value> asked;
  Value negatedOthers = n.size(1);
  for (auto [axis, known] : llvm::enumerate(to)) {
    asked.push_back(known ? n.size(*known) : elementAt(n, n.input(1), static_cast<int64_t>(axis)));
    if (!known && zeroCopies)
      asked.back() = replaced(asked.back(), 0, n.size(axis < from.size() ? from[axis] : -2));
    negatedOthers = n.mul(negatedOthers, asked.back());
  }
  bool mayBeOpen = !llvm::is_contained(to, Extent(-1));
  Value open = n.div(n.size(-product(from)), negatedOthers);
  for (auto [known, extent] : llvm::zip(to, asked))
    if (!known)
      known = n.bindSize(mayBeOpen ? replaced(extent, -1, open) : extent);
}

Value reshape(Node &n) {
  Shape from = shapeOf(n.input(0));
  PartlyKnown given = n.partlyKnown(1, "shape");
  auto extents = [&] {
    return llvm::map_to_vector<4>(given,
                                  [](const auto &x) { return x.value_or(Extent::dimension("?")); });
  };
  std::string asked = toString(extents());
  bool zeroCopies = !n.flag("allowzero");
  for (auto [axis, extent] : llvm::enumerate(given)) {
    if (extent != Extent(0) || !zeroCopies)
      continue;
    if (axis >= from.size())
      throw ModelError("the shape {0} copies axis {1}, which the input lacks", asked, axis);
    extent = from[axis];
  }
  if (llvm::is_contained(given, std::nullopt))
    bindExtents(n, given, zeroCopies);
  Shape to = extents();
  if (llvm::count(to, -1) > 1)
    throw ModelError("the shape {0} leaves more than one extent open", asked);
  if (auto *open = llvm::find(to, -1); open != to.end()) {
    Extent others = -product(to);
    if (provablyAtMost(others, 0))
      throw ModelError("the shape {0} does not settle its open extent", asked);
    *open = floorDiv(product(from), others);
  }
  return n.reshape(n.input(0), to);
}

Value flatten(Node &n) {
  Shape shape = shapeOf(n.input(0));
  int64_t axis = n.integer("axis", 1);
  if (axis != std::ssize(shape))
    axis = resolveAxis(axis, std::ssize(shape));
  return n.reshape(n.input(0), {product(ArrayRef(shape).take_front(axis)),
                                product(ArrayRef(shape).drop_front(axis))});
}

Value squeeze(Node &n) {
  Value x = n.input(0);
  Axes axes = n.movedIntegers("axes", 1, 13).value_or(Axes());
  if (!axes.empty())
    return n.dropAxes(x, resolveAxes(axes, rankOf(x)));
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x))) {
    if (extent == 1)
      axes.push_back(static_cast<int64_t>(axis));
    else
      n.requireAtMost(
          1, maxOf(extent - 1, 1 - extent),
          llvm::formatv("without 'axes', {0} is kept and so cannot be 1 unless --dim fixes it",
                        extent));
  }
  return n.dropAxes(x, axes);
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

/// Each axis gains one in front of it, which is repeated and then merged into it.
Value tile(Node &n) {
  Shape repeats = n.knownExtents(1, "repeats");
  Value x = n.inputOfRank(0, std::ssize(repeats), std::ssize(repeats));
  Shape spread;
  Shape repeated;
  Shape merged;
  for (auto [extent, count] : llvm::zip(shapeOf(x), repeats)) {
    if (count != 1) {
      spread.push_back(1);
      repeated.push_back(count);
    }
    spread.push_back(extent);
    repeated.push_back(extent);
    merged.push_back(extent * count);
  }
  return n.reshape(n.broadcast(n.reshape(x, spread), repeated), merged);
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
  SmallVector<Value> parts;
  Extent start = 0;
  for (const Extent &size : sizes) {
    parts.push_back(n.sliceAxis(x, axis, start, size));
    n.setOutput(parts.size() - 1, parts.back());
    start += size;
  }
  n.requireEqual(start, shapeOf(x)[axis], "the sum of the parts and the extent that is split");
  return parts.front();
}

int64_t blockSize(Node &n) {
  int64_t block = n.integer("blocksize");
  if (block < 1 || block > maxDimension)
    throw ModelError("attribute 'blocksize' is {0}, but must be positive", block);
  return block;
}

Value depthToSpace(Node &n) {
  Value x = n.inputOfRank(0, 4, 4);
  Shape s = shapeOf(x);
  int64_t block = blockSize(n);
  Extent channels = floorDiv(s[1], block * block);
  if (n.choice("mode", {"DCR", "CRD"}) == "DCR")
    x = n.transpose(n.reshape(x, {s[0], block, block, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2});
  else
    x = n.transpose(n.reshape(x, {s[0], channels, block, block, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return n.reshape(x, {s[0], channels, s[2] * block, s[3] * block});
}

Value spaceToDepth(Node &n) {
  Value x = n.inputOfRank(0, 4, 4);
  Shape s = shapeOf(x);
  int64_t block = blockSize(n);
  Extent rows = floorDiv(s[2], block);
  Extent columns = floorDiv(s[3], block);
  x = n.transpose(n.reshape(x, {s[0], s[1], rows, block, columns, block}), {0, 3, 5, 1, 2, 4});
  return n.reshape(x, {s[0], s[1] * block * block, rows, columns});
}

} // namespace

void addShapes(OperatorTable &table) {
  table.add("Concat", 4, concat);
  table.add("DepthToSpace", 1, depthToSpace);
  table.add("Expand", 8, expand);
  table.add("Flatten", 1, flatten);
  table.add("Identity", 1, [](Node &n) { return n.anyInput(0) ? n.anyInput(0) : n.input(0); });
  table.add("Reshape", 5, reshape);
  table.add("SpaceToDepth", 1, spaceToDepth);
  table.add("Split", 2, split);
  table.add("Squeeze", 1, squeeze);
  table.add("Tile", 6, tile);
  table.add("Transpose", 1, transpose);
  table.add("Unsqueeze", 1, unsqueeze);
}

} // namespace ingot::onnx
