// Anchors, boxes and their suppression.
#include "compiler/import/Boxes.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/Selection.h"
#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

using enum BinaryKind;
using enum CompareKind;

Value columns(Node &n, Value x, const Extent &first, const Extent &count = 1) {
  n.requireAtMost(0, first, "a column cannot be negative");
  n.requireAtMost(first + count, shapeOf(x).back(), "the columns must lie inside a row");
  return n.sliceAxis(x, rankOf(x) - 1, first, count);
}

Value joined(Node &n, ValueRange parts) { return n.concat(parts, rankOf(parts[0]) - 1); }

Value boxesLike(Node &n, Value tensor, ArrayRef<double> corners) {
  return n.withRank(realTable(n, corners, 4, elementOf(tensor)), 2);
}

SmallVector<double> exactly(Node &n, StringRef name, ArrayRef<double> fallback) {
  SmallVector<double> values = n.reals(name, fallback);
  if (values.size() != fallback.size())
    throw ModelError("attribute '{0}' needs {1} values", name, fallback.size());
  return values;
}

bool isCentred(Node &n, StringRef name) { return n.choice(name, {"corner", "center"}) == "center"; }

Value cornersOf(Node &n, Value centred) {
  return boxAround(n, fields(n, centred, 0), fields(n, centred, 2));
}

Value centreAndSizeOf(Node &n, Value corners) {
  Value centre = n.times(n.add(fields(n, corners, 0), fields(n, corners, 2)), 0.5);
  return joinFields(n, centre, sidesOf(n, corners));
}

/// The x and y of each element of the first input's image, twice, as `[H, W, 1, 4]`.
Value cellsOf(Node &n) {
  Shape shape = shapeOf(n.input(0));
  Value cells = gridCells(n, shape[2], shape[3], elementOf(n.input(0)));
  return joinFields(n, cells, cells);
}

/// Of `[B, N, width]`, those that `[B, K, 1]` names.
Value rowsAt(Node &n, Value rows, Value order) {
  return n.gather(rows, order, {0, -1, 2}, replaceAxis(shapeOf(rows), 1, shapeOf(order)[1]));
}

/// The order that puts the rows with a flag first, and otherwise keeps them as they are.
Value flaggedFirst(Node &n, Value flags) {
  return topK(n, n.toIndex(flags), 1, shapeOf(flags)[1], /*largest=*/true).positions;
}

Value bestFirst(Node &n, Value scores, Value eligible, int64_t most) {
  Extent count = shapeOf(scores)[1];
  if (eligible)
    scores = n.select(eligible, scores, n.like(scores, -std::numeric_limits<double>::infinity()));
  return topK(n, scores, 1, most > 0 ? minOf(most, count) : count, /*largest=*/true).positions;
}

/// Which of the sorted `[B, K, 4]` no better box of the same class overlaps by more than
/// `threshold`. The others are `[B, K, 1]`, and null `classes` put all in one.
Value survivors(Node &n, Value corners, Value eligible, Value classes, double threshold,
                const Extent &most) {
  Shape shape{shapeOf(corners)[0], 1, shapeOf(corners)[1]};
  Value member = n.reshape(eligible, shape);
  if (classes) {
    Value ids = n.mergeAxes(n.select(eligible, n.toIndex(classes), n.size(0)), 0);
    Value present = n.along(distinctSlices(n, n.sizes, ids, 0, /*sorted=*/true).values, 1, 3);
    member = n.binary(And, member, n.compare(Eq, n.reshape(ids, shape), present));
  }
  Type f32 = n.builder.getF32Type();
  shape = shapeOf(member);
  Value boxes =
      n.broadcast(n.insertAxis(n.cast(corners, f32), 1), {shape[0], shape[1], shape[2], 4});
  Value kept = keptBoxes(n, boxes, member,
                         {.overlapThreshold = n.scalar(threshold, f32), .limit = n.size(most)});
  return n.reshape(n.reduce(ReduceKind::Max, kept, 1), shapeOf(eligible));
}

Value padRows(Node &n, Value rows, const Extent &count, double fill) {
  return n.pad(rows, Shape(3, 0), {0, count - shapeOf(rows)[1], 0}, n.like(rows, fill));
}

