// Ops that read or write the places that indices or masks name.
#include "compiler/import/Ordered.h"
#include "compiler/import/Selection.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Shapes.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// A column counts as a vector.
Value withoutColumn(Node &n, Value indices) {
  return rankOf(indices) == 2 ? n.dropAxes(indices, 1) : indices;
}

Value takeOn(Node &n, int64_t axis, Value indices) {
  return n.take(n.input(), resolveAxis(axis, rankOf(n.input())), indices);
}

Value takeAlong(Node &n, Value x, int64_t axis) {
  return gatherAt(n, x,
                  placesAlong(n.inputOfRank("Index", rankOf(x)), resolveAxis(axis, rankOf(x))));
}

Value scatterAt(Node &n, ScatterKind kind, Value x, const Places &places, Value updates) {
  return n.scatter(kind, x, spreadOver(n, updates, places.shape), places.indices, places.sources);
}

/// The slices along `axis` that the vector `indices` names.
Places slicesAt(Node &n, Value x, int64_t axis, Value indices) {
  Places places = placesAlong(n.along(n.withRank(indices, 1), axis, rankOf(x)), axis);
  places.shape = replaceAxis(shapeOf(x), axis, places.shape[axis]);
  return places;
}

/// Without `overwrite`, a row that is named becomes the sum of its updates.
Value scatterRows(Node &n) {
  Value x = n.input();
  Places rows = slicesAt(n, x, resolveAxis(0, rankOf(x)), withoutColumn(n, n.input("Ids")));
  Value updates = n.sliceAxis(n.withRank(n.input("Updates"), rankOf(x)), 0, 0, rows.shape[0]);
  if (n.flag("overwrite", true))
    return scatterAt(n, ScatterKind::Replace, x, rows, updates);
  x = scatterAt(n, ScatterKind::Replace, x, rows, n.like(x, 0));
  return scatterAt(n, ScatterKind::Add, x, rows, updates);
}

Value addAtTuples(Node &n) {
  Places places = placesOfTuples(n, shapeOf(n.input()), n.input("Index"));
  return scatterAt(n, ScatterKind::Add, n.input(), places, n.input("Updates"));
}

Value addAtIndices(Node &n) {
  Value x = n.input();
  Places places = slicesAt(n, x, resolveAxis(n.integer("axis", 0), rankOf(x)), n.input("Index"));
  return scatterAt(n, ScatterKind::Add, x, places, n.input("AddValue"));
}

Value putAlong(Node &n) {
  Value x = n.input("Input");
  Places places =
      placesAlong(n.inputOfRank("Index", rankOf(x)), resolveAxis(n.integer("Axis"), rankOf(x)));
  Value values = n.withRank(n.input("Value"), rankOf(x));
  for (auto [axis, has, needs] : llvm::enumerate(shapeOf(values), places.shape))
    values = n.sliceAxis(values, static_cast<int64_t>(axis), 0, minOf(has, needs));
  StringRef how = n.choice("Reduce", {"assign", "add", "mul", "multiply", "mean", "amin", "amax"});
  ScatterKind kind = llvm::StringSwitch<ScatterKind>(how)
                         .Cases({"add", "mean"}, ScatterKind::Add)
                         .Cases({"mul", "multiply"}, ScatterKind::Mul)
                         .Case("amin", ScatterKind::Min)
                         .Case("amax", ScatterKind::Max)
                         .Default(ScatterKind::Replace);
  bool includesSelf = n.flag("Include_self", true);
  auto combine = [&](Value into, Value updates) {
    if (!includesSelf && kind != ScatterKind::Replace) {
      bool isExtreme = kind == ScatterKind::Min || kind == ScatterKind::Max;
      Value neutral = isExtreme ? updates : n.like(into, kind == ScatterKind::Mul ? 1 : 0);
      into = scatterAt(n, ScatterKind::Replace, into, places, neutral);
    }
    return scatterAt(n, kind, into, places, updates);
  };
  if (how != "mean")
    return combine(x, values);
  Value one = n.like(n.floatInput("Input"), 1);
  return n.div(combine(x, values), combine(spreadOver(n, one, shapeOf(x)), one));
}

