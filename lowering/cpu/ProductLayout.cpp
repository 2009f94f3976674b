#include "lowering/cpu/ProductLayout.h"

#include "lowering/cpu/Prepare.h"

using namespace mlir;

namespace ingot {

ProductLayout::ProductLayout(GraphBuilder &g, Operation *anchor, int64_t group)
    : g(g), anchor(anchor), conv(dyn_cast<ConvOp>(anchor)), group(group),
      channelGroups(conv ? static_cast<int64_t>(conv.getGroups()) : 1) {}

SmallVector<int64_t> ProductLayout::depthAxesOf(Operation *anchor) {
  int64_t last = rankOf(anchor->getOperand(1)) - 1;
  return llvm::to_vector(llvm::seq<int64_t>(isa<ConvOp>(anchor) ? 0 : last - 1, last));
}

Value ProductLayout::padToGroups(Value tensor, int64_t axis, Value fill) {
  Shape none(rankOf(tensor), 0);
  Shape high = none;
  high[axis] = roundUp(shapeOf(tensor)[axis], group) - shapeOf(tensor)[axis];
  return g.pad(tensor, none, high, fill);
}

Value ProductLayout::splitChannels(Value tensor) {
  return regroupAxes(g, tensor, rankOf(tensor) - 1, 1,
                     {channelGroups, floorDiv(shapeOf(tensor).back(), channelGroups)});
}

Value ProductLayout::left(Value input, Value fill) {
  int64_t last = rankOf(input) - 1;
  if (!conv)
    return padToGroups(input, last, fill);

  if (channelGroups > 1) {
    input = padToGroups(splitChannels(input), last + 1, fill);
    input = regroupAxes(g, input, last, 2, {product(ArrayRef(shapeOf(input)).take_back(2))});
  } else {
    input = padToGroups(input, last, fill);
  }
  Window window = conv.window();
  auto overAllAxes = [](Shape spatial) {
    spatial.insert(spatial.begin(), 0);
    spatial.push_back(0);
    return spatial;
  };
  input = g.pad(input, overAllAxes(window.low), overAllAxes(window.high), fill);
  Value windows =
      g.create<WindowsOp>(input.getType(), input, window.taps, window.strides, window.dilations);
  return channelGroups == 1 ? windows : g.moveAxis(splitChannels(windows), rankOf(windows) - 1, 0);
}

Value ProductLayout::right(Value weights) {
  weights = padToGroups(weights, rankOf(weights) - 2, {});
  Shape shape = shapeOf(weights);
  if (conv) {
    weights = g.reshape(weights, {product(ArrayRef(shape).drop_back()), shape.back()});
    return channelGroups == 1 ? weights : g.moveAxis(splitChannels(weights), 1, 0);
  }
  // Batch axes that the right side does not vary over are more rows, which share its panels.
  while (shape.size() > 2 && shape[shape.size() - 3] == 1)
    shape.erase(shape.end() - 3);
  return g.reshape(weights, shape);
}

Value ProductLayout::panels(Value weights) {
  Value single = packIntoPanels(g, right(weights));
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