Value multiBoxPrior(Node &n) {
  Value x = n.inputOfRank(0, 4, 4);
  Shape shape = shapeOf(x);
  SmallVector<double> sizes = n.reals("sizes", {1});
  SmallVector<double> ratios = n.reals("ratios", {1});
  SmallVector<double> reaches;
  auto addBox = [&](double size, double ratio) {
    double across = size * std::sqrt(ratio) / 2;
    double down = size / std::sqrt(ratio) / 2;
    reaches.append({-across, -down, across, down});
  };
  for (double size : sizes)
    addBox(size, ratios[0]);
  for (double ratio : llvm::drop_begin(ratios))
    addBox(sizes[0], ratio);

  auto pair = [&](Value across, Value down) {
    return joined(n, {n.withRank(across, 1), n.withRank(down, 1), n.withRank(across, 1),
                      n.withRank(down, 1)});
  };
  Value height = n.sizeLike(x, shape[2]);
  Value width = n.sizeLike(x, shape[3]);
  SmallVector<double> steps = exactly(n, "steps", {-1, -1});
  SmallVector<double> offsets = exactly(n, "offsets", {0.5, 0.5});
  Value step = steps[0] > 0 && steps[1] > 0 ? pair(n.like(x, steps[1]), n.like(x, steps[0]))
                                            : n.reciprocal(pair(width, height));
  Value centres =
      n.mul(n.add(cellsOf(n), pair(n.like(x, offsets[1]), n.like(x, offsets[0]))), step);
  Value boxes =
      n.add(centres, n.mul(boxesLike(n, x, reaches), pair(n.div(height, width), n.like(x, 1))));
  if (n.flag("clip"))
    boxes = n.clamp(boxes, n.like(x, 0), n.like(x, 1));
  return n.reshape(boxes, {1, shape[2] * shape[3] * (std::ssize(reaches) / 4), 4});
}

/// Rows of class, score and corners. A row that is dropped keeps all but its class, which is -1.
Value multiBoxDetection(Node &n) {
  // MXNet takes class 0 for the background, whatever this says.
  n.ignore({"background_id"});
  Value x = n.transpose(n.inputOfRank(0, 3, 3), {0, 2, 1});
  Shape s = shapeOf(x);
  Value deltas = n.reshape(n.inputOfShape(1, {s[0], s[1] * 4}), {s[0], s[1], 4});
  deltas = n.mul(deltas, boxesLike(n, x, exactly(n, "variances", {0.1, 0.1, 0.2, 0.2})));
  Value corners = decodeBoxes(n, n.inputOfShape(2, {1, s[1], 4}), deltas);
  if (n.flag("clip", true))
    corners = n.clamp(corners, n.like(x, 0), n.like(x, 1));
  Picked best = topK(n, columns(n, x, 1, s[2] - 1), 2, 1, /*largest=*/true);
  Value valid = n.compare(Ge, best.values, n.like(x, n.real("threshold", 0.01)));
  Value none = n.like(x, -1);
  Value rows = n.select(
      valid, joined(n, {n.cast(best.positions, elementOf(x)), best.values, corners}), none);
  Value unsorted = rowsAt(n, rows, flaggedFirst(n, valid));

  auto threshold = static_cast<float>(n.real("nms_threshold", 0.5));
  int64_t most = n.integer("nms_topk", -1);
  bool mixesClasses = n.flag("force_suppress");
  if (threshold <= 0 || threshold > 1)
    return unsorted;
  Value ranked = rowsAt(n, rows, bestFirst(n, best.values, valid, most));
  Extent count = shapeOf(ranked)[1];
  Value classes = columns(n, ranked, 0);
  // An overlap that equals the threshold is too much here.
  Value kept = survivors(n, columns(n, ranked, 2, 4), n.compare(Ne, classes, none),
                         mixesClasses ? Value() : classes, std::nextafter(threshold, 0.0F), count);
  Value all = n.concat({ranked, n.sliceAxis(unsorted, 1, count, s[1] - count)}, 1);
  all = n.reshape(all, shapeOf(rows));
  return joined(n, {padRows(n, n.select(kept, classes, none), s[1], -1), columns(n, all, 1, 5)});
}

