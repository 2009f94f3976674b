// Ops that give boxes for each cell of a feature map.
#include "compiler/import/Attributes.h"
#include "compiler/import/Boxes.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/paddle/Detection.h"
#include "compiler/import/paddle/Families.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

using Reals = SmallVector<double>;

Value widthAndHeight(Node &n, Value images, Type element) {
  Shape shape = shapeOf(images);
  return n.cast(n.extents({shape[3], shape[2]}, {2}, n.builder.getI64Type()), element);
}

Value pairs(Node &n, ArrayRef<double> values, Type element) {
  if (values.empty())
    throw ModelError("its attributes describe no box");
  return realTable(n, values, 2, element);
}

Value cellsOf(Node &n, Value map) {
  return gridCells(n, shapeOf(map)[2], shapeOf(map)[3], elementOf(map));
}

void yoloBox(Node &n) {
  Value x = n.widen(n.floatInputOfRank("X", 4));
  Type element = elementOf(x);
  Shape in = shapeOf(x);
  Reals anchors = n.reals("anchors");
  requireLength("anchors", anchors.size(), anchors.size() / 2 * 2);
  int64_t count = std::ssize(anchors) / 2;
  int64_t classes = n.positive("class_num");
  int64_t overlaps = n.flag("iou_aware") ? count : 0;
  int64_t channels = count * (5 + classes);
  n.requireEqual(in[1], overlaps + channels, "the channels and those that the anchors need");
  // [images, anchors, rows, columns, fields]
  auto perAnchor = [&](int64_t first, int64_t each) {
    Value part = n.sliceAxis(x, 1, first, count * each);
    return n.moveAxis(n.reshape(part, {in[0], count, each, in[2], in[3]}), 2, 4);
  };
  auto sigmoid = [&](Value logits) { return n.unary(UnaryKind::Sigmoid, logits); };
  Value raw = perAnchor(overlaps, 5 + classes);
  Value confidence = sigmoid(fields(n, raw, 4, 1));
  double share = n.real("iou_aware_factor", 0.5);
  if (overlaps != 0) {
    Value own = n.binary(BinaryKind::Pow, confidence, n.like(x, 1 - share));
    confidence = n.mul(own, n.binary(BinaryKind::Pow, sigmoid(perAnchor(0, 1)), n.like(x, share)));
  }

  Value image = n.reshape(imageSides(n, "ImgSize", in[0], 2, element), {in[0], 1, 1, 1, 2});
  Value grid = widthAndHeight(n, x, element);
  double reach = n.real("scale_x_y", 1);
  Value centres = n.add(n.reshape(cellsOf(n, x), {in[2], in[3], 2}),
                        n.times(sigmoid(fields(n, raw, 0)), reach));
  centres = n.div(n.mul(n.add(centres, n.like(x, (1 - reach) / 2)), image), grid);
  Value sides = n.unary(UnaryKind::Exp, fields(n, raw, 2));
  sides = n.mul(n.mul(sides, n.reshape(pairs(n, anchors, element), {count, 1, 1, 2})), image);
  sides = n.div(sides, n.times(grid, static_cast<double>(n.positive("downsample_ratio", 32))));
  Value boxes = boxAround(n, centres, sides);
  Value zero = n.like(x, 0);
  if (n.flag("clip_bbox", true)) {
    Value least = n.clamp(fields(n, boxes, 0), zero, {});
    boxes = joinFields(n, least, n.clamp(fields(n, boxes, 2), {}, n.sub(image, n.like(x, 1))));
  }

  Value isWeak = n.compare(CompareKind::Lt, confidence, n.like(x, n.real("conf_thresh", 0.01)));
  auto output = [&](StringRef slot, Value y) {
    y = n.reshape(n.select(isWeak, zero, y), {in[0], count * in[2] * in[3], shapeOf(y)[4]});
    n.setOutput(slot, n.cast(y, elementOf(n.input())));
  };
  output("Boxes", boxes);
  output("Scores", n.mul(confidence, sigmoid(fields(n, raw, 5, classes))));
}

void setAnchors(Node &n, StringRef slot, Value boxes) {
  n.setOutput(slot, boxes);
  Value variances = realTable(n, realsOfLength(n, "variances", 4), 4, elementOf(boxes));
  n.setOutput("Variances", n.broadcast(variances, shapeOf(boxes)));
}

/// Where the cells of a feature map lie in the image, in pixels.
struct PriorGrid {
  explicit PriorGrid(Node &n) {
    Value map = n.floatInputOfRank("Input", 4);
    element = elementOf(map);
    image = widthAndHeight(n, n.inputOfRank("Image", 4), element);
    Reals given{n.real("step_w", 0), n.real("step_h", 0)};
    steps = llvm::is_contained(given, 0) ? n.div(image, widthAndHeight(n, map, element))
                                         : pairs(n, given, element);
    centres = n.mul(n.add(cellsOf(n, map), n.like(map, n.real("offset", 0.5))), steps);
  }

  /// `boxes` as fractions of the image.
  Value relative(Node &n, Value boxes, bool clips) const {
    boxes = n.div(boxes, n.concat({image, image}, 0));
    return clips ? n.clamp(boxes, n.like(boxes, 0), n.like(boxes, 1)) : boxes;
  }

