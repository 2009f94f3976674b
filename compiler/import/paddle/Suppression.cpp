// Ops that thin out overlapping boxes, and give those of all images as one list.
#include "compiler/import/Boxes.h"
#include "compiler/import/Ordered.h"
#include "compiler/import/Selection.h"
#include "compiler/import/paddle/Detection.h"
#include "compiler/import/paddle/Families.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

using enum CompareKind;

Value both(Node &n, Value a, Value b) { return n.binary(BinaryKind::And, a, b); }

Value float32(Value x) {
  if (!elementOf(x).isF32())
    throw ModelError("the boxes are {0}, but only float32 is supported", elementName(elementOf(x)));
  return x;
}

/// An attribute that sets no limit if it is below `least`.
std::optional<Extent> limitOf(Node &n, StringRef name, int64_t least = 0) {
  int64_t limit = n.integer(name);
  return limit < least ? std::nullopt : std::optional<Extent>(limit);
}

Suppression greedyRules(Node &n, double threshold, const std::optional<Extent> &limit) {
  return {.overlapThreshold = n.scalar(threshold, n.builder.getF32Type()),
          .limit = n.size(limit.value_or(maxDimension))};
}

/// `x[i, positions[i, j]]`, for `x` with any axes after those.
Value pickPerImage(Node &n, Value x, Value positions) {
  Axes sources = indexedOn(1, rankOf(x));
  Shape shape = shapeOf(positions);
  Shape placed = shape;
  for (int64_t axis : axisRange(2, rankOf(x)))
    shape.push_back(shapeOf(x)[axis]);
  placed.resize(shape.size(), 1);
  return n.gather(x, n.reshape(positions, placed), sources, shape);
}

/// The boxes that score enough for each class, the best first: `[images, classes, N]`.
struct Candidates {
  explicit Candidates(Node &n) {
    Value given = boxesInput(n, "BBoxes", 3);
    Shape in = shapeOf(given);
    Value all = n.floatInput("Scores");
    Value threshold = n.like(all, n.real("score_threshold", 0));
    Value passes;
    isPerClass = rankOf(all) == 2;
    if (isPerClass) {
      all = n.transpose(n.reshape(all, {in[0], in[1]}), {1, 0});
      Extent images = imagesOfRows(n);
      Value isOwn = n.compare(Eq, n.along(n.iota(images), 0, 3), ownersOfRows(n, in[0]));
      all = n.broadcast(all, {images, in[1], in[0]});
      passes = both(n, n.compare(Gt, all, threshold), isOwn);
    } else {
      n.ignore({"RoisNum"});
      Shape shape = shapeOf(n.inputOfRank("Scores", 3));
      n.requireEqual(in[0], shape[0], "the batches of the boxes and of the scores");
      n.requireEqual(in[1], shape[2], "the numbers of boxes and of scores");
      passes = n.compare(Gt, all, threshold);
    }
    Value label = n.positions(shapeOf(all), 1);
    passes = both(n, passes, n.compare(Ne, label, n.size(n.integer("background_label", 0))));
    Ranking ranking = rankCandidates(n, n.sizes, all, passes, limitOf(n, "nms_top_k"));
    Shape shape = shapeOf(ranking.positions);
    isKept = ranking.isCandidate;
    scores = n.gather(all, ranking.positions, {0, 1, -1}, shape);
    indices = isPerClass ? n.add(n.mul(ranking.positions, n.size(in[1])), label)
                         : n.add(ranking.positions, n.mul(n.positions(shape, 0), n.size(in[1])));
    everyBox = n.reshape(given, {in[0] * in[1], 4});
    boxes = n.take(everyBox, 0, indices);
    margin = n.flag("normalized", true) ? 0 : 1;
  }

  /// Whether the op was given `[rows, classes]` scores, with a box for each.
  bool isPerClass;
  float margin;
  Value everyBox;
  /// Into `everyBox`.
  Value indices;
  Value boxes;
  Value scores;
  Value isKept;
};

enum class Order : uint8_t { ByScore, ByClass };

/// Sets 'Index' and `countSlot` for the best that are kept in each image, and returns their rows:
/// the class, the score and the box.
Value listDetections(Node &n, const Candidates &c, Order order, StringRef countSlot) {
  Value scores = n.mergeAxes(c.scores, 1);
  Value indices = n.mergeAxes(c.indices, 1);
  Value perClass = n.size(shapeOf(c.scores)[2]);
  auto [best, isListed] =
      rankCandidates(n, n.sizes, scores, n.mergeAxes(c.isKept, 1), limitOf(n, "keep_top_k"));
  Extent most = shapeOf(best)[1];
  if (order == Order::ByClass) {
    Value keys = best;
    if (c.isPerClass)
      keys = n.add(n.mul(n.div(best, perClass), n.size(shapeOf(c.everyBox)[0])),
                   pickPerImage(n, indices, best));
    keys = n.select(isListed, keys, n.size(int64_t{1} << 62));
    best = pickPerImage(n, best, n.argsort(keys, most, /*descending=*/false));
  }
  Value listed = nonZeroOffsets(n, n.sizes, isListed);
  auto column = [&](Value x) { return n.insertAxis(n.take(n.mergeAxes(x, 0), 0, listed), 1); };
  Value index = column(pickPerImage(n, indices, best));
  n.setOutput("Index", n.cast(index, n.builder.getI32Type()));
  n.setOutput(countSlot, countPerImage(n, isListed));
  return n.concat({n.cast(column(n.div(best, perClass)), elementOf(scores)),
                   column(pickPerImage(n, scores, best)),
                   n.take(c.everyBox, 0, n.dropAxes(index, 1))},
                  1);
}

