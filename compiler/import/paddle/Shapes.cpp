// Ops that rearrange, repeat, cut or join whole axes.
#include "compiler/import/paddle/Shapes.h"

#include "compiler/import/Ordered.h"
#include "compiler/import/paddle/Families.h"

#include <numeric>

using namespace mlir;

namespace ingot::paddle {
namespace {

Value reshape(Node &n) {
  return reshapeAsAsked(n, n.sizes, n.input(), n.givenList("shape", {"ShapeTensor", "Shape"}),
                        /*zeroCopies=*/true);
}

Value flattenToMatrix(Node &n) { return asMatrix(n, n.input(), n.integer("axis", 1)); }

Value flatten(Node &n) {
  Value x = n.withRank(n.input(), 1);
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
  Value x = n.withRank(n.input(), 1);
  Shape shape = shapeOf(x);
  Axes axes = n.integers("axes", {}, Shape());
  if (axes.empty())
    return n.withDeclaredRank(dropUnitAxes(n, x));
  for (int64_t &axis : axes)
    axis = resolveAxis(axis, rankOf(x));
  llvm::erase_if(axes, [&](int64_t axis) { return provablyDifferent(shape[axis], 1); });
  return n.withDeclaredRank(n.dropAxes(x, axes));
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

Value expand(Node &n) {
  GivenList asked = n.givenList("shape", {"Shape", "expand_shapes_tensor"});
  if (std::ssize(asked) < rankOf(n.input()))
    throw ModelError("'shape' has {0} values, but the input has {1} axes", asked.size(),
                     rankOf(n.input()));
  Value x = n.withRank(n.input(), std::ssize(asked));
  Shape shape = shapeOf(x);
  for (auto [given, extent] : llvm::zip(asked, shape)) {
    if (given.is(-1))
      continue;
    if (!given.known) {
      Value size = given.scalar(n);
      given = n.select(n.compare(CompareKind::Eq, size, n.size(-1)), n.size(extent), size);
    }
    Extent size = given.extent(n, n.sizes);
    n.requireAtMost(0, size, "a size cannot be negative");
    // A fixed extent is worth keeping.
    if (extent.isConstant() && extent != 1)
      n.requireEqual(extent, size, "an extent that is not 1 and what it is expanded to");
    else
      extent = size;
  }
  return n.broadcast(x, shape);
}

Value expandAs(Node &n) {
  n.ignore({"target_shape"});
  return spreadOver(n, n.input(),
                    n.hasInput("Y") ? shapeOf(n.input("Y")) : n.sizeList("target_shape"));
}

Value tileBy(Node &n, Shape counts) {
  Value x = n.withRank(n.input(), std::ssize(counts));
  counts.insert(counts.begin(), rankOf(x) - counts.size(), 1);
  for (const Extent &count : counts)
    n.requireAtMost(0, count, "a number of repeats cannot be negative");
  return tile(n, x, counts);
}

Value tileToFill(Node &n) {
  Shape counts = shapeOf(n.inputOfRank("target_tensor", rankOf(n.input())));
  for (auto [count, extent] : llvm::zip(counts, shapeOf(n.input()))) {
    n.requireEqual(floorMod(count, extent), 0, "what whole repeats leave of the target and 0");
    count = floorDiv(count, extent);
  }
  return tileBy(n, counts);
}

void broadcastTogether(Node &n, Values tensors) {
  Shape shape = commonShape(n, tensors);
  for (Value &x : tensors)
    x = spreadOver(n, x, shape);
  n.setOutput("Out", tensors);
}

void meshgrid(Node &n) {
  Values lines = n.inputs("X");
  for (auto [axis, line] : llvm::enumerate(lines))
    line = n.along(n.withRank(line, 1), static_cast<int64_t>(axis), std::ssize(lines));
  broadcastTogether(n, lines);
}

Value reverse(Node &n) {
  Value x = n.input();
  for (int64_t axis : resolveAxes(n.integers("axis"), rankOf(x)))
    x = flip(n, x, axis);
  return x;
}

Value rollAxis(Node &n, Value x, int64_t axis, const Given &shift) {
  Extent extent = shapeOf(x)[axis];
  if (extent == 0)
    return x;
  if (!extent.isConstant() || !shift.known || !shift.known->isConstant()) {
    Value places = n.sub(n.iota(extent), shift.scalar(n));
    return n.take(x, axis, n.binary(BinaryKind::Mod, places, n.size(extent)));
  }
  Extent moved = floorMod(*shift.known, extent);
  if (moved == 0)
    return x;
  return n.concat(
      {n.sliceAxis(x, axis, extent - moved, moved), n.sliceAxis(x, axis, 0, extent - moved)}, axis);
}

/// Without an axis, the input counts as a vector.
Value roll(Node &n) {
  Axes axes = n.integers("axis", {}, Shape());
  Value x = axes.empty() ? n.mergeAxes(n.input(), 0) : n.input();
  axes.resize(std::max<size_t>(axes.size(), 1));
  GivenList shifts = n.givenList("shifts", {"ShiftsTensor"});
  if (shifts.size() != axes.size())
    throw ModelError("'shifts' has {0} values, but needs {1}", shifts.size(), axes.size());
  for (auto [axis, shift] : llvm::zip(axes, shifts))
    x = rollAxis(n, x, resolveAxis(axis, rankOf(x)), shift);
  return n.reshape(x, shapeOf(n.input()));
}

Value concat(Node &n) {
  Values parts = n.inputs("X");
  // Paddle passes over an empty tensor, whatever its shape.
  Values filled = llvm::filter_to_vector(parts, [](Value x) { return product(shapeOf(x)) != 0; });
  if (!filled.empty())
    parts = filled;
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

void unstack(Node &n, StringRef slot) {
  n.ignore({"num"});
  Value x = n.input();
  int64_t axis = resolveAxis(n.integer("axis", 0), rankOf(x));
  n.requireEqual(shapeOf(x)[axis], n.outputCount(slot), "the axis's extent and the outputs");
  Values parts;
  for (int64_t place : llvm::seq(n.outputCount(slot)))
    parts.push_back(n.withDeclaredRank(n.dropAxes(n.sliceAxis(x, axis, place, 1), axis), slot));
  n.setOutput(slot, parts);
}

void split(Node &n) {
  Value x = n.input();
  int64_t axis = resolveAxis(n.integer("axis", 0, {"AxisTensor"}), rankOf(x));
  Extent extent = shapeOf(x)[axis];
  Shape sections =
      n.runtimeSizeList("sections", {"SectionsTensorList"}, Signs::NeverNegative, Shape());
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

Value spreadOver(Node &n, Value x, ArrayRef<Extent> shape) {
  x = n.dropAxes(x, axisRange(0, rankOf(x) - std::ssize(shape)));
  return n.broadcast(n.withRank(x, std::ssize(shape)), shape);
}

Shape commonShape(Node &n, ValueRange tensors) {
  Conditions conditions;
  Shape common;
  for (Value x : tensors) {
    Shape shape = shapeOf(n.withRank(x, std::ssize(common)));
    common.insert(common.begin(), shape.size() - common.size(), 1);
    common = conditions.broadcast(common, shape);
  }
  n.require(conditions);
  return common;
}

void addShapes(OperatorTable &table) {
  // Paddle 1 has these without their second output, and means a tiling by `expand`.
  table.add("flatten", flattenToMatrix);
  table.add("reshape", reshape);
  table.add("squeeze", squeeze);
  table.add("transpose", transpose);
  table.add("unsqueeze", unsqueeze);
  table.add("expand", [](Node &n) {
    return tileBy(n, n.runtimeSizeList("expand_times", {"ExpandTimes", "expand_times_tensor"},
                                       Signs::NeverNegative));
  });
  table.add("expand_as", tileToFill);

  table["broadcast_tensors"] = [](Node &n) { broadcastTogether(n, n.inputs("X")); };
  table.add("concat", concat);
  table.add("expand_as_v2", expandAs);
  table.add("expand_v2", expand);
  table.add("flatten2", flattenToMatrix);
  table.add("flatten_contiguous_range", flatten);
  table.add("flip", reverse);
  table["meshgrid"] = meshgrid;
  table.add("reshape2", reshape);
  table.add("reverse", reverse);
  table.add("roll", roll);
  table.add("shape", [](Node &n) { return shapeAs(n, n.builder.getI32Type()); });
  table.add("shape64", [](Node &n) { return shapeAs(n, n.builder.getI64Type()); });
  table["split"] = split;
  table.add("squeeze2", squeeze);
  table.add("stack", stack, "Y");
  table.add("tile", [](Node &n) {
    return tileBy(n, n.runtimeSizeList("repeat_times", {"RepeatTimes", "repeat_times_tensor"},
                                       Signs::NeverNegative));
  });
  table.add("transpose2", transpose);
  table["unbind"] = [](Node &n) { unstack(n, "Out"); };
  table.add("unsqueeze2", unsqueeze);
  table["unstack"] = [](Node &n) { unstack(n, "Y"); };

  for (StringRef same : {"broadcast_tensors", "flip", "meshgrid", "unbind"})
    table.spell(same, {same});
  table.spell("concat", {"concat", "X axis"});
  table.spell("expand", {"expand_v2", "X shape"});
  table.spell("expand_as", {"expand_as_v2", "X Y"});
  table.spell("flatten", {"flatten_contiguous_range", "X", "Out XShape"});
  table.spell("reshape", {"reshape2", "X shape", "Out XShape"});
  table.spell("reverse", {"reverse", "X axis"});
  table.spell("roll", {"roll", "X shifts"});
  table.spell("shape", {"shape", "Input"});
  table.spell("shape64", {"shape64", "Input"});
  table.spell("split", {"split", "X sections axis"});
  table.spell("split_with_num", {"split", "X axis"});
  table.spell("squeeze", {"squeeze2", "X axes", "Out XShape"});
  table.spell("stack", {"stack", "X", "Y"});
  table.spell("tile", {"tile", "X repeat_times"});
  table.spell("transpose", {"transpose2", "X", "Out", "perm axis"});
  table.spell("unsqueeze", {"unsqueeze2", "X axes", "Out XShape"});
  table.spell("unstack", {"unstack", "X", "Y"});
}

} // namespace ingot::paddle
