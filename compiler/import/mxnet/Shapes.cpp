// Operators that move elements.
#include "compiler/import/Indexing.h"
#include "compiler/import/Layers.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/Ordered.h"
#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

/// Follows Reshape's codes: 0 copies an extent, -1 is what is left, -2 copies all the rest, -3
/// merges two and -4 splits one into the next two codes.
Shape decodeShape(ArrayRef<int64_t> codes, ArrayRef<Extent> input) {
  Extent elements = product(input);
  Shape shape;
  std::optional<size_t> inferred;
  auto next = [&] {
    if (input.empty())
      throw ModelError("attribute 'shape' uses more axes than the input has");
    return input.consume_front();
  };
  while (!codes.empty()) {
    int64_t code = codes.consume_front();
    if (code > 0 || (code == -1 && !inferred)) {
      if (code == -1)
        inferred = shape.size();
      shape.push_back(std::abs(code));
      input = input.drop_front(input.empty() ? 0 : 1);
    } else if (code == 0) {
      shape.push_back(next());
    } else if (code == -2) {
      llvm::append_range(shape, std::exchange(input, {}));
    } else if (code == -3) {
      shape.push_back(next());
      shape.back() *= next();
    } else if (code == -4 && codes.size() >= 2 && std::max(codes[0], codes[1]) > 0) {
      Extent rest = floorDiv(next(), std::max(codes[0], codes[1]));
      for (int64_t part : {codes.consume_front(), codes.consume_front()})
        shape.push_back(part > 0 ? Extent(part) : rest);
    } else {
      throw ModelError("attribute 'shape' cannot have {0} where it does", code);
    }
  }
  if (inferred)
    shape[*inferred] = floorDiv(elements, product(shape));
  return shape;
}

Value reshape(Node &n) {
  Integers codes = n.integers("shape");
  Shape input = shapeOf(n.input(0));
  bool reverses = n.flag("reverse");
  // Old files hold these two even where 'shape' overrides them.
  n.ignore({"target_shape", "keep_highest"});
  if (codes.empty()) {
    codes = n.integers("target_shape");
    if (codes.empty())
      throw ModelError("attribute 'shape' is missing");
    llvm::replace(codes, 0, -1);
    if (n.flag("keep_highest"))
      codes[0] = 0;
    reverses = false;
  }
  if (!reverses)
    return n.reshape(n.input(0), decodeShape(codes, input));
  Shape shape =
      decodeShape(llvm::to_vector(llvm::reverse(codes)), Shape(input.rbegin(), input.rend()));
  return n.reshape(n.input(0), Shape(shape.rbegin(), shape.rend()));
}

/// The axes from `SIDE_begin` up to `SIDE_end`.
std::pair<int64_t, int64_t> axesOfSide(Node &n, const std::string &side, int64_t rank) {
  auto bound = [&](const std::string &name, int64_t fallback) {
    int64_t given = n.integer(name, fallback);
    return given == rank ? rank : resolveAxis(given, rank);
  };
  std::pair range{bound(side + "_begin", 0), bound(side + "_end", rank)};
  if (range.first > range.second)
    throw ModelError("attribute '{0}_begin' lies after '{0}_end'", side);
  return range;
}

Value reshapeLike(Node &n) {
  Shape shape = shapeOf(n.input(0));
  Shape other = shapeOf(n.input(1));
  auto [first, end] = axesOfSide(n, "lhs", std::ssize(shape));
  auto [otherFirst, otherEnd] = axesOfSide(n, "rhs", std::ssize(other));
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + end), other.begin() + otherFirst,
               other.begin() + otherEnd);
  return n.reshape(n.input(0), shape);
}

Value transpose(Node &n) {
  Value x = n.input(0);
  Axes perm = resolveAxes(n.integers("axes"), rankOf(x));
  if (perm.empty())
    llvm::append_range(perm, llvm::reverse(axisRange(0, rankOf(x))));
  return n.transpose(x, perm);
}

