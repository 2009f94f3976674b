// Ops that read an image at grids, regions or offsets which other tensors hold.
#include "compiler/import/Attributes.h"
#include "compiler/import/Boxes.h"
#include "compiler/import/Formulas.h"
#include "compiler/import/PointSampling.h"
#include "compiler/import/paddle/Detection.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Layout.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// `place` mirrored into the axis, at the outer elements' centres or at their edges.
Value reflected(Node &n, Value place, const Extent &extent, bool alignsCorners) {
  Value margin = n.like(place, alignsCorners ? 0 : 0.5);
  Value period = n.size(alignsCorners ? maxOf(2 * extent - 2, 1) : 2 * extent);
  period = n.cast(period, elementOf(place));
  Value phase = n.binary(BinaryKind::Rem, n.unary(UnaryKind::Abs, n.add(place, margin)), period);
  return n.sub(n.binary(BinaryKind::Min, phase, n.sub(period, phase)), margin);
}

Value sampleGrid(Node &n) {
  bool isNearest = n.choice("mode", {"bilinear", "nearest"}) == "nearest";
  StringRef padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  Surround beyond = padding == "border" ? Surround::Border : Surround::Reflection;
  bool alignsCorners = n.flag("align_corners", true);
  // Paddle 2 takes halves away from zero, and Paddle 3 to even. Both reflect before they round.
  auto round = [&](Value place, const Extent &extent) {
    if (padding == "reflection")
      place = reflected(n, place, extent, alignsCorners);
    return n.isPir() ? n.unary(UnaryKind::Round, place) : roundedAway(n, place);
  };
  return gridSample(n, channelledInput(n), n.floatInput("Grid"),
                    {.mode = isNearest ? Interpolation::Nearest : Interpolation::Linear,
                     .surround = padding == "zeros" ? Surround::Zeros : beyond,
                     .alignsCorners = alignsCorners,
                     .round = round});
}

Value makeGrid(Node &n) {
  Shape sizes = n.runtimeSizeList("output_shape", {"OutputShape"}, Signs::Any);
  if (sizes.size() != 4 && sizes.size() != 5)
    throw ModelError("'output_shape' is {0}, but needs 4 or 5 values", toString(sizes));
  // The matrices give the batch, and a grid has no channels.
  sizes.erase(sizes.begin());
  sizes.front() = shapeOf(n.inputOfRank("Theta", 3)).front();
  for (const Extent &size : llvm::drop_begin(sizes))
    n.requireAtMost(1, size, "the output size must be positive");
  return affineGrid(n, n.floatInput("Theta"), sizes, n.flag("align_corners", true));
}

/// The operands and attributes that both ways of pooling regions have.
struct PooledRegions {
  explicit PooledRegions(Node &n)
      : images(n.floatInputOfRank("X", 4)), boxes(boxesInput(n, "ROIs", 2)),
        owners(ownersOfRows(n, shapeOf(boxes)[0])),
        bins{n.positive("pooled_height", 1), n.positive("pooled_width", 1)},
        scale(n.real("spatial_scale", 1)) {
    n.requireEqual(shapeOf(images)[0], imagesOfRows(n),
                   "the images and those that input 'RoisNum' counts, or 1 without it");
  }

  Value images;
  Value boxes;
  Value owners;
  std::array<int64_t, 2> bins;
  double scale;
};

Value alignRegions(Node &n) {
  PooledRegions r(n);
  return roiAlign(
      n, n.sizes, r.images, r.boxes, r.owners,
      {r.bins, std::max<int64_t>(n.integer("sampling_ratio", -1), 0), r.scale, n.flag("aligned")});
}

Value poolRegions(Node &n) {
  PooledRegions r(n);
  return roiPool(n, n.sizes, r.images, r.boxes, r.owners, r.bins, r.scale);
}

Value deformConv(Node &n) {
  Value filter = n.floatInputOfRank("Filter", 4);
  Window window;
  for (int64_t axis : {2, 3})
    window.taps.push_back(shapeOf(filter)[axis].constant().value_or(0));
  if (llvm::is_contained(window.taps, 0))
    throw ModelError("the filter's shape is {0}, but its taps must be fixed and not empty",
                     toString(shapeOf(filter)));
  auto pair = [&](StringRef name, int64_t least) {
    return eachAtLeast(least, name, n.integers(name, {}, Shape(2, least)), 2);
  };
  llvm::append_range(window.strides, pair("strides", 1));
  llvm::append_range(window.dilations, pair("dilations", 1));
  llvm::append_range(window.low, pair("paddings", 0));
  window.high = window.low;
  n.ignore({"im2col_step"});
  return deformableConv(n, n.floatInputOfRank("Input", 4), filter, n.floatInput("Offset"),
                        n.optionalInput("Mask"), window, n.positive("groups", 1),
                        n.positive("deformable_groups", 1));
}

} // namespace

void addSampling(OperatorTable &table) {
  table.add("affine_grid", makeGrid, "Output");
  table.add("grid_sampler", sampleGrid, "Output");
  table.add("roi_align", alignRegions);
  table.add("roi_pool", poolRegions);
  table.add("deformable_conv", deformConv, "Output");
  table.add("deformable_conv_v1", deformConv, "Output");

  table.spell("affine_grid", {"affine_grid", "Theta OutputShape", "Output"});
  table.spell("grid_sample", {"grid_sampler", "X Grid", "Output"});
  table.spell("roi_align", {"roi_align", "X ROIs RoisNum"});
  table.spell("roi_pool", {"roi_pool", "X ROIs RoisNum", "Out Argmax"});
  table.spell("deformable_conv", {"deformable_conv", "Input Offset Filter Mask", "Output"});
}

} // namespace ingot::paddle