  Type element;
  Value image;
  Value steps;
  Value centres;
};

void priorBox(Node &n) {
  Reals ratios{1};
  bool flips = n.flag("flip", true);
  for (double ratio : n.reals("aspect_ratios"))
    if (llvm::none_of(ratios, [&](double seen) { return std::abs(ratio - seen) < 1e-6; })) {
      ratios.push_back(ratio);
      if (flips)
        ratios.push_back(1 / ratio);
    }
  Reals least = n.reals("min_sizes");
  Reals most = n.reals("max_sizes");
  if (!most.empty())
    requireLength("max_sizes", most.size(), least.size());
  checkAnchorCount(least.size() * ratios.size());
  size_t beforeLarge = n.flag("min_max_aspect_ratios_order") ? 0 : ratios.size() - 1;
  Reals sides;
  for (auto [number, size] : llvm::enumerate(least))
    for (auto [place, ratio] : llvm::enumerate(ratios)) {
      sides.append({size * std::sqrt(ratio), size / std::sqrt(ratio)});
      if (place == beforeLarge && !most.empty())
        sides.append(2, std::sqrt(size * most[number]));
    }
  PriorGrid grid(n);
  Value boxes = boxAround(n, grid.centres, pairs(n, sides, grid.element));
  setAnchors(n, "Boxes", grid.relative(n, boxes, n.flag("clip", true)));
}

void densityPriorBox(Node &n) {
  Integers densities = n.integers("densities");
  Reals sizes = realsOfLength(n, "fixed_sizes", densities.size());
  Reals sides;
  Reals divisors;
  Reals places;
  for (auto [size, density] : llvm::zip(sizes, densities)) {
    if (density < 1 || density > 64)
      throw ModelError("attribute 'densities' holds {0}, but needs values from 1 to 64", density);
    checkAnchorCount((sides.size() / 2) + (n.reals("fixed_ratios").size() * density * density));
    for (double ratio : n.reals("fixed_ratios"))
      for (int64_t row : llvm::seq(density))
        for (int64_t column : llvm::seq(density)) {
          sides.append({size * std::sqrt(ratio), size / std::sqrt(ratio)});
          divisors.append(2, static_cast<double>(density));
          places.append({static_cast<double>(column) + 0.5, static_cast<double>(row) + 0.5});
        }
  }
  n.ignore({"fixed_ratios"});
  PriorGrid grid(n);
  // Both the cell and its parts are a whole number of pixels wide.
  Value cell = n.unary(UnaryKind::Floor, n.reduce(ReduceKind::Mean, grid.steps, 0));
  Value part = n.unary(UnaryKind::Floor, n.div(cell, pairs(n, divisors, grid.element)));
  Value shifts = n.sub(n.mul(pairs(n, places, grid.element), part), n.times(cell, 0.5));
  Value boxes = boxAround(n, n.add(grid.centres, shifts), pairs(n, sides, grid.element));
  boxes = grid.relative(n, boxes, n.flag("clip", true));
  Value least = n.clamp(fields(n, boxes, 0), n.like(boxes, 0), {});
  boxes = joinFields(n, least, n.clamp(fields(n, boxes, 2), {}, n.like(boxes, 1)));
  if (n.flag("flatten_to_2d"))
    boxes = n.reshape(boxes, {product(ArrayRef<Extent>(shapeOf(boxes)).drop_back()), 4});
  setAnchors(n, "Boxes", boxes);
}

void anchorGenerator(Node &n) {
  Value map = n.floatInputOfRank("Input", 4);
  Reals stride = realsOfLength(n, "stride", 2);
  checkAnchorCount(n.reals("aspect_ratios").size() * n.reals("anchor_sizes").size());
  Reals sides;
  for (double ratio : n.reals("aspect_ratios"))
    for (double size : n.reals("anchor_sizes")) {
      // In float32, where a ratio such as 0.7 can land on a half.
      float width = std::round(std::sqrt(static_cast<float>(stride[0] * stride[1] / ratio)));
      float height = std::round(width * static_cast<float>(ratio));
      sides.append({(size / stride[0] * width) - 1, (size / stride[1] * height) - 1});
    }
  Value steps = pairs(n, stride, elementOf(map));
  Value first = n.times(n.sub(steps, n.like(map, 1)), n.real("offset", 0.5));
  Value centres = n.add(n.mul(cellsOf(n, map), steps), first);
  setAnchors(n, "Anchors", boxAround(n, centres, pairs(n, sides, elementOf(map))));
}

} // namespace

void addAnchors(OperatorTable &table) {
  table["yolo_box"] = yoloBox;
  table["prior_box"] = priorBox;
  table["density_prior_box"] = densityPriorBox;
  table["anchor_generator"] = anchorGenerator;

  table.spell("yolo_box", {"yolo_box", "X ImgSize", "Boxes Scores"});
  table.spell("prior_box", {"prior_box", "Input Image", "Boxes Variances"});
  table.spell("anchor_generator", {"anchor_generator", "Input", "Anchors Variances"});
}

} // namespace ingot::paddle
