// Resize, Upsample and CenterCropPad.
#include "compiler/import/Resampling.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// What the attribute's value stands for. The first choice is the default.
template <typename Enum>
Enum enumerated(Node &n, StringRef attribute, ArrayRef<std::pair<StringRef, Enum>> choices) {
  auto names = llvm::to_vector(llvm::make_first_range(choices));
  return choices[llvm::find(names, n.choice(attribute, names)) - names.begin()].second;
}

Interpolation modeOf(Node &n) {
  using enum Interpolation;
  auto mode = enumerated<Interpolation>(
      n, "mode", {{"nearest", Nearest}, {"linear", Linear}, {"cubic", Cubic}});
  if (mode != Nearest)
    n.floatInput(0);
  return mode;
}

/// The axes that the list `name` has `count` values for.
Axes axesFor(Node &n, StringRef name, const Extent &count) {
  int64_t rank = rankOf(n.input(0));
  Axes axes = resolveAxes(n.integers("axes", axisRange(0, rank)), rank);
  n.requireEqual(count, std::ssize(axes), "the length of '" + name + "' and the number of axes");
  return axes;
}

/// Looks into a concatenation, whose constant parts often keep the batch and channels as they are.
Value floatAt(Node &n, Value vector, int64_t place) {
  if (auto joined = vector.getDefiningOp<ConcatOp>()) {
    int64_t rest = place;
    for (Value part : joined.getInputs()) {
      std::optional<int64_t> length = shapeOf(part)[0].constant();
      if (!length)
        break;
      if (rest < *length)
        return floatAt(n, part, rest);
      rest -= *length;
    }
  }
  return n.onlyElement(n.sliceAxis(vector, 0, place, 1));
}

SmallVector<Scaling> byScales(Node &n, Value scales) {
  scales = n.mergeAxes(scales, 0);
  SmallVector<Scaling> result;
  for (int64_t axis : axesFor(n, "scales", shapeOf(scales)[0]))
    result.push_back(Scaling::byScale(n, n.sizes(), axis, shapeOf(n.input(0))[axis],
                                      floatAt(n, scales, std::ssize(result))));
  return result;
}

SmallVector<Scaling> bySizes(Node &n) {
  Shape sizes = n.knownExtents(3, "sizes");
  SmallVector<Scaling> result;
  for (auto [axis, size] : llvm::zip(axesFor(n, "sizes", std::ssize(sizes)), sizes))
    result.push_back(Scaling::bySize(axis, shapeOf(n.input(0))[axis], size));
  return result;
}

void addRegion(Node &n, MutableArrayRef<Scaling> scalings) {
  Value ends = n.cast(n.inputOfRank(1, 1, 1), n.builder.getF64Type());
  int64_t count = std::ssize(scalings);
  n.requireEqual(shapeOf(ends)[0], 2 * count, "the length of 'roi' and twice the number of axes");
  for (int64_t i : llvm::seq(count)) {
    scalings[i].from = floatAt(n, ends, i);
    scalings[i].to = floatAt(n, ends, count + i);
  }
}

Value upsample(Node &n) {
  Value scales = n.opset() < 9 ? n.listAsTensor("scales", /*ofFloats=*/true) : n.floatInput(1);
  return resample(n, n.sizes(), n.input(0), byScales(n, scales),
                  {.kernel = {modeOf(n)}, .rounding = Rounding::UpIfShrinking});
}

Resampling methodOf(Node &n) {
  using enum Alignment;
  using enum Rounding;
  return {{modeOf(n), n.real("cubic_coeff_a", -0.75F)},
          enumerated<Alignment>(n, "coordinate_transformation_mode",
                                {{"half_pixel", Edges},
                                 {"half_pixel_symmetric", EdgesCentred},
                                 {"pytorch_half_pixel", EdgesUnlessSingle},
                                 {"align_corners", Corners},
                                 {"asymmetric", Origin},
                                 {"tf_half_pixel_for_nn", EdgesShifted},
                                 {"tf_crop_and_resize", Alignment::Region}}),
          enumerated<Rounding>(n, "nearest_mode",
                               {{"round_prefer_floor", HalfDown},
                                {"round_prefer_ceil", HalfUp},
                                {"floor", Down},
                                {"ceil", Up}}),
          n.flag("exclude_outside"),
          n.flag("antialias"),
          n.real("extrapolation_value", 0)};
}

Value resize(Node &n) {
  Resampling method = methodOf(n);
  StringRef policy = n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  auto given = [&](size_t i) { return n.optionalInput(i) && product(shapeOf(n.input(i))) != 0; };
  if (given(2) == given(3))
    throw ModelError("exactly one of 'scales' and 'sizes' must be given");

  SmallVector<Scaling> scalings = given(2) ? byScales(n, n.floatInput(2)) : bySizes(n);
  if (given(3) && policy != "stretch")
    keepAspectRatio(n, n.sizes(), shapeOf(n.input(0)), scalings, policy == "not_smaller");
  // ONNX's reference puts the last corner at the fractional size, and runtimes at the rounded one.
  for (const Scaling &scaling : scalings)
    if (given(2) && scaling.scale && method.alignment == Alignment::Corners)
      scaling.requireWholeSize(n, n.sizes(), shapeOf(n.input(0))[scaling.axis],
                               "Resize with 'align_corners' by a run-time scale that gives a "
                               "fractional size is not supported; give 'sizes'");
  n.optionalInput(1);
  if (method.alignment == Alignment::Region)
    addRegion(n, scalings);
  return resample(n, n.sizes(), n.input(0), scalings, method);
}

Value centerCropPad(Node &n) {
  Shape shape = shapeOf(n.input(0));
  Shape sizes = n.knownExtents(1, "shape");
  Shape low(shape.size(), 0);
  Shape high = low;
  for (auto [axis, size] : llvm::zip(axesFor(n, "shape", std::ssize(sizes)), sizes)) {
    Extent growth = size - shape[axis];
    low[axis] = floorDiv(maxOf(growth, 0), 2) - floorDiv(maxOf(-growth, 0), 2);
    high[axis] = growth - low[axis];
  }
  return n.pad(n.input(0), low, high);
}

} // namespace

void addResize(OperatorTable &table) {
  table.add("CenterCropPad", 18, centerCropPad);
  table.add("Resize", 10, upsample);
  table.add("Resize", 11, resize);
  table.add("Upsample", 7, upsample);
}

} // namespace ingot::onnx