Value swapAxes(Node &n) {
  int64_t rank = rankOf(n.input(0));
  Axes perm = axisRange(0, rank);
  std::swap(perm[n.axis("dim1", 0, rank)], perm[n.axis("dim2", 0, rank)]);
  return n.transpose(n.input(0), perm);
}

Value squeeze(Node &n) {
  Value x = n.input(0);
  Axes axes = resolveAxes(n.integers("axis"), rankOf(x));
  return atLeastVector(n, axes.empty() ? dropUnitAxes(n, x) : n.dropAxes(x, axes));
}

/// Python's `x[begin:end:step]` on one axis.
Value sliceRange(Node &n, Value x, int64_t axis, std::optional<int64_t> begin,
                 std::optional<int64_t> end, int64_t step) {
  if (step == 0)
    throw ModelError("attribute 'step' holds 0");
  Shape sizes = shapeOf(x);
  Extent extent = sizes[axis];
  Extent lowest = step > 0 ? 0 : -1;
  Extent highest = extent + lowest;
  auto place = [&](std::optional<int64_t> bound, const Extent &fallback) {
    if (!bound)
      return fallback;
    return *bound < 0 ? maxOf(extent + *bound, lowest) : minOf(*bound, highest);
  };
  Extent first = place(begin, step > 0 ? lowest : highest);
  Extent last = place(end, step > 0 ? highest : lowest);
  sizes[axis] = ceilDiv(maxOf(step > 0 ? last - first : first - last, 0), std::abs(step));
  Integers steps(sizes.size(), 1);
  steps[axis] = step;
  return n.slice(x, replaceAxis(Shape(sizes.size(), 0), axis, first), steps, sizes);
}

Value slice(Node &n) {
  Bounds begin = n.bounds("begin");
  Bounds end = n.bounds("end");
  Bounds step = n.bounds("step");
  if (end.size() != begin.size())
    throw ModelError("attributes 'begin' and 'end' differ in length");
  step.resize(begin.size());
  Value x = n.inputOfRank(0, std::ssize(begin));
  for (int64_t axis : llvm::seq(std::ssize(begin)))
    x = sliceRange(n, x, axis, begin[axis], end[axis], step[axis].value_or(1));
  return x;
}

Value sliceAxis(Node &n) {
  std::optional<int64_t> end = n.has("end") ? std::optional(n.integer("end")) : std::nullopt;
  return sliceRange(n, n.input(0), n.axis("axis", {}, rankOf(n.input(0))), n.integer("begin"), end,
                    1);
}

Value cut(Node &n, Value x, int64_t axis, const Extent &start, const Extent &size) {
  n.requireAtMost(start + size, shapeOf(x)[axis], "the part must lie inside the input");
  return n.sliceAxis(x, axis, start, size);
}

Value sliceLike(Node &n) {
  Value x = n.input(0);
  Axes axes = resolveAxes(n.integers("axes"), rankOf(x));
  for (int64_t axis : axes.empty() ? axisRange(0, rankOf(x)) : axes)
    x = cut(n, x, axis, 0, shapeOf(n.inputOfRank(1, axis + 1))[axis]);
  return x;
}

Value crop(Node &n) {
  n.ignore({"num_args"});
  Value x = n.inputOfRank(0, 4, 4);
  Integers offset = n.integers("offset");
  Integers sizes = n.integers("h_w");
  offset.resize(2);
  sizes.resize(2);
  if (*llvm::min_element(offset) < 0 || (n.inputs().size() == 1 && *llvm::min_element(sizes) < 1))
    throw ModelError("'offset' cannot be negative, and 'h_w' must be positive");
  for (int64_t axis : {2, 3}) {
    Extent size = n.inputs().size() > 1 ? shapeOf(n.inputOfRank(1, 4, 4))[axis] : sizes[axis - 2];
    Extent start = n.flag("center_crop") ? floorDiv(shapeOf(x)[axis] - size, 2) : offset[axis - 2];
    x = cut(n, x, axis, start, size);
  }
  return x;
}

