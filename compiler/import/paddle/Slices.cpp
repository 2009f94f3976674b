// Ops that read, write or pad ranges of a tensor.
#include "compiler/import/Layers.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Shapes.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// Before PIR, a backward range that ends at -1 takes in the first element. With `stopsShort`, one
/// that ends before the axis does not; Paddle 3 writes the least `int32` for no end, though.
Given oldEnd(Node &n, const Given &end, const Given &step, const Extent &extent, bool stopsShort) {
  constexpr int64_t noEnd = -maxDimension - 1;
  if ((step.known && provablyAtMost(0, *step.known)) ||
      (end.known && provablyAtMost(0, *end.known)))
    return end;
  if (step.known && step.known->isConstant() && end.known && end.known->isConstant()) {
    if (end.is(-1) || provablyAtMost(*end.known, noEnd))
      return noEnd;
    return stopsShort ? maxOf(*end.known + extent, 0) : end;
  }
  Value given = end.scalar(n);
  Value backward = n.select(n.compare(CompareKind::Le, given, n.size(noEnd)), given,
                            stopsShort ? n.clamp(given, n.size(-extent), {}) : given);
  backward = n.select(n.compare(CompareKind::Eq, given, n.size(-1)), n.size(noEnd), backward);
  return n.select(n.compare(CompareKind::Lt, step.scalar(n), n.size(0)), backward, given);
}

/// What the op's bounds select on each axis of `shape`.
SmallVector<Span, 4> spansOf(Node &n, ArrayRef<Extent> shape, GivenList steps,
                             ArrayRef<int64_t> dropped, bool stopsShort) {
  Axes axes = resolveAxes(n.integers("axes"), std::ssize(shape));
  GivenList starts = n.givenList("starts", {"StartsTensor", "StartsTensorList"});
  GivenList ends = n.givenList("ends", {"EndsTensor", "EndsTensorList"});
  if (steps.empty())
    steps.assign(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    throw ModelError("'axes', 'starts', 'ends' and the steps must be equally long");
  SmallVector<Span, 4> spans = wholeSpans(shape);
  for (auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps)) {
    // The start of a dropped axis is an index. Its end says nothing more, and is 0 for index -1.
    if (llvm::is_contained(dropped, axis) && !start.known) {
      spans[axis] = {.count = 1, .places = n.withRank(start.scalar(n), 1)};
    } else if (llvm::is_contained(dropped, axis)) {
      n.requireAtMost(*start.known, shape[axis] - 1, "the index is out of range");
      n.requireAtMost(-shape[axis], *start.known, "the index is out of range");
      spans[axis] = {1, fromStart(*start.known, shape[axis])};
    } else if (n.isPir()) {
      spans[axis] = resolveSpan(n, n.sizes, shape, axis, start, end, step, EarlyStart::IsEmpty);
    } else {
      spans[axis] =
          resolveSpan(n, n.sizes, shape, axis, start, oldEnd(n, end, step, shape[axis], stopsShort),
                      step, EarlyStart::AtFirstElement);
    }
  }
  return spans;
}

Value sliceBy(Node &n, const GivenList &steps) {
  n.ignore({"infer_flags"});
  Value x = n.input("Input");
  Axes dropped = resolveAxes(n.integers("decrease_axis", {}, Shape()), rankOf(x));
  x = readSpans(n, x, spansOf(n, shapeOf(x), steps, dropped, /*stopsShort=*/true));
  return n.withDeclaredRank(n.dropAxes(x, dropped));
}

/// The attribute that holds them is named after their type in older files.
Value valuesToSet(Node &n, Type element) {
  SmallVector<Attribute> values;
  for (StringRef name : {"values", "bool_values", "int32_values", "int64_values", "fp16_values",
                         "fp32_values", "fp64_values"})
    for (const Item &item : n.items(name)) {
      const auto *whole = std::get_if<int64_t>(&item);
      const auto *real = std::get_if<double>(&item);
      if (!whole && !real)
        throw ModelError("attribute '{0}' must hold real numbers", name);
      if (real && !element.isFloat() && !(std::abs(*real) < 0x1p63))
        throw ModelError("attribute '{0}' holds {1:E}, which is no {2}", name, *real,
                         elementName(element));
      if (element.isFloat())
        values.push_back(FloatAttr::get(element, real ? *real : static_cast<double>(*whole)));
      else
        values.push_back(IntegerAttr::get(
            element, APInt(64, whole ? *whole : static_cast<int64_t>(*real), /*isSigned=*/true)
                         .trunc(element.getIntOrFloatBitWidth())));
    }
  Value all = n.constant(DenseElementsAttr::get(tensorType({std::ssize(values)}, element), values));
  return n.reshape(all, n.sizeList("shape"));
}

Value setValue(Node &n) {
  Value x = n.input("Input");
  Value values = n.optionalInput("ValueTensor");
  if (!values)
    values = valuesToSet(n, elementOf(x));
  n.ignore({"dtype", "shape", "values", "bool_values", "int32_values", "int64_values",
            "fp16_values", "fp32_values", "fp64_values"});
  Axes dropped = resolveAxes(n.integers("decrease_axes", {}, Shape()), rankOf(x));
  Axes added = n.integers("none_axes", {}, Shape());
  SmallVector<Span, 4> spans = spansOf(n, shapeOf(x), n.givenList("steps", {"StepsTensorList"}),
                                       dropped, /*stopsShort=*/false);
  Shape counts;
  // The shape of what the same subscript would read.
  Shape seen;
  for (int64_t axis : llvm::seq(rankOf(x))) {
    counts.push_back(spans[axis].count);
    seen.append(llvm::count(added, axis), 1);
    if (!llvm::is_contained(dropped, axis))
      seen.push_back(counts.back());
  }
  seen.append(llvm::count_if(added, [&](int64_t axis) { return axis >= rankOf(x); }), 1);
  return writeSpans(n, x, spans, n.reshape(spreadOver(n, values, seen), counts));
}