Value multiclassNms(Node &n) {
  Candidates c(n);
  // No class can give more than the whole image may have.
  Suppression rules = greedyRules(n, n.real("nms_threshold", 0.3), limitOf(n, "keep_top_k"));
  rules.margin = c.margin;
  rules.decay = static_cast<float>(n.real("nms_eta", 1));
  c.isKept = keptBoxes(n, float32(c.boxes), c.isKept, rules);
  Value rows = listDetections(n, c, Order::ByClass, "NmsRoisNum");
  if (n.outputCount("Index") != 0)
    return rows;
  // The oldest form says that it found nothing with [[-1]].
  Extent none = 1 - minOf(shapeOf(rows)[0], 1);
  return n.pad(rows, {0, 0}, {none, -5 * none}, n.like(rows, -1));
}

/// `[N, N]` from `[N, 4]`, by the rule that `ingot.suppress` has with a margin.
Value overlapsOf(Node &n, Value boxes, double margin) {
  Value zero = n.like(boxes, 0);
  Value shared;
  for (int64_t axis : {0, 1}) {
    Value low = fields(n, boxes, axis, 1);
    Value high = fields(n, boxes, axis + 2, 1);
    Value otherLow = n.transpose(low, {1, 0});
    Value otherHigh = n.transpose(high, {1, 0});
    Value meets = both(n, n.compare(Le, otherLow, high), n.compare(Le, low, otherHigh));
    Value side = n.binary(BinaryKind::Min, high, otherHigh);
    side = n.sub(side, n.binary(BinaryKind::Max, low, otherLow));
    side = n.select(meets, n.add(side, n.like(boxes, margin)), zero);
    shared = shared ? n.mul(shared, side) : side;
  }
  Value areas = areaOf(n, boxes, margin);
  Value ratio = n.div(shared, n.sub(n.add(areas, n.transpose(areas, {1, 0})), shared));
  return n.select(n.compare(Eq, shared, zero), zero, ratio);
}

/// What Matrix NMS multiplies the score of each of `[N, 4]` by, the best first.
Value decayOf(Node &n, Value boxes, double margin) {
  Value zero = n.like(boxes, 0);
  Value one = n.like(boxes, 1);
  Value overlaps = overlapsOf(n, boxes, margin);
  Value column = n.positions(shapeOf(overlaps), 1);
  Value isBetter = n.compare(Lt, column, n.positions(shapeOf(overlaps), 0));
  Value counted = n.select(both(n, isBetter, n.compare(Gt, overlaps, zero)), overlaps, zero);
  Value worst = n.transpose(n.reduce(ReduceKind::Max, counted, 1), {1, 0});
  Value decay;
  double sigma = n.real("gaussian_sigma", 2);
  if (n.flag("use_gaussian")) {
    Value squared = n.mul(worst, worst);
    decay = n.unary(UnaryKind::Exp, n.times(n.sub(squared, n.mul(overlaps, overlaps)), sigma));
  } else {
    Value rest = n.sub(one, overlaps);
    decay = n.div(rest, n.sub(one, worst));
  }
  // Equal boxes give 0 / 0, which does not count.
  decay = n.select(both(n, isBetter, n.compare(Lt, decay, one)), decay, one);
  return n.dropAxes(n.reduce(ReduceKind::Min, decay, 1), 1);
}

Value matrixNms(Node &n) {
  n.inputOfRank("Scores", 3);
  Candidates c(n);
  Shape shape = shapeOf(c.scores);
  Extent rows = shape[0] * shape[1];
  Value boxes = n.reshape(c.boxes, {rows, shape[2], 4});
  Value counts = countPerImage(n, n.reshape(c.isKept, {rows, shape[2]}));
  // The work is quadratic and most classes have few candidates, so each is done at its own size.
  Value decay = repeat(n, n.sizes, rows, {}, [&](const Extent &row, ValueRange) {
    Extent count = n.sizes.bind(n, rowAt(n, counts, row), 0, Signs::NeverNegative);
    Value own = decayOf(n, n.sliceAxis(rowAt(n, boxes, row), 0, 0, count), c.margin);
    return Tensors{n.pad(own, Extent(0), shape[2] - count)};
  })[0];
  c.scores = n.mul(c.scores, n.reshape(decay, shape));
  c.isKept =
      both(n, c.isKept, n.compare(Gt, c.scores, n.like(c.scores, n.real("post_threshold", 0))));
  return listDetections(n, c, Order::ByScore, "RoisNum");
}

