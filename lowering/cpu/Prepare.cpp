// Spells products and convolutions in the ops that have CPU kernels. Whatever this does to weights
// is ordinary ops too, which hoisting then moves to compile time.
#include "dialects/GraphBuilder.h"
#include "lowering/Lowering.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace ingot {
namespace {

/// `[batch..., rows..., depth...]` times `[batch..., K, N]`.
Value multiplyPacked(GraphBuilder &g, Value lhs, Value rhs, int64_t depthRank = 1) {
  Shape shape = shapeOf(rhs);
  Extent columns = shape.back();
  Extent panels = ceilDiv(columns, panelWidth);
  Shape none(shape.size(), 0);
  Shape high = none;
  high.back() = panels * panelWidth - columns;
  shape.back() = panels;
  shape.push_back(panelWidth);
  int64_t depthAxis = rankOf(rhs) - 2;
  Value packed = g.moveAxis(g.reshape(g.pad(rhs, none, high), shape), depthAxis, depthAxis + 1);
  return g.create<PackedMatMulOp>(tensorType({columns}, elementOf(lhs)), lhs, packed, depthRank);
}

/// Batch axes that the right side does not vary over are more rows, which share its panels.
Value prepareMatMul(GraphBuilder &g, MatMulOp op) {
  Shape shape = shapeOf(op.getRhs());
  while (shape.size() > 2 && shape[shape.size() - 3] == 1)
    shape.erase(shape.end() - 3);
  return multiplyPacked(g, op.getLhs(), g.reshape(op.getRhs(), shape));
}

/// Repeating each channel makes a convolution with several filters for each plainly depthwise.
Value prepareDepthwise(GraphBuilder &g, ConvOp op) {
  Shape shape = shapeOf(op.getInput());
  auto groups = static_cast<int64_t>(op.getGroups());
  int64_t outputs = op.getFilter().getType().getShape().back();
  shape.back() = groups;
  shape.push_back(1);
  Value input = g.reshape(op.getInput(), shape);
  shape.back() = outputs / groups;
  input = g.broadcast(input, shape);
  shape.pop_back();
  shape.back() = outputs;
  return g.conv(g.reshape(input, shape), op.getFilter(), op.window(), outputs);
}

/// The windows are a view that the tile reads through, so only the padding is a copy.
Value prepareDirectConv(GraphBuilder &g, ConvOp op) {
  Window window = op.window();
  auto rank = static_cast<int64_t>(window.taps.size());
  auto overAllAxes = [](Shape spatial) {
    spatial.insert(spatial.begin(), 0);
    spatial.push_back(0);
    return spatial;
  };
  Value padded = g.pad(op.getInput(), overAllAxes(window.low), overAllAxes(window.high));
  Value windows =
      g.create<WindowsOp>(padded.getType(), padded, window.taps, window.strides, window.dilations);

  Shape filter = shapeOf(op.getFilter());
  Extent depth = product(ArrayRef(filter).drop_back());
  auto groups = static_cast<int64_t>(op.getGroups());
  if (groups == 1)
    return multiplyPacked(g, windows, g.reshape(op.getFilter(), {depth, filter.back()}), rank + 1);

  Shape split = shapeOf(windows);
  split.back() = groups;
  split.push_back(filter[rank]);
  Value lhs = g.moveAxis(g.reshape(windows, split), (2 * rank) + 1, 0);
  Value rhs = g.reshape(op.getFilter(), {depth, groups, floorDiv(filter.back(), groups)});
  return g.moveAxis(multiplyPacked(g, lhs, g.moveAxis(rhs, 1, 0), rank + 1), 0, rank + 1);
}

bool dependsOnParametersAlone(Value value) {
  SmallVector<Value> waiting{value};
  llvm::DenseSet<Value> seen;
  while (!waiting.empty()) {
    Operation *op = waiting.pop_back_val().getDefiningOp();
    if (!op || !isMemoryEffectFree(op))
      return false;
    for (Value operand : op->getOperands())
      if (seen.insert(operand).second)
        waiting.push_back(operand);
  }
  return true;
}

/// The output tile, or nothing where a direct convolution is the better.
std::optional<int64_t> winogradTileFor(ConvOp op) {
  Window window = op.window();
  auto allAre = [](ArrayRef<int64_t> values, int64_t wanted) {
    return values == ArrayRef<int64_t>{wanted, wanted};
  };
  auto isSlight = [](const Extent &pad) { return pad == 0 || pad == 1; };
  ArrayRef<int64_t> channels = op.getFilter().getType().getShape().take_back(2);
  if (!elementOf(op).isF32() || op.getGroups() != 1 || !allAre(window.taps, 3) ||
      !allAre(window.strides, 1) || !allAre(window.dilations, 1) ||
      !llvm::all_of(window.low, isSlight) || !llvm::all_of(window.high, isSlight) ||
      std::min(channels[0], channels[1]) < panelWidth || !dependsOnParametersAlone(op.getFilter()))
    return std::nullopt;

  // The larger tile multiplies less, but its weights are larger and must serve enough tiles.
  Shape shape = shapeOf(op.getType());
  for (auto [tile, fewest] : {std::pair(4, 12), std::pair(2, 6)})
    if (!provablyLess(ceilDiv(shape[1], tile) * ceilDiv(shape[2], tile), fewest))
      return tile;
  return std::nullopt;
}

/// Applies Winograd's filter transform to the first axis of `[3, ...]`.
Value transformFilter(GraphBuilder &g, Value filter, int64_t tile) {
  constexpr std::array<float, 12> small{2, 0, 0, 1, 1, 1, 1, -1, 1, 0, 0, 2};
  constexpr std::array<float, 18> large{6, 0, 0, -4, -4, -4, -4, 4, -4,
                                        1, 2, 4, 1,  -2, 4,  0,  0, 24};
  ArrayRef<float> weights = tile == 2 ? ArrayRef<float>(small) : ArrayRef<float>(large);
  Type f32 = g.builder.getF32Type();
  Shape shape(rankOf(filter), 1);
  shape[0] = tile + 2;
  Value matrix =
      g.constant(DenseElementsAttr::get(RankedTensorType::get({tile + 2, 3}, f32), weights));
  Value sum;
  for (int64_t tap : llvm::seq<int64_t>(3)) {
    Value term =
        g.mul(g.sliceAxis(filter, 0, tap, 1), g.reshape(g.sliceAxis(matrix, 1, tap, 1), shape));
    sum = sum ? g.add(sum, term) : term;
  }
  return g.div(sum, g.scalar(tile == 2 ? 2 : 24, f32));
}

Value prepareWinograd(GraphBuilder &g, ConvOp op, int64_t tile) {
  Shape shape = shapeOf(op.getType());
  Type element = elementOf(op);
  Extent channels = shapeOf(op.getFilter())[2];
  int64_t planes = (tile + 2) * (tile + 2);
  Value filter = op.getFilter();
  for (int pass = 0; pass < 2; ++pass)
    filter = transformFilter(g, g.moveAxis(filter, 1, 0), tile);
  filter = g.reshape(filter, {planes, channels, shape[3]});

  Shape tiles{shape[0], ceilDiv(shape[1], tile), ceilDiv(shape[2], tile), planes, channels};
  Value input =
      g.create<WinogradInputOp>(tensorType(tiles, element), op.getInput(), tile, op.getLow());
  Value products = g.moveAxis(multiplyPacked(g, g.moveAxis(input, 3, 0), filter), 0, 3);
  return g.create<WinogradOutputOp>(op.getType(), products, tile);
}

/// Sums of 16-bit floats are kept in f32.
Operation *widenNarrowFloats(IRRewriter &rewriter, Operation *anchor) {
  Type element = elementOf(anchor->getResult(0));
  if (!element.isF16() && !element.isBF16())
    return anchor;
  GraphBuilder g(rewriter, anchor->getLoc());
  auto operands = llvm::map_to_vector(anchor->getOperands(), [&](Value operand) {
    return elementOf(operand) == element ? g.cast(operand, rewriter.getF32Type()) : operand;
  });
  Value wide = g.rebuild(anchor, operands);
  rewriter.replaceOp(anchor, g.reshape(g.cast(wide, element), shapeOf(anchor->getResult(0))));
  return wide.getDefiningOp();
}

struct PrepareForCpuPass final : PassWrapper<PrepareForCpuPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrepareForCpuPass)

  explicit PrepareForCpuPass(PreparationOptions options) : options(options) {}

  [[nodiscard]] StringRef getArgument() const override { return "ingot-prepare-for-cpu"; }
  [[nodiscard]] StringRef getDescription() const override {
    return "Packs products, and turns convolutions into products";
  }

  Value prepare(GraphBuilder &g, Operation *anchor) const {
    if (auto matmul = dyn_cast<MatMulOp>(anchor))
      return prepareMatMul(g, matmul);
    auto conv = dyn_cast<ConvOp>(anchor);
    if (!conv)
      return {};
    if (conv.getGroups() > 1 && conv.getFilter().getType().getShape().take_back(2)[0] == 1)
      return prepareDepthwise(g, conv);
    std::optional<int64_t> tile = options.winograd ? winogradTileFor(conv) : std::nullopt;
    return tile ? prepareWinograd(g, conv, *tile) : prepareDirectConv(g, conv);
  }

  void runOnOperation() override {
    SmallVector<Operation *> anchors;
    getOperation().walk([&](Operation *op) {
      if (op->hasTrait<Anchor>() && !isa<GroupOp>(op->getParentOp()))
        anchors.push_back(op);
    });
    IRRewriter rewriter(&getContext());
    for (Operation *anchor : anchors) {
      rewriter.setInsertionPoint(anchor);
      anchor = widenNarrowFloats(rewriter, anchor);
      rewriter.setInsertionPoint(anchor);
      GraphBuilder g(rewriter, anchor->getLoc());
      if (Value prepared = prepare(g, anchor))
        rewriter.replaceOp(anchor, g.reshape(prepared, shapeOf(anchor->getResult(0))));
    }
  }

  PreparationOptions options;
};

} // namespace

std::unique_ptr<Pass> createPrepareForCpuPass(PreparationOptions options) {
  return std::make_unique<PrepareForCpuPass>(options);
}

} // namespace ingot