/// NumPy's `x[indices...] = value`, where a mask stands for the coordinates at which it is set.
Value putAtIndices(Node &n) {
  Value x = n.input("x");
  Value value = n.input("value");
  Shape shape = shapeOf(x);
  bool accumulates = n.flag("accumulate");
  Values given = n.inputs("indices");
  Values indices;
  for (Value index : given) {
    bool isMask = elementOf(index).isInteger(1);
    if (std::ssize(indices) + (isMask ? rankOf(index) : 1) > rankOf(x))
      throw ModelError("there are indices for more than the input's {0} axes", rankOf(x));
    if (!isMask) {
      indices.push_back(index);
      continue;
    }
    for (auto [has, needs] : llvm::zip(shapeOf(index), llvm::drop_begin(shape, indices.size())))
      n.requireEqual(has, needs, "an extent of the mask and of the input");
    // One value for all places needs no list of them.
    if (given.size() == 1 && product(shapeOf(value)) == 1) {
      Shape placed = shapeOf(index);
      placed.resize(shape.size(), 1);
      value = n.onlyElement(value);
      return n.select(n.fitting(n.reshape(index, placed), shape),
                      accumulates ? n.add(x, value) : value, x);
    }
    Value coordinates = coordinatesOf(n, nonZeroOffsets(n, n.sizes, index), shapeOf(index));
    for (int64_t axis : llvm::seq(rankOf(index)))
      indices.push_back(rowAt(n, coordinates, axis));
  }

  Places places{{}, Axes(indices.size(), -1), commonShape(n, indices)};
  auto rank = std::ssize(places.shape);
  for (const Extent &extent : llvm::drop_begin(shape, indices.size())) {
    places.sources.push_back(std::ssize(places.shape));
    places.shape.push_back(extent);
  }
  for (Value index : indices) {
    Shape placed = shapeOf(n.withRank(index, rank));
    placed.resize(places.shape.size(), 1);
    places.indices.push_back(n.reshape(index, placed));
  }
  return scatterAt(n, accumulates ? ScatterKind::Add : ScatterKind::Replace, x, places, value);
}

Value selectByMask(Node &n) {
  Shape shape = commonShape(n, {n.input(), n.input("Mask")});
  return n.take(n.mergeAxes(spreadOver(n, n.input(), shape), 0), 0,
                nonZeroOffsets(n, n.sizes, spreadOver(n, n.input("Mask"), shape)));
}

Value repeatInterleave(Node &n) {
  n.ignore({"output_size"});
  Value x = n.input();
  int64_t axis = resolveAxis(n.integer("dim", 0), rankOf(x));
  Extent count = n.integer("Repeats", 0);
  if (!n.hasInput("RepeatsTensor")) {
    n.requireAtMost(0, count, "a number of repeats cannot be negative");
    return n.repeatEach(x, axis, count);
  }
  Value repeats = spreadOver(n, n.input("RepeatsTensor"), shapeOf(x)[axis]);
  requireWithin(n, n.sizes, repeats, maxDimension, "repeats");
  repeats = n.cast(repeats, n.builder.getI64Type());
  count = Given(n.reduce(ReduceKind::Sum, repeats, 0)).extent(n, n.sizes);
  // The source of a place is the number of runs that end at or before it.
  Value ends = scatterAt(n, ScatterKind::Add, spreadOver(n, n.size(0), count + 1),
                         placesAlong(n.cumulate(BinaryKind::Add, repeats, 0), 0), n.size(1));
  return n.take(x, axis, n.sliceAxis(n.cumulate(BinaryKind::Add, ends, 0), 0, 0, count));
}

/// Follows each beam of `[steps, batch, beams]` back from the last step.
Value gatherTree(Node &n) {
  Value ids = n.inputOfRank("Ids", 3);
  Shape shape = shapeOf(ids);
  Value parents = spreadOver(n, n.cast(n.input("Parents"), n.builder.getI64Type()), shape);
  Value beams = spreadOver(n, n.iota(shape[2]), ArrayRef(shape).drop_front());
  Tensors results = repeat(n, n.sizes, shape[0], beams, [&](const Extent &round, ValueRange at) {
    Extent step = shape[0] - 1 - round;
    return Tensors{gatherAt(n, rowAt(n, parents, step), placesAlong(at[0], 1)),
                   gatherAt(n, rowAt(n, ids, step), placesAlong(at[0], 1))};
  });
  return flip(n, results[1], 0);
}

