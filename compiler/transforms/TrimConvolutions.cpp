#include "compiler/transforms/Rewriting.h"

using namespace mlir;

namespace ingot {
namespace {

/// The way from a pool back to the convolution that feeds it alone.
struct Path {
  /// Each op's operand that leads on, the pool's first.
  SmallVector<OpOperand *> operands;
  ConvOp conv;
};

/// The only operand of an elementwise op that varies along any of `axes`, or null.
OpOperand *varyingOperand(Operation *op, ArrayRef<int64_t> axes) {
  OpOperand *found = nullptr;
  for (OpOperand &operand : op->getOpOperands()) {
    Shape shape = shapeOf(operand.get());
    if (llvm::all_of(axes, [&](int64_t axis) { return shape[axis] == 1; }))
      continue;
    if (found)
      return nullptr;
    found = &operand;
  }
  return found;
}

Path traceBack(PoolOp pool) {
  Path path;
  const auto spatial = llvm::to_vector(llvm::seq<int64_t>(1, rankOf(pool.getInput()) - 1));
  SmallVector<int64_t> axes(spatial);
  for (OpOperand *operand = &pool.getInputMutable(); operand && operand->get().hasOneUse();) {
    path.operands.push_back(operand);
    Operation *source = operand->get().getDefiningOp();
    if (auto transpose = dyn_cast_or_null<TransposeOp>(source)) {
      for (int64_t &axis : axes)
        axis = transpose.getPerm()[axis];
      operand = &transpose.getInputMutable();
    } else if (isa_and_nonnull<UnaryOp, BinaryOp>(source)) {
      operand = varyingOperand(source, axes);
    } else {
      if (axes == spatial)
        path.conv = dyn_cast_or_null<ConvOp>(source);
      break;
    }
  }
  return path;
}

/// How many positions at the end of a spatial axis lie in none of the pool's windows.
int64_t unreadPositions(PoolOp pool, size_t axis) {
  Window window = pool.window();
  Extent read = (shapeOf(pool.getResult())[axis + 1] - 1) * window.strides[axis] +
                window.span(axis) - window.low[axis];
  if (window.high[axis] != 0 || read.constant().value_or(0) <= 0)
    return 0;
  return (shapeOf(pool.getInput())[axis + 1] - read).constant().value_or(0);
}

/// pool(f(conv(x))) -> the same with less padding after x, where the pool rounds its extents down
/// and so never reads the last positions. `f` is elementwise ops and transposes.
struct TrimUnreadPositions final : OpRewritePattern<PoolOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(PoolOp pool, PatternRewriter &rewriter) const override {
    Path path = traceBack(pool);
    if (!path.conv)
      return rewriter.notifyMatchFailure(pool, "no convolution feeds this alone");
    Window window = path.conv.window();
    for (auto [axis, high] : llvm::enumerate(window.high)) {
      int64_t stride = window.strides[axis];
      int64_t dropped = std::min(unreadPositions(pool, axis), high.constant().value_or(0) / stride);
      high = high - std::max<int64_t>(dropped, 0) * stride;
    }
    if (window.high == path.conv.window().high)
      return rewriter.notifyMatchFailure(pool, "it reads all that less padding would leave out");

    Value value = builderFor(rewriter, {path.conv})
                      .conv(path.conv.getInput(), path.conv.getFilter(), window,
                            static_cast<int64_t>(path.conv.getGroups()));
    for (OpOperand *operand : llvm::reverse(path.operands)) {
      Operation *op = operand->getOwner();
      SmallVector<Value> operands = op->getOperands();
      operands[operand->getOperandNumber()] = value;
      value = builderFor(rewriter, {op}).rebuild(op, operands);
    }
    replaceValue(rewriter, pool.getResult(), value);
    return success();
  }
};

} // namespace

void populateTrimConvolutionsPatterns(RewritePatternSet &patterns) {
  patterns.add<TrimUnreadPositions>(patterns.getContext());
}

} // namespace ingot
