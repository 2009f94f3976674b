// Ops that lay out, decode and compare boxes, and those that read an image inside them.
#include "compiler/import/paddle/Detection.h"

#include "compiler/import/Boxes.h"
#include "compiler/import/Formulas.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/PointSampling.h"
#include "compiler/import/Selection.h"
#include "compiler/import/paddle/Families.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

using Reals = SmallVector<double>;

void requireLength(StringRef name, size_t found, size_t needed) {
  if (found != needed)
    throw ModelError("attribute '{0}' has {1} values, but needs {2}", name, found, needed);
}

Reals realsOfLength(Node &n, StringRef name, size_t length) {
  Reals values = n.reals(name);
  requireLength(name, values.size(), length);
  return values;
}

int64_t atLeast(int64_t least, StringRef name, int64_t value) {
  if (value < least || value > maxDimension)
    throw ModelError("attribute '{0}' holds {1}, but needs a value from {2} to {3}", name, value,
                     least, maxDimension);
  return value;
}

int64_t positive(Node &n, StringRef name, std::optional<int64_t> fallback = {}) {
  return atLeast(1, name, n.integer(name, fallback));
}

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

Value floatImages(Node &n, StringRef slot) {
  n.floatInput(slot);
  return n.inputOfRank(slot, 4);
}

