#include "lowering/PrepareAnchors.h"

using namespace mlir;

namespace ingot {
namespace {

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

Value widenNarrowFloats(GraphBuilder &g, Operation *anchor) {
  Type narrow = elementOf(anchor->getResult(0));
  return g.rebuild(anchor, llvm::map_to_vector(anchor->getOperands(), [&](Value operand) {
                     return elementOf(operand) == narrow ? g.cast(operand, g.builder.getF32Type())
                                                         : operand;
                   }));
}

} // namespace

SmallVector<Operation *> looseAnchorsIn(Operation *root) {
  SmallVector<Operation *> anchors;
  root->walk([&](Operation *op) {
    if (op->hasTrait<Anchor>() && !isa<GroupOp>(op->getParentOp()))
      anchors.push_back(op);
  });
  return anchors;
}

void replaceAnchor(RewriterBase &rewriter, GraphBuilder &g, Operation *anchor, Value value) {
  rewriter.replaceOp(anchor, g.reshape(value, shapeOf(anchor->getResult(0))));
}

Operation *simplifyAnchor(RewriterBase &rewriter, GraphBuilder &g, Operation *anchor) {
  auto replace = [&](Value value, Operation *next) {
    replaceAnchor(rewriter, g, std::exchange(anchor, next), value);
    rewriter.setInsertionPoint(anchor);
  };
  rewriter.setInsertionPoint(anchor);
  if (Type element = elementOf(anchor->getResult(0)); element.isF16() || element.isBF16()) {
    Value wide = widenNarrowFloats(g, anchor);
    replace(g.cast(wide, element), wide.getDefiningOp());
  }
  if (auto transposed = dyn_cast<ConvTransposeOp>(anchor))
    std::apply(replace, prepareConvTranspose(g, transposed));
  return anchor;
}

Value extendAxis(GraphBuilder &g, Value input, int64_t axis, const Extent &amount, Value fill) {
  Shape none(rankOf(input), 0);
  Shape high = none;
  high[axis] = amount;
  return g.pad(input, none, high, fill);
}

Value regroupAxes(GraphBuilder &g, Value input, int64_t axis, int64_t count,
                  ArrayRef<Extent> extents) {
  Shape shape = shapeOf(input);
  shape.insert(shape.erase(shape.begin() + axis, shape.begin() + axis + count), extents.begin(),
               extents.end());
  return g.reshape(input, shape);
}

Value dropSharedBatch(GraphBuilder &g, Value rhs) {
  Shape shape = shapeOf(rhs);
  while (shape.size() > 2 && shape[shape.size() - 3] == 1)
    shape.erase(shape.end() - 3);
  return g.reshape(rhs, shape);
}

bool isDepthwise(ConvOp op) {
  return op.getGroups() > 1 && op.getFilter().getType().getShape().take_back(2)[0] == 1;
}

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

Value windowsOf(GraphBuilder &g, Value input, const Window &window, Value fill) {
  auto overAllAxes = [](Shape spatial) {
    spatial.insert(spatial.begin(), 0);
    spatial.push_back(0);
    return spatial;
  };
  Value padded = g.pad(input, overAllAxes(window.low), overAllAxes(window.high), fill);
  return g.create<WindowsOp>(padded.getType(), padded, window.taps, window.strides,
                             window.dilations);
}

} // namespace ingot