/// The boxes come sorted.
Value plainNms(Node &n) {
  Value boxes = float32(boxesInput(n, "Boxes", 2));
  Value all = n.broadcast(n.scalar(1, n.builder.getI1Type()), shapeOf(boxes)[0]);
  Suppression rules = greedyRules(n, n.real("iou_threshold", 1), std::nullopt);
  return nonZeroOffsets(n, n.sizes, keptBoxes(n, boxes, all, rules));
}

/// The first version is told by how much each image was scaled, and measures boxes before that.
void generateProposals(Node &n, bool isScaled) {
  Shape in = shapeOf(n.inputOfRank("Scores", 4));
  Extent total = in[1] * in[2] * in[3];
  auto channelsLast = [&](StringRef slot, ArrayRef<Extent> shape) {
    return n.reshape(n.moveAxis(float32(n.inputOfRank(slot, 4)), 1, 3), shape);
  };
  Extent count = minOf(total, limitOf(n, "pre_nms_topN", 1).value_or(total));
  auto [scores, best] = topK(n, channelsLast("Scores", {in[0], total}), 1, count, /*largest=*/true);
  auto ofAnchors = [&](StringRef slot) {
    return n.take(n.reshape(n.input(slot), {total, 4}), 0, best);
  };
  Value deltas = pickPerImage(n, channelsLast("BboxDeltas", {in[0], total, 4}), best);
  deltas = n.mul(ofAnchors("Variances"), deltas);
  float margin = isScaled || n.flag("pixel_offset", true) ? 1 : 0;
  Value image = n.insertAxis(
      imageSides(n, isScaled ? "ImInfo" : "ImShape", in[0], isScaled ? 3 : 2, elementOf(scores)),
      1);
  Value boxes = decodeBoxes(n, ofAnchors("Anchors"), deltas, margin, std::log(1000.0 / 16));
  boxes = clipBoxes(n, boxes, image, margin);

  Value sides = sidesOf(n, boxes);
  if (isScaled)
    sides = n.div(sides, n.insertAxis(fields(n, n.input("ImInfo"), 2, 1), 1));
  Value isLarge = n.compare(Ge, n.add(sides, n.like(sides, margin)),
                            n.like(sides, std::max(n.real("min_size", 0.1), 1.0)));
  Value isKept = n.dropAxes(n.reduce(ReduceKind::Min, isLarge, 2), 2);
  double threshold = n.real("nms_thresh", 0.5);
  Suppression rules = greedyRules(n, threshold, limitOf(n, "post_nms_topN", 1));
  rules.margin = margin;
  rules.decay = static_cast<float>(n.real("eta", 1));
  if (threshold > 0)
    isKept = keptBoxes(n, boxes, isKept, rules);

  // An image that is left with no box gets one of zeros.
  Value isBare =
      n.compare(Eq, n.insertAxis(countPerImage(n, isKept), 1), n.scalar(0, n.builder.getI32Type()));
  isKept = n.concat({isKept, isBare}, 1);
  Value listed = nonZeroOffsets(n, n.sizes, isKept);
  auto rows = [&](Value x) {
    x = n.pad(x, {0, 0, 0}, {0, 1, 0});
    return n.take(n.reshape(x, {in[0] * (count + 1), shapeOf(x)[2]}), 0, listed);
  };
  n.setOutput("RpnRois", rows(boxes));
  n.setOutput("RpnRoiProbs", rows(n.insertAxis(scores, 2)));
  n.setOutput("RpnRoisNum", countPerImage(n, isKept));
}

} // namespace

void addSuppression(OperatorTable &table) {
  for (StringRef type : {"multiclass_nms", "multiclass_nms2", "multiclass_nms3"})
    table.add(type, multiclassNms);
  table.add("matrix_nms", matrixNms);
  table.add("nms", plainNms, "KeepBoxesIdxs");
  table["generate_proposals"] = [](Node &n) { generateProposals(n, /*isScaled=*/true); };
  table["generate_proposals_v2"] = [](Node &n) { generateProposals(n, /*isScaled=*/false); };

  table.spell("multiclass_nms3",
              {"multiclass_nms3", "BBoxes Scores RoisNum", "Out Index NmsRoisNum"});
  table.spell("matrix_nms", {"matrix_nms", "BBoxes Scores", "Out Index RoisNum"});
  table.spell("nms", {"nms", "Boxes", "KeepBoxesIdxs", "threshold iou_threshold"});
  table.spell("generate_proposals",
              {"generate_proposals_v2", "Scores BboxDeltas ImShape Anchors Variances",
               "RpnRois RpnRoiProbs RpnRoisNum",
               "pre_nms_top_n pre_nms_topN post_nms_top_n post_nms_topN"});
}

} // namespace ingot::paddle