/// The rows that survive, best first, and then rows of -1.
Value boxSuppression(Node &n) {
  Value x = n.inputOfRank(0, 2);
  Shape shape = shapeOf(x);
  Extent count = shape[shape.size() - 2];
  Value rows = n.reshape(x, {product(ArrayRef(shape).drop_back(2)), count, shape.back()});
  int64_t first = n.integer("coord_start", 2);
  int64_t id = n.integer("id_index", -1);
  Value scores = columns(n, rows, n.integer("score_index", 1));
  Value valid = n.compare(Gt, scores, n.like(x, n.real("valid_thresh", 0)));
  Value background = n.like(x, n.real("background_id", -1));
  if (id >= 0)
    valid = n.binary(And, valid, n.compare(Ne, columns(n, rows, id), background));

  int64_t most = n.integer("topk", -1);
  Value order = bestFirst(n, scores, valid, most);
  rows = rowsAt(n, rows, order);
  Value boxes = columns(n, rows, first, 4);
  bool centred = isCentred(n, "in_format");
  Value classes = n.flag("force_suppress") || id < 0 ? Value() : columns(n, rows, id);
  Value kept = survivors(n, centred ? cornersOf(n, boxes) : boxes, rowsAt(n, valid, order), classes,
                         n.real("overlap_thresh", 0.5), count);
  if (centred != isCentred(n, "out_format")) {
    // MXNet takes a box that starts with a negative number for an empty row.
    boxes = n.select(n.compare(Lt, columns(n, boxes, 0), n.like(x, 0)), boxes,
                     centred ? cornersOf(n, boxes) : centreAndSizeOf(n, boxes));
    rows = joined(n, {columns(n, rows, 0, first), boxes,
                      columns(n, rows, first + 4, shape.back() - first - 4)});
  }
  rows = rowsAt(n, n.select(kept, rows, n.like(x, -1)), flaggedFirst(n, kept));
  return most == 0 ? x : n.reshape(padRows(n, rows, count, -1), shape);
}

Value boxOverlaps(Node &n) {
  Shape shape;
  Values sides;
  for (size_t number : {0, 1}) {
    Shape own = shapeOf(n.inputOfRank(number, 2));
    n.requireEqual(own.pop_back_val(), 4, "the coordinates of a box and 4");
    Value boxes = n.reshape(n.input(number), {product(own), 4});
    sides.push_back(
        n.insertAxis(isCentred(n, "format") ? cornersOf(n, boxes) : boxes, number == 0 ? 1 : 0));
    shape.append(own);
  }
  Value common = areaOf(n, joinFields(n, fields(n, n.binary(Max, sides[0], sides[1]), 0),
                                      fields(n, n.binary(Min, sides[0], sides[1]), 2)));
  Value either = n.sub(n.add(areaOf(n, sides[0]), areaOf(n, sides[1])), common);
  Value zero = n.like(common, 0);
  return n.reshape(n.select(n.compare(Le, common, zero), zero, n.div(common, either)), shape);
}

Value boxDecode(Node &n) {
  Value x = n.inputOfRank(0, 3, 3);
  n.requireEqual(shapeOf(x)[2], 4, "the coordinates of a box and 4");
  Value anchors = n.inputOfShape(1, {1, shapeOf(x)[1], 4});
  if (n.choice("format", {"center", "corner"}) == "center")
    anchors = cornersOf(n, anchors);
  Value scales =
      boxesLike(n, x, {n.real("std0", 1), n.real("std1", 1), n.real("std2", 1), n.real("std3", 1)});
  double most = n.real("clip", -1);
  return decodeBoxes(n, anchors, n.mul(x, scales), 0,
                     most > 0 ? std::optional(most) : std::nullopt);
}

/// The corners of the anchors of the first cell, whose last pixels lie inside them.
SmallVector<double> proposalAnchors(Node &n, double stride) {
  SmallVector<double> ratios = n.reals("ratios", {0.5, 1, 2});
  SmallVector<double> scales = n.reals("scales", {4, 8, 16, 32});
  checkAnchorCount(ratios.size() * scales.size());
  SmallVector<double> corners;
  for (double ratio : ratios)
    for (double scale : scales) {
      double width = std::round(std::sqrt(std::floor(stride * stride / ratio)));
      double across = width * scale;
      double down = std::round(width * ratio) * scale;
      corners.append({(stride - across) / 2, (stride - down) / 2, ((stride + across) / 2) - 1,
                      ((stride + down) / 2) - 1});
    }
  return corners;
}