/// An output for each part of `axis` that lies between two of `bounds`.
Value splitAt(Node &n, int64_t axis, ArrayRef<Extent> bounds) {
  auto part = [&](size_t number) {
    n.requireAtMost(bounds[number], bounds[number + 1], "the parts must be in order");
    Value y = cut(n, n.input(0), axis, bounds[number], bounds[number + 1] - bounds[number]);
    return n.flag("squeeze_axis") ? atLeastVector(n, n.dropAxes(y, axis)) : y;
  };
  for (size_t number : llvm::seq<size_t>(1, bounds.size() - 1))
    n.addOutput(part(number));
  return part(0);
}

Value splitEvenly(Node &n, StringRef countName) {
  int64_t axis = n.axis("axis", 1, rankOf(n.input(0)));
  Extent extent = shapeOf(n.input(0))[axis];
  int64_t count = n.positive(countName);
  checkOperandCount(count);
  Extent size = n.flag("squeeze_axis") ? 1 : floorDiv(extent, count);
  n.requireEqual(size * count, extent, "the equal parts together and the axis");
  return splitAt(n, axis,
                 llvm::map_to_vector(llvm::seq(count + 1), [&](int64_t i) { return size * i; }));
}

Value splitByIndices(Node &n) {
  Integers starts = n.integers("indices");
  if (n.integer("sections", 0) > 0)
    return splitEvenly(n, "sections");
  if (starts.empty() || starts[0] < 0)
    throw ModelError("attribute 'indices' needs the start of each part");
  int64_t axis = n.axis("axis", 1, rankOf(n.input(0)));
  Shape bounds(starts.begin(), starts.end());
  bounds.push_back(shapeOf(n.input(0))[axis]);
  return splitAt(n, axis, bounds);
}

Value concat(Node &n) {
  n.ignore({"num_args"});
  int64_t rank = rankOf(n.input(0));
  int64_t joined = n.axis("dim", 1, rank);
  for (size_t number : llvm::seq(n.inputs().size()))
    for (int64_t axis : llvm::seq(rank))
      if (axis != joined)
        n.scope.open.match(shapeOf(n.input(0))[axis],
                           shapeOf(n.inputOfRank(number, rank, rank))[axis]);
  return n.concat(n.inputs(), joined);
}

Value stack(Node &n) {
  n.ignore({"num_args"});
  int64_t rank = rankOf(n.input(0));
  int64_t axis = n.axis("axis", 0, rank + 1);
  Values parts;
  for (size_t number : llvm::seq(n.inputs().size()))
    parts.push_back(n.insertAxis(n.inputOfRank(number, rank, rank), axis));
  return n.concat(parts, axis);
}

Value pad(Node &n) {
  Value x = n.input(0);
  Integers widths = n.integers("pad_width");
  if (std::ssize(widths) != 2 * rankOf(x) || llvm::any_of(widths, [](int64_t w) { return w < 0; }))
    throw ModelError("attribute 'pad_width' needs {0} values, none negative", 2 * rankOf(x));
  StringRef mode = n.choice("mode", {"constant", "edge", "reflect"});
  Value fill = n.like(x, n.real("constant_value", 0));
  Shape low;
  Shape high;
  for (int64_t axis : llvm::seq(rankOf(x))) {
    low.push_back(widths[2 * axis]);
    high.push_back(widths[(2 * axis) + 1]);
    if (mode != "constant" && low.back() + high.back() != 0)
      x = padFromInput(n, x, axis, low.back(), high.back(), mode);
  }
  return mode == "constant" ? n.pad(x, low, high, fill) : x;
}

Value tile(Node &n) {
  Integers counts = n.integers("reps");
  Value x = n.withRank(n.input(0), std::ssize(counts));
  if (llvm::any_of(counts, [](int64_t count) { return count < 1; }))
    throw ModelError("attribute 'reps' must be positive");
  Shape all(rankOf(x) - counts.size(), 1);
  all.append(counts.begin(), counts.end());
  return ingot::tile(n, x, all);
}

