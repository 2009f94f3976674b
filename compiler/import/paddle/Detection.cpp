// Ops that encode, clip, compare and distribute boxes.
#include "compiler/import/paddle/Detection.h"

#include "compiler/import/Attributes.h"
#include "compiler/import/Boxes.h"
#include "compiler/import/Formulas.h"
#include "compiler/import/Selection.h"
#include "compiler/import/paddle/Families.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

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
  size = n.div(size, n.like(size, static_cast<double>(n.positive("refer_scale"))));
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

SmallVector<double> realsOfLength(Node &n, StringRef name, size_t length) {
  SmallVector<double> values = n.reals(name);
  requireLength(name, values.size(), length);
  return values;
}

Value boxesInput(Node &n, StringRef slot, int64_t rank) {
  Value boxes = n.floatInputOfRank(slot, rank);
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
  table["distribute_fpn_proposals"] = distributeProposals;
  table.add("box_coder", boxCoder, "OutputBox");
  table.add("box_clip", boxClip, "Output");
  table.add("iou_similarity", iouSimilarity);

  table.spell("distribute_fpn_proposals", {"distribute_fpn_proposals", "FpnRois RoisNum",
                                           "MultiFpnRois MultiLevelRoIsNum RestoreIndex"});
  table.spell("box_coder", {"box_coder", "PriorBox PriorBoxVar TargetBox", "OutputBox"});
  table.spell("box_clip", {"box_clip", "Input ImInfo", "Output"});
}

} // namespace ingot::paddle
