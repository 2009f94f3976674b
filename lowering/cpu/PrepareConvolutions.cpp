// Spells dense convolutions as packed products, directly or by Winograd's method.
#include "lowering/cpu/Prepare.h"
#include "lowering/cpu/WinogradPrepare.h"

using namespace mlir;

namespace ingot {
namespace {

/// The windows are a view that the tile reads through, so only the padding is a copy.
Value prepareDirectConv(GraphBuilder &g, ConvOp op) {
  int64_t rank = rankOf(op.getInput()) - 2;
  Value windows = windowsOf(g, op);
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

} // namespace

Value prepareDenseConv(GraphBuilder &g, ConvOp op, const Tuning &tuning, bool allowsWinograd) {
  Value winograd = allowsWinograd ? prepareWinograd(g, op, tuning) : Value();
  return winograd ? winograd : prepareDirectConv(g, op);
}

} // namespace ingot
