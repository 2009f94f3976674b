#include "lowering/cpu/ProductLayout.h"

#include "lowering/PrepareAnchors.h"

using namespace mlir;

namespace ingot {

Value packIntoPanels(GraphBuilder &g, Value rhs) {
  int64_t last = rankOf(rhs) - 1;
  Extent columns = shapeOf(rhs).back();
  Extent panels = ceilDiv(columns, panelWidth);
  Value padded = extendAxis(g, rhs, last, panels * panelWidth - columns);
  return g.moveAxis(regroupAxes(g, padded, last, 1, {panels, panelWidth}), last - 1, last);
}

ProductLayout::ProductLayout(GraphBuilder &g, Operation *anchor, int64_t group)
    : g(g), anchor(anchor), conv(dyn_cast<ConvOp>(anchor)), group(group),
      channelGroups(conv ? static_cast<int64_t>(conv.getGroups()) : 1) {}

SmallVector<int64_t> ProductLayout::depthAxesOf(Operation *anchor) {
  int64_t last = rankOf(anchor->getOperand(1)) - 1;
  return llvm::to_vector(llvm::seq<int64_t>(isa<ConvOp>(anchor) ? 0 : last - 1, last));
}

Value ProductLayout::padToGroups(Value tensor, int64_t axis, Value fill) {
  Extent length = shapeOf(tensor)[axis];
  return extendAxis(g, tensor, axis, roundUp(length, group) - length, fill);
}

Value ProductLayout::splitChannels(Value tensor) {
  return regroupAxes(g, tensor, rankOf(tensor) - 1, 1,
                     {channelGroups, floorDiv(shapeOf(tensor).back(), channelGroups)});
}

Value ProductLayout::left(Value input, Value fill) {
  int64_t last = rankOf(input) - 1;
  if (!conv)
    return padToGroups(input, last, fill);
  if (channelGroups == 1)
    return windowsOf(g, padToGroups(input, last, fill), conv.window(), fill);

  // The filter's count is a number even where the input's is a dimension.
  Extent channels = shapeOf(conv.getFilter())[last - 1];
  Extent padded = roundUp(channels, group);
  if (padded != channels) {
    input = padToGroups(regroupAxes(g, input, last, 1, {channelGroups, channels}), last + 1, fill);
    input = regroupAxes(g, input, last, 2, {padded * channelGroups});
  }
  Value windows = windowsOf(g, input, conv.window(), fill);
  int64_t axis = rankOf(windows) - 1;
  return g.moveAxis(regroupAxes(g, windows, axis, 1, {channelGroups, padded}), axis, 0);
}

Value ProductLayout::right(Value weights) {
  weights = padToGroups(weights, rankOf(weights) - 2, {});
  if (!conv)
    return dropSharedBatch(g, weights);
  Shape shape = shapeOf(weights);
  weights = g.reshape(weights, {product(ArrayRef(shape).drop_back()), shape.back()});
  return channelGroups == 1 ? weights : g.moveAxis(splitChannels(weights), 1, 0);
}

Value ProductLayout::panels(Value weights) {
  Value single = packIntoPanels(g, right(weights));
  if (group == 1)
    return single;
  int64_t axis = rankOf(single) - 2;
  Value split = regroupAxes(g, single, axis, 1, {floorDiv(shapeOf(single)[axis], group), group});
  return regroupAxes(g, g.moveAxis(split, axis + 1, axis + 2), axis + 1, 2, {panelWidth * group});
}

Value ProductLayout::multiply(Value lhs, Value panels, Type sum) {
  Shape shape = shapeOf(anchor->getResult(0));
  auto depthRank = static_cast<int64_t>(depthAxesOf(anchor).size());
  Value sums = g.create<PackedMatMulOp>(tensorType({floorDiv(shape.back(), channelGroups)}, sum),
                                        lhs, panels, depthRank);
  if (channelGroups > 1)
    sums = g.moveAxis(sums, 0, rankOf(sums) - 2);
  return g.reshape(sums, shape);
}

Value ProductLayout::sumsOfLeft(Value input) {
  int64_t last = rankOf(input) - 1;
  if (!conv)
    return g.reduce(ReduceKind::Sum, input, {last});
  Value sums = g.reduce(ReduceKind::Sum, splitChannels(input), {last + 1});
  sums = g.pool(PoolKind::Sum, regroupAxes(g, sums, last, 2, {channelGroups}), conv.window());
  if (channelGroups == 1)
    return sums;
  Shape shape = shapeOf(sums);
  shape.push_back(floorDiv(shapeOf(conv.getType()).back(), channelGroups));
  return g.reshape(g.broadcast(splitChannels(sums), shape), shapeOf(conv.getType()));
}

} // namespace ingot