Value repeatElements(Node &n) {
  Value x = n.has("axis") ? n.input(0) : n.mergeAxes(n.input(0), 0);
  return n.repeatEach(x, n.axis("axis", 0, rankOf(x)), n.positive("repeats"));
}

Value reverse(Node &n) {
  Value x = n.input(0);
  for (int64_t axis : resolveAxes(n.integers("axis"), rankOf(x)))
    x = flip(n, x, axis);
  return x;
}

Value broadcastTo(Node &n) {
  Integers sizes = n.integers("shape");
  Shape shape = shapeOf(n.inputOfRank(0, std::ssize(sizes), std::ssize(sizes)));
  for (auto [extent, size] : llvm::zip(shape, sizes))
    if (size > 0)
      extent = size;
  return n.broadcast(n.input(0), shape);
}

Value broadcastAxes(Node &n) {
  Shape shape = shapeOf(n.input(0));
  Axes axes = resolveAxes(n.integers("axis"), std::ssize(shape));
  Integers sizes = n.integers("size");
  if (axes.size() != sizes.size() || llvm::any_of(sizes, [](int64_t size) { return size < 1; }))
    throw ModelError("attribute 'size' needs a positive value for each 'axis'");
  for (auto [axis, size] : llvm::zip(axes, sizes))
    shape[axis] = size;
  return n.broadcast(n.input(0), shape);
}

Value broadcastLike(Node &n) {
  Shape other = shapeOf(n.input(1));
  Shape shape = shapeOf(n.input(0));
  Axes axes = resolveAxes(n.integers("lhs_axes"), std::ssize(shape));
  Integers sources = n.integers("rhs_axes");
  if (axes.size() != sources.size())
    throw ModelError("attributes 'lhs_axes' and 'rhs_axes' differ in length");
  for (auto [axis, source] : llvm::zip(axes, sources))
    shape[axis] = other[resolveAxis(source, std::ssize(other))];
  return n.broadcast(n.input(0), axes.empty() ? other : shape);
}

} // namespace

void addShapes(OperatorTable &table) {
  table.add("_copy identity BlockGrad stop_gradient", [](Node &n) { return n.input(0); });
  table.add("Reshape reshape", reshape);
  table.add("reshape_like", reshapeLike);
  table.add("Flatten flatten", [](Node &n) { return n.mergeAxes(n.inputOfRank(0, 1), 1); });
  table.add("expand_dims", [](Node &n) {
    return n.insertAxis(n.input(0), n.axis("axis", {}, rankOf(n.input(0)) + 1));
  });
  table.add("squeeze", squeeze);
  table.add("transpose", transpose);
  table.add("SwapAxis swapaxes", swapAxes);
  table.add("slice crop", slice);
  table.add("slice_axis", sliceAxis);
  table.add("slice_like", sliceLike);
  table.add("Crop", crop);
  table.add("SliceChannel split", [](Node &n) { return splitEvenly(n, "num_outputs"); });
  table.add("_split_v2", splitByIndices);
  table.add("Concat concat _rnn_param_concat", concat);
  table.add("stack", stack);
  table.add("Pad pad", pad);
  table.add("tile", tile);
  table.add("repeat", repeatElements);
  table.add("reverse flip", reverse);
  table.add("broadcast_to", broadcastTo);
  table.add("broadcast_axis broadcast_axes", broadcastAxes);
  table.add("broadcast_like", broadcastLike);
  table.add("depth_to_space", [](Node &n) {
    return depthToSpace(n, n.inputOfRank(0, 4, 4), n.positive("block_size"),
                        BlockOrder::ChannelLast);
  });
  table.add("space_to_depth", [](Node &n) {
    return spaceToDepth(n, n.inputOfRank(0, 4, 4), n.positive("block_size"),
                        BlockOrder::ChannelLast);
  });
}

} // namespace ingot::mxnet