void yoloBox(Node &n) {
  Value x = n.widen(floatImages(n, "X"));
  Type element = elementOf(x);
  Shape in = shapeOf(x);
  Reals anchors = n.reals("anchors");
  requireLength("anchors", anchors.size(), anchors.size() / 2 * 2);
  int64_t count = std::ssize(anchors) / 2;
  int64_t classes = positive(n, "class_num");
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
  sides = n.div(sides, n.times(grid, static_cast<double>(positive(n, "downsample_ratio", 32))));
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
    Value map = floatImages(n, "Input");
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
  Value map = floatImages(n, "Input");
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

Value boxCoder(Node &n) {
  bool encodes =
      n.choice("code_type", {"encode_center_size", "decode_center_size"}) == "encode_center_size";
  double margin = n.flag("box_normalized", true) ? 0 : 1;
  int64_t axis = n.integer("axis", 0);
  if (axis != 0 && axis != 1)
    throw ModelError("attribute 'axis' is {0}, but must be 0 or 1", axis);
  int64_t shared = encodes ? 0 : axis;
  Value priors = n.insertAxis(boxesInput(n, "PriorBox", 2), shared);
  Value variances = n.like(priors, 1);
  if (!n.reals("variance").empty())
    variances = realTable(n, realsOfLength(n, "variance", 4), 4, elementOf(priors));
  if (n.hasInput("PriorBoxVar"))
    variances = n.reshape(boxesInput(n, "PriorBoxVar", 2), shapeOf(priors));
  if (!encodes) {
    Value deltas = boxesInput(n, "TargetBox", 3);
    n.requireEqual(shapeOf(deltas)[1 - shared], shapeOf(priors)[1 - shared],
                   "the numbers of target boxes and of prior boxes");
    return decodeBoxes(n, priors, n.mul(variances, deltas), margin);
  }
  Value targets = n.insertAxis(boxesInput(n, "TargetBox", 2), 1);
  Value sides = sidesOf(n, priors, margin);
  Value centres = n.times(n.add(fields(n, targets, 0), fields(n, targets, 2)), 0.5);
  Value shifts = n.div(n.sub(centres, n.add(fields(n, priors, 0), n.times(sides, 0.5))), sides);
  Value growth = n.unary(UnaryKind::Abs, n.div(sidesOf(n, targets, margin), sides));
  return n.div(joinFields(n, shifts, n.unary(UnaryKind::Log, growth)), variances);
}

Value boxClip(Node &n) {
  Value boxes = boxesInput(n, "Input", std::max<int64_t>(rankOf(n.input("Input")), 2));
  Value info = n.inputOfRank("ImInfo", 2);
  n.requireEqual(shapeOf(info)[0], 1, "the images and 1, since only LoD could tell theirs apart");
  Value sides = imageSides(n, "ImInfo", 1, 3, elementOf(boxes));
  return clipBoxes(n, boxes, roundedAway(n, n.div(sides, fields(n, info, 2, 1))), 1);
}

Value iouSimilarity(Node &n) {
  Value x = n.insertAxis(boxesInput(n, "X", 2), 1);
  Value y = n.insertAxis(boxesInput(n, "Y", 2), 0);
  double margin = n.flag("box_normalized", true) ? 0 : 1;
  auto area = [&](Value sides) { return n.reduce(ReduceKind::Product, sides, 2); };
  Value low = n.binary(BinaryKind::Max, fields(n, x, 0), fields(n, y, 0));
  Value high = n.binary(BinaryKind::Min, fields(n, x, 2), fields(n, y, 2));
  Value shared = area(n.unary(UnaryKind::Relu, sidesOf(n, joinFields(n, low, high), margin)));
  Value first = area(sidesOf(n, x, margin));
  Value either = n.sub(n.add(first, area(sidesOf(n, y, margin))), shared);
  return n.dropAxes(n.div(shared, n.add(either, n.like(x, 1e-10))), 2);
}

/// The operands and attributes that both ways of pooling regions have.
struct PooledRegions {
  explicit PooledRegions(Node &n)
      : images(floatImages(n, "X")), boxes(boxesInput(n, "ROIs", 2)),
        owners(ownersOfRows(n, shapeOf(boxes)[0])),
        bins{positive(n, "pooled_height", 1), positive(n, "pooled_width", 1)},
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
  Value filter = floatImages(n, "Filter");
  Window window;
  for (int64_t axis : {2, 3})
    window.taps.push_back(shapeOf(filter)[axis].constant().value_or(0));
  if (llvm::is_contained(window.taps, 0))
    throw ModelError("the filter's shape is {0}, but its taps must be fixed and not empty",
                     toString(shapeOf(filter)));
  auto pair = [&](StringRef name, int64_t least) {
    Integers values = n.integers(name, {}, Shape(2, least));
    requireLength(name, values.size(), 2);
    return llvm::map_to_vector(values, [&](int64_t x) { return atLeast(least, name, x); });
  };
  llvm::append_range(window.strides, pair("strides", 1));
  llvm::append_range(window.dilations, pair("dilations", 1));
  llvm::append_range(window.low, pair("paddings", 0));
  window.high = window.low;
  n.ignore({"im2col_step"});
  return deformableConv(n, floatImages(n, "Input"), filter, n.floatInput("Offset"),
                        n.optionalInput("Mask"), window, positive(n, "groups", 1),
                        positive(n, "deformable_groups", 1));
}

void distributeProposals(Node &n) {
  Value boxes = boxesInput(n, "FpnRois", 2);
  Extent count = shapeOf(boxes)[0];
  Type i32 = n.builder.getI32Type();
  int64_t lowest = atLeast(0, "min_level", n.integer("min_level"));
  int64_t levels = atLeast(lowest, "max_level", n.integer("max_level")) - lowest + 1;
  if (levels != n.outputCount("MultiFpnRois"))
    throw ModelError("it has {0} levels, but outputs for {1}", levels,
                     n.outputCount("MultiFpnRois"));
  int64_t usual = atLeast(0, "refer_level", n.integer("refer_level"));
  Value size = n.unary(UnaryKind::Sqrt, areaOf(n, boxes, n.flag("pixel_offset", true) ? 1 : 0));
  size = n.div(size, n.like(size, static_cast<double>(positive(n, "refer_scale"))));
  size = n.add(n.dropAxes(size, 1), n.like(size, 1e-6));
  // Each doubling of the size is a level up.
  Value level = n.broadcast(n.size(0), count);
  for (int64_t k : llvm::seq<int64_t>(1, levels)) {
    Value start = n.like(size, std::exp2(lowest + k - usual));
    level = n.select(n.compare(CompareKind::Ge, size, start), n.size(k), level);
  }

  Value isOwn =
      n.compare(CompareKind::Eq, n.along(n.iota(imagesOfRows(n)), 0, 2), ownersOfRows(n, count));
  Values parts;
  Values counts;
  for (int64_t k : llvm::seq(levels)) {
    Value isHere = n.compare(CompareKind::Eq, level, n.size(k));
    parts.push_back(n.take(boxes, 0, nonZeroOffsets(n, n.sizes, isHere)));
    counts.push_back(countPerImage(n, n.binary(BinaryKind::And, isOwn, isHere)));
  }
  n.setOutput("MultiFpnRois", parts);
  if (n.hasInput("RoisNum"))
    n.setOutput("MultiLevelRoIsNum", counts);
  Value order = n.argsort(level, count, /*descending=*/false);
  n.setOutput("RestoreIndex",
              n.insertAxis(n.cast(n.argsort(order, count, /*descending=*/false), i32), 1));
}

} // namespace