/// It becomes the last axis.
Value diagonalOf(Node &n, Value x, ArrayRef<int64_t> axes) {
  Axes plane = resolveAxes(axes, rankOf(x));
  int64_t offset = n.integer("offset", 0);
  Shape starts{std::max<int64_t>(-offset, 0), std::max<int64_t>(offset, 0)};
  Shape shape = shapeOf(x);
  Extent length = maxOf(minOf(shape[plane[0]] - starts[0], shape[plane[1]] - starts[1]), 0);
  Places places;
  for (int64_t axis : llvm::seq(rankOf(x))) {
    if (!llvm::is_contained(plane, axis)) {
      places.sources.push_back(std::ssize(places.shape));
      places.shape.push_back(shape[axis]);
      continue;
    }
    Value line = n.add(n.iota(length), n.size(starts[axis == plane[0] ? 0 : 1]));
    places.sources.push_back(-1);
    places.indices.push_back(n.withRank(line, rankOf(x) - 1));
  }
  places.shape.push_back(length);
  return gatherAt(n, x, places);
}

/// The diagonal of a matrix, or the matrix that has a vector for its diagonal.
Value diag(Node &n) {
  Value x = n.withRank(n.input(), 1);
  Value fill = n.number("padding_value", elementOf(x), 0);
  if (rankOf(x) > 1)
    return diagonalOf(n, n.inputOfRank("X", 2), {0, 1});
  int64_t offset = n.integer("offset", 0);
  Shape shape(2, shapeOf(x)[0] + std::abs(offset));
  Value line = n.pad(x, Extent(0), Extent(std::abs(offset)));
  Value distance = n.sub(n.positions(shape, 1), n.positions(shape, 0));
  return n.select(n.compare(CompareKind::Eq, distance, n.size(offset)),
                  n.along(line, offset < 0 ? 1 : 0, 2), fill);
}

} // namespace

void addGathers(OperatorTable &table) {
  table.add("diag_v2", diag);
  table.add("diagonal", [](Node &n) {
    return diagonalOf(n, n.input("Input"), {n.integer("axis1", 0), n.integer("axis2", 1)});
  });
  table.add("gather", [](Node &n) {
    n.ignore({"overwrite"});
    return takeOn(n, n.integer("axis", 0, {"Axis"}), withoutColumn(n, n.input("Index")));
  });
  table.add("gather_nd", [](Node &n) {
    Places places = placesOfTuples(n, shapeOf(n.input()), n.input("Index"));
    return n.withDeclaredRank(gatherAt(n, n.input(), places));
  });
  table.add("gather_tree", gatherTree);
  table.add("index_add", addAtIndices);
  table.add("index_put", putAtIndices, "out");
  table.add("index_sample", [](Node &n) { return takeAlong(n, n.inputOfRank("X", 2), 1); });
  table.add("index_select", [](Node &n) {
    return takeOn(n, n.integer("dim", 0), withoutColumn(n, n.withRank(n.input("Index"), 1)));
  });
  table.add("masked_fill", [](Node &n) {
    return n.select(n.input("Mask"), n.cast(n.input("Value"), elementOf(n.input())), n.input());
  });
  table.add("masked_select", selectByMask, "Y");
  table.add("put_along_axis", putAlong, "Result");
  table.add("repeat_interleave", repeatInterleave);
  table.add("scatter", scatterRows);
  table.add("scatter_nd_add", addAtTuples);
  table.add(
      "take_along_axis", [](Node &n) { return takeAlong(n, n.input("Input"), n.integer("Axis")); },
      "Result");

  table.spell("diag", {"diag_v2"});
  table.spell("diagonal", {"diagonal", "Input"});
  table.spell("gather", {"gather", "X Index axis"});
  table.spell("gather_nd", {"gather_nd", "X Index"});
  table.spell("gather_tree", {"gather_tree", "Ids Parents"});
  table.spell("index_add", {"index_add", "X Index AddValue"});
  table.spell("index_put", {"index_put", "x indices value", "out"});
  table.spell("index_sample", {"index_sample", "X Index"});
  table.spell("index_select", {"index_select", "X Index", "Out", "axis dim"});
  table.spell("masked_fill", {"masked_fill", "X Mask Value"});
  table.spell("masked_select", {"masked_select", "X Mask", "Y"});
  table.spell("put_along_axis", {"put_along_axis", "Input Index Value", "Result",
                                 "axis Axis reduce Reduce include_self Include_self"});
  table.spell("repeat_interleave", {"repeat_interleave", "X", "Out", "axis dim repeats Repeats"});
  table.spell("repeat_interleave_with_tensor_index",
              {"repeat_interleave", "X RepeatsTensor", "Out", "axis dim"});
  table.spell("scatter", {"scatter", "X Ids Updates"});
  table.spell("scatter_nd_add", {"scatter_nd_add", "X Index Updates"});
  table.spell("take_along_axis", {"take_along_axis", "Input Index", "Result", "axis Axis"});
}

} // namespace ingot::paddle