/// Faster R-CNN's regions. Where too few survive, they are repeated.
Value proposal(Node &n) {
  Value x = n.inputOfRank(0, 4, 4);
  Shape s = shapeOf(x);
  auto stride = static_cast<double>(n.positive("feature_stride", 16));
  Value anchors = boxesLike(n, x, proposalAnchors(n, stride));
  Extent each = shapeOf(anchors)[0];
  Extent count = s[2] * s[3] * each;
  auto perAnchor = [&](Value y, int64_t width) {
    return n.reshape(n.transpose(y, {0, 2, 3, 1}), {s[0], count, width});
  };
  n.requireEqual(s[1], each * 2, "the channels of the scores and two for each anchor");
  Value scores = perAnchor(n.sliceAxis(x, 1, each, each), 1);
  Value deltas = perAnchor(n.inputOfShape(1, replaceAxis(s, 1, each * 4)), 4);
  Value image = n.insertAxis(n.inputOfShape(2, {s[0], 3}), 1);
  Value bounds = joined(
      n, {columns(n, image, 1), columns(n, image, 0), columns(n, image, 1), columns(n, image, 0)});

  Value cells = n.reshape(n.broadcast(cellsOf(n), {s[2], s[3], each, 4}), {1, count, 4});
  anchors = n.reshape(n.add(n.times(cellsOf(n), stride), anchors), {1, count, 4});
  Value lastPixel = boxesLike(n, x, {0, 0, 1, 1});
  Value boxes = n.flag("iou_loss") ? n.add(anchors, deltas) : decodeBoxes(n, anchors, deltas, 1);
  boxes = n.unary(UnaryKind::Relu, n.binary(Min, boxes, n.sub(bounds, n.like(x, 1))));

  auto any = [&](Value flags) { return n.reduce(ReduceKind::Max, flags, 2); };
  Value least = n.times(columns(n, image, 2), n.real("rpn_min_size", 16));
  Value isSmall = any(n.compare(Lt, sidesOf(n, boxes, 1), least));
  Value isPadding =
      any(n.compare(Ge, cells, n.unary(UnaryKind::Floor, n.div(bounds, n.like(x, stride)))));
  boxes = n.select(isSmall, n.add(boxes, n.mul(least, n.sub(lastPixel, n.like(x, 0.5)))), boxes);
  scores = n.select(n.binary(Or, isSmall, isPadding), n.like(x, -1), scores);

  Value order = bestFirst(n, scores, {}, n.integer("rpn_pre_nms_top_n", 6000));
  int64_t wanted = n.positive("rpn_post_nms_top_n", 300);
  Value kept = survivors(n, n.add(rowsAt(n, boxes, order), lastPixel),
                         n.broadcast(n.scalar(1, n.builder.getI1Type()), shapeOf(order)), {},
                         n.real("threshold", 0.7), wanted);
  Shape chosen{s[0], wanted, 1};
  Value turns =
      n.binary(Mod, n.positions(chosen, 1), n.reduce(ReduceKind::Sum, n.toIndex(kept), 1));
  order = rowsAt(n, order, rowsAt(n, flaggedFirst(n, kept), turns));
  if (n.flag("output_score"))
    n.addOutput(n.reshape(rowsAt(n, scores, order), {s[0] * wanted, 1}));
  Value owners = n.broadcast(n.cast(n.positions(chosen, 0), elementOf(x)), chosen);
  return n.reshape(joined(n, {owners, rowsAt(n, boxes, order)}), {s[0] * wanted, 5});
}

} // namespace

void addDetection(OperatorTable &table) {
  table.add("_contrib_MultiBoxPrior", multiBoxPrior);
  table.add("_contrib_MultiBoxDetection", multiBoxDetection);
  table.add("_contrib_box_nms _contrib_box_non_maximum_suppression", boxSuppression);
  table.add("_contrib_box_iou", boxOverlaps);
  table.add("_contrib_box_decode", boxDecode);
  table.add("_contrib_Proposal _contrib_MultiProposal", proposal);
}

} // namespace ingot::mxnet