Value boxesInput(Node &n, StringRef slot, int64_t rank) {
  n.floatInput(slot);
  Value boxes = n.inputOfRank(slot, rank);
  Shape shape = shapeOf(boxes);
  n.requireEqual(shape.back(), 4, "the numbers in a box of input '" + slot + "' and 4");
  shape.back() = 4;
  return n.reshape(boxes, shape);
}

Value imageSides(Node &n, StringRef slot, const Extent &images, int64_t columns, Type element) {
  Value rows = n.inputOfRank(slot, 2);
  n.requireEqual(shapeOf(rows)[0], images, "the rows of input '" + slot + "' and the images");
  n.requireAtMost(columns, shapeOf(rows)[1], "input '" + slot + "' has too few columns");
  return n.cast(n.slice(rows, {0, 1}, {1, -1}, {images, 2}), element);
}

Value clipBoxes(Node &n, Value boxes, Value sides, double margin) {
  Value last = n.sub(joinFields(n, sides, sides), n.like(boxes, margin));
  return n.clamp(n.clamp(boxes, {}, last), n.like(boxes, 0), {});
}

Extent imagesOfRows(Node &n) {
  return n.hasInput("RoisNum") ? product(shapeOf(n.input("RoisNum"))) : 1;
}

Value ownersOfRows(Node &n, const Extent &rows) {
  if (!n.hasInput("RoisNum"))
    return n.broadcast(n.size(0), rows);
  Type i64 = n.builder.getI64Type();
  Value counts = n.cast(n.mergeAxes(n.input("RoisNum"), 0), i64);
  Value total = n.onlyElement(n.reduce(ReduceKind::Sum, counts, 0));
  n.requireEqual(n.sizes.bind(n, total, 0, Signs::NeverNegative), rows,
                 "the sum of input 'RoisNum' and the number of boxes");
  Value isPast = n.compare(CompareKind::Ge, n.along(n.iota(rows), 0, 2),
                           n.cumulate(BinaryKind::Add, counts, 0));
  return n.dropAxes(n.reduce(ReduceKind::Sum, n.cast(isPast, i64), 1), 1);
}

Value countPerImage(Node &n, Value flags) {
  return n.dropAxes(n.reduce(ReduceKind::Sum, n.cast(flags, n.builder.getI32Type()), 1), 1);
}

void addDetection(OperatorTable &table) {
  table["yolo_box"] = yoloBox;
  table["prior_box"] = priorBox;
  table["density_prior_box"] = densityPriorBox;
  table["anchor_generator"] = anchorGenerator;
  table["distribute_fpn_proposals"] = distributeProposals;
  table.add("box_coder", boxCoder, "OutputBox");
  table.add("box_clip", boxClip, "Output");
  table.add("iou_similarity", iouSimilarity);
  table.add("roi_align", alignRegions);
  table.add("roi_pool", poolRegions);
  table.add("deformable_conv", deformConv, "Output");
  table.add("deformable_conv_v1", deformConv, "Output");

  table.spell("yolo_box", {"yolo_box", "X ImgSize", "Boxes Scores"});
  table.spell("prior_box", {"prior_box", "Input Image", "Boxes Variances"});
  table.spell("anchor_generator", {"anchor_generator", "Input", "Anchors Variances"});
  table.spell("distribute_fpn_proposals", {"distribute_fpn_proposals", "FpnRois RoisNum",
                                           "MultiFpnRois MultiLevelRoIsNum RestoreIndex"});
  table.spell("box_coder", {"box_coder", "PriorBox PriorBoxVar TargetBox", "OutputBox"});
  table.spell("box_clip", {"box_clip", "Input ImInfo", "Output"});
  table.spell("roi_align", {"roi_align", "X ROIs RoisNum"});
  table.spell("roi_pool", {"roi_pool", "X ROIs RoisNum", "Out Argmax"});
  table.spell("deformable_conv", {"deformable_conv", "Input Offset Filter Mask", "Output"});
}

} // namespace ingot::paddle
