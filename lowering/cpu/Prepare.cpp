// Spells products and convolutions in the ops that have CPU kernels. Whatever this does to weights
// is ordinary ops too, which hoisting then moves to compile time.
#include "dialects/GraphBuilder.h"
#include "dialects/ParameterAnalysis.h"
#include "lowering/IndexMaps.h"
#include "lowering/Lowering.h"
#include "lowering/Signature.h"
#include "lowering/Tuning.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace ingot {
namespace {

/// Pads one axis with zeros at its end.
Value extendAxis(GraphBuilder &g, Value input, int64_t axis, const Extent &amount) {
  Shape none(rankOf(input), 0);
  Shape high = none;
  high[axis] = amount;
  return g.pad(input, none, high);
}

Value regroupAxes(GraphBuilder &g, Value input, int64_t axis, int64_t count,
                  ArrayRef<Extent> extents) {
  Shape shape = shapeOf(input);
  shape.insert(shape.erase(shape.begin() + axis, shape.begin() + axis + count), extents.begin(),
               extents.end());
  return g.reshape(input, shape);
}

Value packIntoPanels(GraphBuilder &g, Value rhs) {
  int64_t last = rankOf(rhs) - 1;
  Extent columns = shapeOf(rhs).back();
  Extent panels = ceilDiv(columns, panelWidth);
  Value padded = extendAxis(g, rhs, last, panels * panelWidth - columns);
  return g.moveAxis(regroupAxes(g, padded, last, 1, {panels, panelWidth}), last - 1, last);
}

/// `[batch..., rows..., depth...]` times `[batch..., K, N]`.
Value multiplyPacked(GraphBuilder &g, Value lhs, Value rhs, int64_t depthRank = 1) {
  return g.create<PackedMatMulOp>(tensorType({shapeOf(rhs).back()}, elementOf(lhs)), lhs,
                                  packIntoPanels(g, rhs), depthRank);
}

/// The parameter whose transpose is `rhs`, if there is one.
Value transposedParameter(Value rhs) {
  Shape indices = indicesOf(shapeOf(rhs));
  Shape swapped{indices.back(), indices[indices.size() - 2]};
  Shape shape{shapeOf(rhs).back(), shapeOf(rhs)[indices.size() - 2]};
  for (; isa_and_present<ReshapeOp, TransposeOp>(rhs.getDefiningOp());
       rhs = rhs.getDefiningOp()->getOperand(0))
    indices = sourceIndices(rhs.getDefiningOp(), indices);
  auto parameter = rhs.getDefiningOp<ParameterOp>();
  return parameter && !parameter.getIsMutable() && shapeOf(rhs) == shape && indices == swapped
             ? rhs
             : Value();
}

/// The panel and the lane of the column that a gather's `index` names. An index that is out of
/// range gives a panel that is too, and never a column of the padding.
SmallVector<Value> placeInPanels(GraphBuilder &g, Value index, const Extent &columns) {
  Type i64 = g.builder.getI64Type();
  auto number = [&](const Extent &value) { return g.extents(value, {}, i64); };
  auto isLess = [&](Value a, Value b) { return g.compare(CompareKind::Lt, a, b); };
  index = g.cast(index, i64);
  Value column = g.select(isLess(index, number(0)), g.add(index, number(columns)), index);
  Value outside = number(columns);
  Value panel =
      g.select(isLess(column, number(columns)), g.div(column, number(panelWidth)), outside);
  return {g.select(isLess(column, number(0)), outside, panel),
          g.binary(BinaryKind::And, column, number(panelWidth - 1))};
}

/// A language model multiplies by the table that it looks its tokens up in. Looking them up in the
/// product's panels leaves one copy of it.
void shareTiedEmbedding(IRRewriter &rewriter, MatMulOp product) {
  Value table = transposedParameter(product.getRhs());
  if (!table || !elementOf(table).isF32())
    return;
  for (Operation *user : llvm::to_vector(table.getUsers())) {
    auto lookup = dyn_cast<GatherOp>(user);
    if (!lookup || lookup.getSources()[0] >= 0 || lookup.getSources()[1] < 0 ||
        elementOf(lookup.getIndices().front()).isUnsignedInteger())
      continue;
    rewriter.setInsertionPoint(lookup);
    GraphBuilder g(rewriter, lookup.getLoc());
    Value panels = packIntoPanels(g, g.transpose(table, {1, 0}));
    Value found = g.gather(panels, placeInPanels(g, lookup.getIndices().front(), shapeOf(table)[0]),
                           {-1, lookup.getSources()[1], -1}, shapeOf(lookup.getType()));
    rewriter.replaceOp(lookup, found);

    // Spelled alike, the two packings merge.
    rewriter.setInsertionPoint(product);
    product.getRhsMutable().assign(
        g.reshape(g.transpose(table, {1, 0}), shapeOf(product.getRhs())));
  }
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

/// Outputs a stride apart use the same taps. So each of those phases is a plain convolution with
/// its share of the filter, and no product is spent on the zeros between the inputs.
std::pair<Value, Window> splitIntoPhases(GraphBuilder &g, ConvTransposeOp op) {
  Window window = op.window();
  auto rank = static_cast<int64_t>(window.taps.size());
  auto groups = static_cast<int64_t>(op.getGroups());
  Extent outputs = shapeOf(op.getType()).back();
  Value filter = regroupAxes(g, op.getFilter(), rank + 1, 1, {groups, floorDiv(outputs, groups)});
  Window plain{{}, SmallVector<int64_t>(rank, 1), SmallVector<int64_t>(rank, 1), {}, {}};
  for (int64_t axis : llvm::seq(rank)) {
    int64_t taps = window.taps[axis];
    int64_t stride = window.strides[axis];
    int64_t dilated = taps * window.dilations[axis];
    int64_t shared = llvm::divideCeil(window.span(axis), stride);
    filter = regroupAxes(g, filter, axis, 1, {taps, 1});
    filter = extendAxis(g, filter, axis + 1, window.dilations[axis] - 1);
    filter = regroupAxes(g, filter, axis, 2, {dilated});
    filter = extendAxis(g, filter, axis, (shared * stride) - dilated);
    filter = regroupAxes(g, filter, axis, 1, {shared, stride});
    filter = g.moveAxis(filter, axis + 1, rankOf(filter) - 2);

    Shape starts(rankOf(filter), 0);
    SmallVector<int64_t> steps(rankOf(filter), 1);
    std::tie(starts[axis], steps[axis]) = std::pair(shared - 1, -1);
    filter = g.slice(filter, starts, steps, shapeOf(filter));
    plain.taps.push_back(shared);
    plain.low.push_back(shared - 1);
  }
  plain.high = plain.low;
  Extent columns = product(ArrayRef(shapeOf(filter)).drop_front(rank + 1));
  return {regroupAxes(g, filter, rank + 1, rank + 2, {columns}), plain};
}

/// Returns the result, and the plain convolution in it.
std::pair<Value, Operation *> prepareConvTranspose(GraphBuilder &g, ConvTransposeOp op) {
  auto [filter, plain] = splitIntoPhases(g, op);
  auto rank = static_cast<int64_t>(plain.taps.size());
  auto groups = static_cast<int64_t>(op.getGroups());
  Value phases = g.conv(op.getInput(), filter, plain, groups);

  Shape shape = shapeOf(op.getType());
  Shape split{groups};
  llvm::append_range(split, op.getStrides());
  split.push_back(floorDiv(shape.back(), groups));
  SmallVector<int64_t> interleaving{0};
  Shape whole = shape;
  Shape low(shape.size(), 0);
  Shape high = low;
  for (int64_t axis : llvm::seq<int64_t>(1, rank + 1)) {
    interleaving.append({axis, rank + 1 + axis});
    whole[axis] = shapeOf(phases)[axis] * op.getStrides()[axis - 1];
    low[axis] = -op.getLow()[axis - 1];
    high[axis] = shape[axis] - whole[axis] - low[axis];
  }
  interleaving.append({rank + 1, (2 * rank) + 2});
  Value interleaved = g.transpose(regroupAxes(g, phases, rank + 1, 1, split), interleaving);
  return {g.pad(g.reshape(interleaved, whole), low, high), phases.getDefiningOp()};
}

/// The output tile, or nothing where a direct convolution is the better.
std::optional<int64_t> winogradTileFor(ConvOp op, const Tuning &tuning) {
  Window window = op.window();
  auto allAre = [](ArrayRef<int64_t> values, int64_t wanted) {
    return values == ArrayRef<int64_t>{wanted, wanted};
  };
  auto isSlight = [](const Extent &pad) { return pad == 0 || pad == 1; };
  ArrayRef<int64_t> channels = op.getFilter().getType().getShape().take_back(2);
  if (!elementOf(op).isF32() || op.getGroups() != 1 || !allAre(window.taps, 3) ||
      !allAre(window.strides, 1) || !allAre(window.dilations, 1) ||
      !llvm::all_of(window.low, isSlight) || !llvm::all_of(window.high, isSlight) ||
      std::min(channels[0], channels[1]) < panelWidth ||
      !ParameterAnalysis().isParameterOnly(op.getFilter()))
    return std::nullopt;

  // The larger tile multiplies less, but its weights are larger and must serve enough tiles.
  Shape shape = shapeOf(op.getType());
  for (auto [tile, fewest] : {std::pair(4, 12), std::pair(2, 6)})
    if (tuning.typical(shape[0] * ceilDiv(shape[1], tile) * ceilDiv(shape[2], tile)) >= fewest)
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
Value widenNarrowFloats(GraphBuilder &g, Operation *anchor) {
  Type narrow = elementOf(anchor->getResult(0));
  return g.rebuild(anchor, llvm::map_to_vector(anchor->getOperands(), [&](Value operand) {
                     return elementOf(operand) == narrow ? g.cast(operand, g.builder.getF32Type())
                                                         : operand;
                   }));
}

struct PrepareForCpuPass final : PassWrapper<PrepareForCpuPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrepareForCpuPass)

  explicit PrepareForCpuPass(PreparationOptions options) : options(options) {}

  [[nodiscard]] StringRef getArgument() const override { return "ingot-prepare-for-cpu"; }
  [[nodiscard]] StringRef getDescription() const override {
    return "Packs products, and turns convolutions into products";
  }

  Value prepare(GraphBuilder &g, Operation *anchor, const Tuning &tuning) const {
    if (auto matmul = dyn_cast<MatMulOp>(anchor))
      return prepareMatMul(g, matmul);
    auto conv = dyn_cast<ConvOp>(anchor);
    if (!conv)
      return {};
    if (conv.getGroups() > 1 && conv.getFilter().getType().getShape().take_back(2)[0] == 1)
      return prepareDepthwise(g, conv);
    std::optional<int64_t> tile = options.winograd ? winogradTileFor(conv, tuning) : std::nullopt;
    return tile ? prepareWinograd(g, conv, *tile) : prepareDirectConv(g, conv);
  }

  void prepareFunction(func::FuncOp function) {
    SmallVector<Operation *> anchors;
    function.walk([&](Operation *op) {
      if (op->hasTrait<Anchor>() && !isa<GroupOp>(op->getParentOp()))
        anchors.push_back(op);
    });
    Tuning tuning(describeDimensions(function));
    IRRewriter rewriter(&getContext());
    for (Operation *anchor : anchors) {
      GraphBuilder g(rewriter, anchor->getLoc());
      auto replace = [&](Value value, Operation *next) {
        rewriter.replaceOp(anchor, g.reshape(value, shapeOf(anchor->getResult(0))));
        anchor = next;
        if (next)
          rewriter.setInsertionPoint(next);
      };
      if (auto product = dyn_cast<MatMulOp>(anchor))
        shareTiedEmbedding(rewriter, product);
      rewriter.setInsertionPoint(anchor);
      if (Type element = elementOf(anchor->getResult(0)); element.isF16() || element.isBF16()) {
        Value wide = widenNarrowFloats(g, anchor);
        replace(g.cast(wide, element), wide.getDefiningOp());
      }
      if (auto transposed = dyn_cast<ConvTransposeOp>(anchor))
        std::apply(replace, prepareConvTranspose(g, transposed));
      if (Value prepared = prepare(g, anchor, tuning))
        replace(prepared, nullptr);
    }
  }

  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      prepareFunction(function);
  }

  PreparationOptions options;
};

} // namespace

std::unique_ptr<Pass> createPrepareForCpuPass(PreparationOptions options) {
  return std::make_unique<PrepareForCpuPass>(options);
}

} // namespace ingot
