// Spells dense and transposed convolutions as packed products, directly or by Winograd's method.
#include "dialects/ParameterAnalysis.h"
#include "lowering/cpu/Prepare.h"

using namespace mlir;

namespace ingot {
namespace {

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

} // namespace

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

Value prepareDenseConv(GraphBuilder &g, ConvOp op, const Tuning &tuning, bool allowsWinograd) {
  std::optional<int64_t> tile = allowsWinograd ? winogradTileFor(op, tuning) : std::nullopt;
  return tile ? prepareWinograd(g, op, *tile) : prepareDirectConv(g, op);
}

} // namespace ingot