Value cropTo(Node &n, GivenList sizes, GivenList offsets) {
  Value x = n.input();
  if (offsets.empty())
    offsets.assign(rankOf(x), 0);
  if (std::ssize(sizes) != rankOf(x) || std::ssize(offsets) != rankOf(x))
    throw ModelError("'shape' and 'offsets' need {0} values each", rankOf(x));
  for (int64_t axis : llvm::seq(rankOf(x))) {
    Extent start = offsets[axis].extent(n, n.sizes);
    Extent size = sizes[axis].is(-1) ? shapeOf(x)[axis] - start : sizes[axis].extent(n, n.sizes);
    n.requireAtMost(0, size, "a size cannot be negative");
    x = n.sliceAxis(x, axis, start, size);
  }
  return x;
}

Value crop(Node &n) {
  GivenList sizes = n.givenList("shape", {"ShapeTensor", "Shape"});
  if (n.hasInput("Y"))
    sizes = llvm::to_vector_of<Given, 4>(shapeOf(n.input("Y")));
  return cropTo(n, sizes, n.givenList("offsets", {"OffsetsTensor", "Offsets"}));
}

/// `amounts` has the low and the high one for each of `axes`.
Value padAxes(Node &n, Value x, ArrayRef<int64_t> axes, ArrayRef<Given> amounts, StringRef mode,
              Value fill) {
  if (amounts.size() != 2 * axes.size())
    throw ModelError("'paddings' has {0} values, but needs {1}", amounts.size(), 2 * axes.size());
  Shape shape = shapeOf(x);
  Shape low(shape.size(), 0);
  Shape high = low;
  for (auto [number, axis] : llvm::enumerate(axes)) {
    const Given &before = amounts[2 * number];
    const Given &after = amounts[(2 * number) + 1];
    low[axis] = before.extent(n, n.sizes, Signs::Any);
    // An extent padded by data gets one name, or a product of several has hundreds of terms.
    Given padded = before.known && after.known
                       ? Given(shape[axis] + *before.known + *after.known)
                       : n.add(n.size(shape[axis]), n.add(before.scalar(n), after.scalar(n)));
    high[axis] = padded.extent(n, n.sizes) - shape[axis] - low[axis];
    n.requireAtMost(-low[axis] - high[axis], shape[axis], "more is cropped than there is");
  }
  if (mode == "constant")
    return n.pad(x, low, high, fill);
  for (int64_t axis : axes) {
    n.requireAtMost(0, minOf(low[axis], high[axis]), "only the mode 'constant' can crop");
    if (low[axis] != 0 || high[axis] != 0)
      x = padFromInput(n, x, axis, low[axis], high[axis],
                       mode == "replicate" ? "edge" : (mode == "circular" ? "wrap" : mode));
  }
  return x;
}

Value padEveryAxis(Node &n) {
  Value x = n.input();
  return padAxes(n, x, axisRange(0, rankOf(x)), n.givenList("paddings"), "constant",
                 n.number("pad_value", elementOf(x), 0));
}

Value pad2d(Node &n) {
  Value x = n.inputOfRank("X", 4);
  int64_t first = n.choice("data_format", {"NCHW", "NHWC"}) == "NCHW" ? 2 : 1;
  return padAxes(n, x, {first, first + 1}, n.givenList("paddings", {"Paddings"}),
                 n.choice("mode", {"constant", "reflect", "edge"}),
                 n.number("pad_value", elementOf(x), 0));
}

/// Unlike the others, this lists the last axis first.
Value pad3d(Node &n) {
  Value x = n.inputOfRank("X", 5);
  int64_t first = n.choice("data_format", {"NCDHW", "NDHWC"}) == "NCDHW" ? 2 : 1;
  return padAxes(n, x, {first + 2, first + 1, first}, n.givenList("paddings", {"Paddings"}),
                 n.choice("mode", {"constant", "reflect", "replicate", "circular"}),
                 n.number("value", elementOf(x), 0));
}

Value padLike(Node &n) {
  Shape room = shapeOf(n.input());
  Value y = n.inputOfRank("Y", std::ssize(room));
  for (auto [amount, extent] : llvm::zip(room, shapeOf(y))) {
    n.requireAtMost(extent, amount, "'Y' must fit in 'X'");
    amount += -extent;
  }
  return n.pad(y, Shape(room.size(), 0), room, n.number("pad_value", elementOf(y), 0));
}

} // namespace

void addSlices(OperatorTable &table) {
  table.add("crop", crop);
  table.add("crop_tensor", crop);
  table.add("pad", padEveryAxis);
  table.add("pad2d", pad2d);
  table.add("pad3d", pad3d);
  table.add("pad_constant_like", padLike);
  table.add("set_value", setValue);
  table.add("slice", [](Node &n) { return sliceBy(n, {}); });
  table.add("strided_slice", [](Node &n) {
    return sliceBy(n, n.givenList("strides", {"StridesTensor", "StridesTensorList"}));
  });

  table.spell("crop", {"crop_tensor", "X shape offsets"});
  table.spell("pad", {"pad", "X pad_value"});
  table.spell("pad3d", {"pad3d", "X paddings", "Out", "pad_value value"});
  table.spell("set_value", {"set_value", "Input starts ends steps"});
  table.spell("set_value_with_tensor", {"set_value", "Input ValueTensor starts ends steps"});
  table.spell("slice", {"slice", "Input starts ends"});
  table.spell("strided_slice", {"strided_slice", "Input starts ends strides"});
}

} // namespace ingot::paddle
