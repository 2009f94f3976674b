#include "lowering/cpu/WinogradPrepare.h"

#include "lowering/PrepareAnchors.h"
#include "lowering/cpu/ProductLayout.h"
#include "lowering/cpu/WinogradPlan.h"

using namespace mlir;

namespace ingot {
namespace {

/// A convolution with one spatial axis counts as one with a single column.
struct Layer {
  WinogradPlan direct;
  int64_t images = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t outputs = 0;
};

// Costs are in multiply-adds of a panel's width.
constexpr double weightFromMemory = 20;
constexpr double storedSum = 3;
constexpr double transformedPlane = 9;
constexpr double finishedOutput = 3;

/// Weights arrive while the products run, but never quite for free.
double overlapped(double products, double weights) {
  double memory = weights * weightFromMemory;
  return std::max(products, memory) + (std::min(products, memory) / 8);
}

double panelsIn(int64_t channels) {
  return static_cast<double>(llvm::divideCeil(channels, panelWidth));
}

double directCost(const Layer &layer) {
  double weights =
      panelsIn(layer.outputs) * layer.channels * layer.direct.rows.taps * layer.direct.columns.taps;
  return overlapped(weights * layer.images * layer.height * layer.width, weights);
}

double costOf(const WinogradPlan &plan, const Layer &layer) {
  int64_t depth = layer.channels * plan.tapsInDepth();
  double tiles = static_cast<double>(layer.images) * *plan.rows.tilesFor(layer.height).constant() *
                 *plan.columns.tilesFor(layer.width).constant();
  double panels = panelsIn(layer.outputs);
  double planes = plan.planes();
  double transforms = (planes * (panelsIn(depth) + panels) * transformedPlane) +
                      (panels * plan.rows.tile * plan.columns.tile * finishedOutput);
  double sums = panels * planes * storedSum;
  double weights = planes * depth * panels;
  double products = tiles * weights;
  if (plan.plainFilter) {
    constexpr double withFilterTransform = 1.45;
    products = std::ceil(tiles / WinogradPlan::plainTiles) * WinogradPlan::plainTiles * weights *
               withFilterTransform;
    weights = panels * depth * plan.rows.taps * plan.columns.taps;
  }
  return overlapped(products, weights) + (tiles * (transforms + sums));
}

SmallVector<WinogradAxis> choicesFor(WinogradAxis axis) {
  // The transforms are unrolled, and their code grows with the planes.
  constexpr int64_t mostPlanes = 13;
  SmallVector<WinogradAxis> choices{axis};
  if (axis.taps > axis.stride && (axis.stride == 1 || axis.dilation == 1))
    for (++axis.tile; axis.points() <= WinogradAxis::mostPoints && axis.planes() <= mostPlanes;
         ++axis.tile)
      choices.push_back(axis);
  return choices;
}

/// How many times its largest operand a result of `matrix` can be.
double gainOf(const Matrix &matrix) {
  double most = 0;
  for (const auto &row : matrix)
    most = std::max(most, llvm::sum_of(llvm::map_range(row, [](double x) { return std::abs(x); })));
  return most;
}

/// The transformed operands must fit in 16 bits. The sums may wrap, but dividing them by the plan's
/// multiple recovers only the bits that its power of two has left.
bool staysExact(const WinogradPlan &plan, const Layer &layer) {
  constexpr double largestInput = 255;
  constexpr double largestWeight = 128;
  for (const WinogradAxis &axis : {plan.rows, plan.columns})
    if (axis.tile > 1 && (axis.stride > 1 || axis.points() > WinogradAxis::mostExactPoints))
      return false;
  WinogradMatrices down = plan.matricesOf(plan.rows);
  WinogradMatrices across = plan.matricesOf(plan.across());
  auto terms = static_cast<double>(layer.channels * plan.rows.taps * plan.columns.taps);
  int lostBits = llvm::countr_zero(static_cast<uint64_t>(plan.multiple()));
  return largestInput * gainOf(down.input) * gainOf(across.input) < 0x1p15 &&
         largestWeight * gainOf(down.filter) * gainOf(across.filter) < 0x1p15 &&
         largestInput * largestWeight * terms < std::exp2(31 - lostBits);
}

/// The errors of the two axes multiply. F(6,3) on both would be several times as far off as F(4,3),
/// which a deep network can magnify past the tolerance.
bool staysAccurate(const WinogradPlan &plan) {
  constexpr int64_t mostPointsTogether = 12;
  return plan.rows.tile == 1 || plan.columns.tile == 1 ||
         plan.rows.points() + plan.columns.points() <= mostPointsTogether;
}

SmallVector<WinogradPlan, 0> plansFor(const Layer &layer) {
  constexpr int64_t mostPlanes = 81;
  SmallVector<WinogradPlan, 0> plans;
  for (const WinogradAxis &rows : choicesFor(layer.direct.rows))
    for (const WinogradAxis &columns : choicesFor(layer.direct.columns)) {
      WinogradPlan plan{.rows = rows, .columns = columns, .exact = layer.direct.exact};
      if (rows.tile * columns.tile == 1 || plan.planes() > mostPlanes ||
          layer.channels * plan.tapsInDepth() < panelWidth ||
          !(plan.exact ? staysExact(plan, layer) : staysAccurate(plan)))
        continue;
      plans.push_back(plan);
      auto isF43 = [](const WinogradAxis &axis) {
        return axis.tile == 4 && axis.taps == 3 && axis.stride == 1;
      };
      if (!plan.exact && isF43(rows) && isF43(columns) &&
          layer.channels % WinogradPlan::plainChannels == 0)
        plans.push_back({rows, columns, /*plainFilter=*/true});
    }
  return plans;
}

std::optional<WinogradPlan> choosePlan(const Layer &layer) {
  // A small gain is not worth the larger weights and errors.
  // Bytes become words, and so grow twice as much.
  double worthwhile = layer.direct.exact ? 0.7 : 0.85;
  double least = directCost(layer) * worthwhile;
  std::optional<WinogradPlan> best;
  for (const WinogradPlan &plan : plansFor(layer))
    if (double cost = costOf(plan, layer); cost < least)
      std::tie(best, least) = std::pair(plan, cost);
  return best;
}

/// Multiplies `matrix` into the first axis of `filter`.
Value transformFilter(GraphBuilder &g, Value filter, const Matrix &matrix) {
  SmallVector<int64_t> shape(rankOf(filter), 1);
  shape[0] = static_cast<int64_t>(matrix.size());
  auto type = RankedTensorType::get(shape, g.builder.getF32Type());
  Value sum;
  for (int64_t tap : llvm::seq<int64_t>(matrix.front().size())) {
    auto column =
        llvm::map_to_vector(matrix, [&](const auto &row) { return static_cast<float>(row[tap]); });
    Value term = g.mul(
        g.sliceAxis(filter, 0, tap, 1),
        g.cast(g.constant(DenseElementsAttr::get(type, ArrayRef(column))), elementOf(filter)));
    sum = sum ? g.add(sum, term) : term;
  }
  return sum;
}

Value panelsOf(GraphBuilder &g, Value filter, const WinogradPlan &plan, const Layer &layer) {
  int64_t depth = layer.channels * plan.tapsInDepth();
  int64_t taps = plan.rows.taps * plan.across().taps;
  if (plan.plainFilter) {
    filter = g.moveAxis(g.reshape(filter, {taps, depth, layer.outputs}), 0, 1);
    return packIntoPanels(g, g.reshape(filter, {1, depth * taps, layer.outputs}));
  }
  // Packing gathers its elements one by one, so it goes first, while they are few.
  filter = packIntoPanels(g, g.reshape(filter, {taps, depth, layer.outputs}));
  Shape shape = shapeOf(filter);
  filter = g.reshape(filter, {plan.rows.taps, plan.across().taps, shape[1] * depth * panelWidth});
  for (const WinogradAxis &axis : {plan.across(), plan.rows})
    filter = transformFilter(g, g.moveAxis(filter, 1, 0), plan.matricesOf(axis).filter);
  shape[0] = plan.planes();
  if (!plan.exact)
    return g.reshape(filter, shape);
  filter = g.reshape(filter, {shape[0], shape[1], depth / 2, 2, panelWidth});
  return regroupAxes(g, g.moveAxis(filter, 3, 4), 3, 2, {2 * panelWidth});
}

Value prepare(GraphBuilder &g, ConvOp op, const Tuning &tuning, ParameterAnalysis &parameters,
              bool exact, function_ref<std::pair<Value, Value>()> operands) {
  Window window = op.window();
  size_t rank = window.taps.size();
  if (op.getGroups() != 1 || rank > 2 || !parameters.isParameterOnly(op.getFilter()))
    return {};
  Shape input = shapeOf(op.getInput());
  Shape result = shapeOf(op.getType());
  if (rank == 1) {
    input.insert(input.end() - 1, 1);
    result.insert(result.end() - 1, 1);
    window.low.push_back(0);
  }
  auto axis = [&](size_t number) {
    return number < rank ? WinogradAxis{1, window.taps[number], window.strides[number],
                                        window.dilations[number]}
                         : WinogradAxis();
  };
  ArrayRef<int64_t> channels = op.getFilter().getType().getShape().take_back(2);
  Layer layer{.direct = {.rows = axis(0), .columns = axis(1), .exact = exact},
              .images = tuning.typical(result[0]),
              .height = tuning.typical(result[1]),
              .width = tuning.typical(result[2]),
              .channels = channels[0],
              .outputs = channels[1]};
  std::optional<WinogradPlan> plan = choosePlan(layer);
  if (!plan)
    return {};
  input.back() = layer.channels;
  auto [image, filter] = operands();
  image = g.reshape(image, input);
  SmallVector<NamedAttribute> attributes = plan->attributes(g.builder);
  attributes.emplace_back("low", ExtentsAttr::get(g.builder.getContext(), window.low));
  return g.create<WinogradConvOp>(tensorType(result, elementOf(image)),
                                  ValueRange{image, panelsOf(g, filter, *plan, layer)},
                                  ArrayRef(attributes));
}

} // namespace

Value prepareWinograd(GraphBuilder &g, ConvOp op, const Tuning &tuning,
                      ParameterAnalysis &parameters) {
  if (!elementOf(op).isF32())
    return {};
  return prepare(g, op, tuning, parameters, /*exact=*/false,
                 [&] { return std::pair<Value, Value>(op.getInput(), op.getFilter()); });
}

Value prepareExactWinograd(GraphBuilder &g, ConvOp op, const Tuning &tuning,
                           ParameterAnalysis &parameters,
                           function_ref<std::pair<Value, Value>()> operands) {
  // The widest vector must fit in the channels, which are multiplied in pairs.
  int64_t channels = op.getFilter().getType().getShape().take_back(2).front();
  if (channels < 2 * panelWidth || channels % 2 != 0)
    return {};
  return prepare(g, op, tuning, parameters, /*exact=*/true, operands);
}

} // namespace ingot
