// Ops that rearrange, cut or join tensors.
#include "compiler/import/paddle/Node.h"

#include <numeric>

using namespace mlir;

namespace ingot::paddle {
namespace {

Value reshape(Node &n) {
  Value x = n.input();
  Shape from = shapeOf(x);
  Shape to = n.sizeList("shape", {"ShapeTensor", "Shape"});
  std::string asked = toString(to);
  for (auto [axis, extent] : llvm::enumerate(to)) {
    if (extent == 0 && axis >= from.size())
      throw ModelError("the shape {0} copies axis {1}, which the input lacks", asked, axis);
    if (extent == 0)
      extent = from[axis];
    else if (extent != -1)
      n.requireAtMost(0, extent, "a size cannot be negative");
  }
  if (auto *open = llvm::find(to, -1); open != to.end()) {
    Extent others = -product(to);
    if (llvm::count(to, -1) > 1 || provablyAtMost(others, 0))
      throw ModelError("the shape {0} does not settle its open extent", asked);
    *open = floorDiv(product(from), others);
  }
  return n.reshape(x, to);
}

Value flatten(Node &n) {
  Value x = n.withRank(n.input(), std::max<int64_t>(rankOf(n.input()), 1));
  Shape shape = shapeOf(x);
  int64_t first = resolveAxis(n.integer("start_axis", 1), rankOf(x));
  int64_t last = resolveAxis(n.integer("stop_axis", 1), rankOf(x));
  if (last < first)
    throw ModelError("'stop_axis' lies before 'start_axis'");
  shape[first] = product(ArrayRef(shape).slice(first, last - first + 1));
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return n.reshape(x, shape);
}

/// An axis that is longer than 1 stays, even if it is named.
Value squeeze(Node &n) {
  Value x = n.input();
  Shape shape = shapeOf(x);
  Axes axes = resolveAxes(n.integers("axes", {}, Shape()), rankOf(x));
  if (axes.empty()) {
    if (!cast<RankedTensorType>(x.getType()).hasStaticShape())
      throw ModelError("without 'axes', the input needs a fixed shape; --dim can fix a dimension");
    axes = axisRange(0, rankOf(x));
  }
  llvm::erase_if(axes, [&](int64_t axis) { return provablyDifferent(shape[axis], 1); });
  return n.dropAxes(x, axes);
}

Value unsqueeze(Node &n) {
  Value x = n.input();
  for (int64_t axis : n.integers("axes", {"AxesTensor", "AxesTensorList"}))
    x = n.insertAxis(x, resolveAxis(axis, rankOf(x) + 1));
  return x;
}

Value transpose(Node &n) {
  n.ignore({"data_format"});
  Value x = n.input();
  Axes perm = resolveAxes(n.integers("axis"), rankOf(x));
  if (std::ssize(perm) != rankOf(x))
    throw ModelError("'axis' has {0} values, but needs {1}", perm.size(), rankOf(x));
  return n.transpose(x, perm);
}

Extent placeOnAxis(Node &n, const Extent &bound, const Extent &extent) {
  if (provablyAtMost(maxDimension, bound))
    return extent;
  if (provablyLess(bound, 0))
    return maxOf(maxOf(bound, -maxDimension) + extent, 0);
  n.requireAtMost(0, bound, "a bound that changes its sign at run time is not supported");
  return minOf(bound, extent);
}

Value slice(Node &n) {
  n.ignore({"infer_flags"});
  Value x = n.input("Input");
  Axes axes = resolveAxes(n.integers("axes"), rankOf(x));
  Shape starts = n.sizeList("starts", {"StartsTensor", "StartsTensorList"});
  Shape ends = n.sizeList("ends", {"EndsTensor", "EndsTensorList"});
  if (starts.size() != axes.size() || ends.size() != axes.size())
    throw ModelError("'axes', 'starts' and 'ends' must be equally long");
  Axes dropped = resolveAxes(n.integers("decrease_axis", {}, Shape()), rankOf(x));
  for (auto [axis, start, end] : llvm::zip(axes, starts, ends)) {
    Extent extent = shapeOf(x)[axis];
    Extent first = placeOnAxis(n, start, extent);
    // Index -1 is saved as the range from -1 to 0.
    bool isLast = start == -1 && end == 0 && llvm::is_contained(dropped, axis);
    Extent size = (isLast ? extent : placeOnAxis(n, end, extent)) - first;
    x = n.sliceAxis(x, axis, first, maxOf(size, 0));
  }
  x = n.dropAxes(x, dropped);
  // Older versions of Paddle have no scalars.
  return rankOf(x) == 0 && !n.declaresScalar("Out") ? n.withRank(x, 1) : x;
}

Value concat(Node &n) {
  Values parts = n.inputs("X");
  return n.concat(parts, resolveAxis(n.integer("axis", 0, {"AxisTensor"}), rankOf(parts.front())));
}

Value stack(Node &n) {
  Values parts = n.inputs("X");
  int64_t rank = rankOf(parts.front());
  int64_t axis = resolveAxis(n.integer("axis", 0), rank + 1);
  for (Value &part : parts) {
    if (rankOf(part) != rank)
      throw ModelError("the inputs differ in rank");
    part = n.insertAxis(part, axis);
  }
  return n.concat(parts, axis);
}

void split(Node &n) {
  Value x = n.input();
  int64_t axis = resolveAxis(n.integer("axis", 0, {"AxisTensor"}), rankOf(x));
  Extent extent = shapeOf(x)[axis];
  Shape sections = n.sizeList("sections", {"SectionsTensorList"}, Shape());
  if (int64_t count = n.integer("num", 0); count > 0) {
    if (count != n.outputCount("Out"))
      throw ModelError("'num' is {0}, but there are {1} outputs", count, n.outputCount("Out"));
    sections.assign(count, floorDiv(extent, count));
  }
  if (auto *open = llvm::find(sections, -1); open != sections.end())
    *open = extent - std::accumulate(sections.begin(), sections.end(), Extent(1));
  Values parts;
  Extent start = 0;
  for (const Extent &size : sections) {
    n.requireAtMost(0, size, "a size cannot be negative");
    parts.push_back(n.sliceAxis(x, axis, start, size));
    start += size;
  }
  n.requireEqual(start, extent, "the sum of the sections and the axis's extent");
  n.setOutput("Out", parts);
}

Value shapeAs(Node &n, Type element) {
  Value x = n.input("Input");
  return n.extents(shapeOf(x), {rankOf(x)}, element);
}

} // namespace

void addShapes(OperatorTable &table) {
  table.add("assign", [](Node &n) { return n.input(); });
  table.add("concat", concat);
  table.add("flatten_contiguous_range", flatten);
  table.add("reshape2", reshape);
  table.add("shape", [](Node &n) { return shapeAs(n, n.builder.getI32Type()); });
  table.add("shape64", [](Node &n) { return shapeAs(n, n.builder.getI64Type()); });
  table.add("slice", slice);
  table["split"] = split;
  table.add("squeeze2", squeeze);
  table.add("stack", stack, "Y");
  table.add("transpose2", transpose);
  table.add("unsqueeze2", unsqueeze);

  table.spell("assign", {"assign"});
  table.spell("concat", {"concat", "X axis"});
  table.spell("flatten", {"flatten_contiguous_range", "X", "Out XShape"});
  table.spell("reshape", {"reshape2", "X shape", "Out XShape"});
  table.spell("shape", {"shape", "Input"});
  table.spell("shape64", {"shape64", "Input"});
  table.spell("slice", {"slice", "Input starts ends"});
  table.spell("split", {"split", "X sections axis"});
  table.spell("split_with_num", {"split", "X axis"});
  table.spell("squeeze", {"squeeze2", "X axes", "Out XShape"});
  table.spell("stack", {"stack", "X", "Y"});
  table.spell("transpose", {"transpose2", "X", "Out", "perm axis"});
  table.spell("unsqueeze", {"unsqueeze2", "X axes", "Out XShape"});
}

} // namespace ingot::paddle
