// Operators that move, pick or make elements.
#include "compiler/import/Interpolation.h"
#include "compiler/import/Layers.h"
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
  if (codes.empty())
    throw ModelError("attribute 'shape' is missing, and 'target_shape' is not supported");
  if (!reverses)
    return n.reshape(n.input(0), decodeShape(codes, input));
  Shape shape =
      decodeShape(llvm::to_vector(llvm::reverse(codes)), Shape(input.rbegin(), input.rend()));
  return n.reshape(n.input(0), Shape(shape.rbegin(), shape.rend()));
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
  if (axes.empty())
    for (auto [axis, extent] : llvm::enumerate(shapeOf(x))) {
      if (extent == 1)
        axes.push_back(static_cast<int64_t>(axis));
      else
        n.requireAtMost(2, extent, "without 'axis', only a fixed extent may be 1");
    }
  return atLeastVector(n, n.dropAxes(x, axes));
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

Value split(Node &n) {
  Value x = n.input(0);
  int64_t axis = n.axis("axis", 1, rankOf(x));
  int64_t count = n.positive("num_outputs");
  Extent size = n.flag("squeeze_axis") ? 1 : floorDiv(shapeOf(x)[axis], count);
  n.requireEqual(size * count, shapeOf(x)[axis], "the equal parts together and the axis");
  auto part = [&](int64_t number) {
    Value y = n.sliceAxis(x, axis, size * number, size);
    return n.flag("squeeze_axis") ? atLeastVector(n, n.dropAxes(y, axis)) : y;
  };
  for (int64_t number : llvm::seq<int64_t>(1, count))
    n.addOutput(part(number));
  return part(0);
}

Value concat(Node &n) {
  n.ignore({"num_args"});
  return n.concat(n.inputs(), n.axis("dim", 1, rankOf(n.input(0))));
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
  Value x = n.withRank(n.input(0), std::max<int64_t>(rankOf(n.input(0)), std::ssize(counts)));
  for (auto [number, count] : llvm::enumerate(counts)) {
    if (count < 1)
      throw ModelError("attribute 'reps' must be positive");
    int64_t axis = rankOf(x) - std::ssize(counts) + static_cast<int64_t>(number);
    Shape shape = shapeOf(x);
    x = n.reshape(n.repeatEach(n.insertAxis(x, axis), axis, count),
                  replaceAxis(shape, axis, shape[axis] * count));
  }
  return x;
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

Value depthToSpace(Node &n) {
  Shape s = shapeOf(n.inputOfRank(0, 4, 4));
  int64_t block = n.positive("block_size");
  Extent depth = floorDiv(s[1], block * block);
  Value y = n.reshape(n.input(0), {s[0], block, block, depth, s[2], s[3]});
  return n.reshape(n.transpose(y, {0, 3, 4, 1, 5, 2}), {s[0], depth, s[2] * block, s[3] * block});
}

Value spaceToDepth(Node &n) {
  Shape s = shapeOf(n.inputOfRank(0, 4, 4));
  int64_t block = n.positive("block_size");
  Extent height = floorDiv(s[2], block);
  Extent width = floorDiv(s[3], block);
  Value y = n.reshape(n.input(0), {s[0], s[1], height, block, width, block});
  return n.reshape(n.transpose(y, {0, 3, 5, 1, 2, 4}), {s[0], s[1] * block * block, height, width});
}

/// Indices are usually floats. One outside the axis is clipped, unless 'mode' wraps it.
Value indicesInto(Node &n, Value indices, const Extent &extent) {
  indices = n.cast(indices, n.builder.getI64Type());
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
  Axes sources = axisRange(0, rankOf(x));
  sources[axis] = -1;
  Value indices = indicesInto(n, n.reshape(n.input(1), shape), shapeOf(x)[axis]);
  Value y = n.gather(x, indices, sources, shape);
  return n.flag("keepdims") ? y : atLeastVector(n, n.dropAxes(y, axis));
}

Value oneHot(Node &n) {
  Value indices = n.insertAxis(n.cast(n.input(0), n.builder.getI64Type()), rankOf(n.input(0)));
  Type element = n.type("dtype", n.builder.getF32Type());
  return n.select(n.compare(CompareKind::Eq, indices, n.iota(n.positive("depth"))),
                  n.scalar(n.real("on_value", 1), element),
                  n.scalar(n.real("off_value", 0), element));
}

Value filled(Node &n, double value) {
  n.ignore({"ctx"});
  Integers sizes = n.integers("shape");
  if (sizes.empty() || *llvm::min_element(sizes) < 1)
    throw ModelError("attribute 'shape' leaves an extent open, which is not supported");
  return n.broadcast(n.scalar(value, n.type("dtype", n.builder.getF32Type())),
                     Shape(sizes.begin(), sizes.end()));
}

Value filledLike(Node &n, double value) {
  return n.broadcast(n.like(n.input(0), value), shapeOf(n.input(0)));
}

} // namespace

void addShapes(OperatorTable &table) {
  table.add("_copy identity BlockGrad stop_gradient", [](Node &n) { return n.input(0); });
  table.add("Reshape reshape", reshape);
  table.add("reshape_like", [](Node &n) { return n.reshape(n.input(0), shapeOf(n.input(1))); });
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
  table.add("SliceChannel split", split);
  table.add("Concat concat _rnn_param_concat", concat);
  table.add("stack", stack);
  table.add("Pad pad", pad);
  table.add("tile", tile);
  table.add("repeat", repeatElements);
  table.add("reverse flip", reverse);
  table.add("broadcast_to", broadcastTo);
  table.add("broadcast_axis broadcast_axes", broadcastAxes);
  table.add("broadcast_like", [](Node &n) { return n.broadcast(n.input(0), shapeOf(n.input(1))); });
  table.add("depth_to_space", depthToSpace);
  table.add("space_to_depth", spaceToDepth);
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
}

} // namespace ingot::mxnet
