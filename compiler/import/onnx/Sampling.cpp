// Operators that read an image at coordinates which other tensors hold.
#include "compiler/import/Attributes.h"
#include "compiler/import/PointSampling.h"
#include "compiler/import/onnx/Operands.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

Value sampleGrid(Node &n) {
  StringRef mode = n.opset() < 20 ? n.choice("mode", {"bilinear", "nearest", "bicubic"})
                                  : n.choice("mode", {"linear", "nearest", "cubic"});
  StringRef padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  GridSampling method{.alignsCorners = n.flag("align_corners")};
  if (mode == "nearest")
    method.mode = Interpolation::Nearest;
  else
    n.floatInput(0);
  if (mode.ends_with("cubic"))
    method.mode = Interpolation::Cubic;
  if (padding != "zeros")
    method.surround = padding == "border" ? Surround::Border : Surround::Reflection;
  return gridSample(n, n.inputOfRank(0, 3, 6), n.floatInput(1), method);
}

Value makeAffineGrid(Node &n) {
  Shape sizes = n.knownExtents(1, "size");
  if (sizes.size() != 4 && sizes.size() != 5)
    throw ModelError("input 'size' has {0} values, but needs 4 or 5", sizes.size());
  return affineGrid(n, n.floatInput(0), replaceAxis(sizes, 1, {}), n.flag("align_corners"));
}

Value alignRegions(Node &n) {
  n.floatInput(0);
  RegionPooling method{
      {countAttribute(n, "output_height", 1), countAttribute(n, "output_width", 1)},
      atLeast(0, "sampling_ratio", n.integer("sampling_ratio", 0)),
      n.real("spatial_scale", 1),
      n.opset() >= 16 && n.choice("coordinate_transformation_mode",
                                  {"half_pixel", "output_half_pixel"}) == "half_pixel",
      n.choice("mode", {"avg", "max"}) == "max"};
  return roiAlign(n, n.sizes(), n.inputOfRank(0, 4, 4), n.floatInput(1), n.input(2), method);
}

Value deformConv(Node &n) {
  int64_t rank = rankOf(n.inputOfRank(0, 3, 6));
  Value filter = n.inputOfRank(1, rank, rank);
  Window window;
  Shape shape = shapeOf(filter);
  for (const Extent &taps : llvm::drop_begin(shape, 2)) {
    if (taps.constant().value_or(0) < 1)
      throw ModelError("the filter's shape is {0}, but its taps must be fixed and not empty",
                       toString(shape));
    window.taps.push_back(*taps.constant());
  }
  size_t axes = window.taps.size();
  if (n.has("kernel_shape") && !llvm::equal(n.integers("kernel_shape"), window.taps))
    throw ModelError("attribute 'kernel_shape' does not suit the filter's shape {0}",
                     toString(shape));
  llvm::append_range(window.strides, listAttribute(n, "strides", axes, 1));
  llvm::append_range(window.dilations, listAttribute(n, "dilations", axes, 1));
  Integers pads = listAttribute(n, "pads", 2 * axes, 0);
  llvm::append_range(window.low, ArrayRef(pads).take_front(axes));
  llvm::append_range(window.high, ArrayRef(pads).drop_front(axes));
  Value y = deformableConv(n, n.floatInput(0), filter, n.floatInput(2), n.optionalInput(4), window,
                           countAttribute(n, "group", 1), countAttribute(n, "offset_group", 1));
  return n.optionalInput(3) ? n.add(y, n.fitting(n.along(n.input(3), 1, rank), shapeOf(y))) : y;
}

} // namespace

void addSampling(OperatorTable &table) {
  table.add("AffineGrid", 20, makeAffineGrid);
  table.add("DeformConv", 19, deformConv);
  table.add("GridSample", 16, sampleGrid);
  table.add("RoiAlign", 10, alignRegions);
}

} // namespace ingot::onnx
