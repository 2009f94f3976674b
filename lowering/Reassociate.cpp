#include "lowering/Reassociate.h"

#include "dialects/GraphBuilder.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace ingot {
namespace {

/// A float32 product with one right side, which is packed as it is.
bool isPlain(PackedMatMulOp product) {
  return product && product->getDiscardableAttrs().empty() && rankOf(product.getPanels()) == 3 &&
         elementOf(product.getLhs()).isF32() && elementOf(product.getPanels()).isF32();
}

/// The tensor whose last axis is all that `product` sums over, or null.
Value pointwiseInputOf(PackedMatMulOp product) {
  Value input = product.getLhs();
  if (auto windows = input.getDefiningOp<WindowsOp>())
    input = windows.getInput();
  Shape shape = shapeOf(product.getType());
  shape.back() = shapeOf(product.getPanels())[1];
  auto isOne = [](int64_t stride) { return stride == 1; };
  auto windows = product.getLhs().getDefiningOp<WindowsOp>();
  bool isDense = !windows || llvm::all_of(windows.getStrides(), isOne);
  return isDense && shapeOf(input) == shape ? input : Value();
}

/// (x * s) W -> x (s * W), where s has a number for each image and channel. A scale that comes from
/// a reduction of x cannot be part of the kernel that makes x, and would be a pass of its own.
Value scaleWeights(GraphBuilder &g, PackedMatMulOp product, const Tuning &tuning) {
  Value input = isPlain(product) ? pointwiseInputOf(product) : Value();
  auto scaled = input ? input.getDefiningOp<BinaryOp>() : BinaryOp();
  if (!scaled || scaled.getKind() != BinaryKind::Mul || !scaled->hasOneUse() ||
      !product.getLhs().hasOneUse() || rankOf(input) < 3)
    return {};
  Shape shape = shapeOf(input);
  Value x = scaled->getOperand(0);
  Value scale = scaled->getOperand(1);
  if (shapeOf(x) != shape)
    std::swap(x, scale);
  Shape perChannel(shape.size(), 1);
  perChannel.front() = shape.front();
  perChannel.back() = shape.back();
  Shape panels = shapeOf(product.getPanels());
  Extent pixels = ingot::product(ArrayRef(shape).drop_front().drop_back());
  if (shapeOf(x) != shape || shapeOf(scale) != perChannel ||
      llvm::none_of(x.getUsers(), llvm::IsaPred<ReduceOp>) ||
      tuning.typical(pixels) < 2 * tuning.typical(panels[0] * panelWidth))
    return {};
  Shape factors{1, shape.back(), 1};
  if (shape.front() != 1)
    factors.insert(factors.begin(), shape.front());
  Value weights = g.mul(product.getPanels(), g.reshape(scale, factors));
  return g.create<PackedMatMulOp>(product.getType(), x, weights, 1);
}

/// mean(x W) -> mean(x) W, where x is the narrower. What is done with the mean can then be the
/// epilogue of x W.
Value averageFirst(GraphBuilder &g, ReduceOp mean, const Tuning &tuning) {
  auto product = mean.getInput().getDefiningOp<PackedMatMulOp>();
  Value input = isPlain(product) ? pointwiseInputOf(product) : Value();
  if (!input || mean.getKind() != ReduceKind::Mean ||
      llvm::is_contained(mean.getAxes(), rankOf(input) - 1) ||
      !provablyLess(shapeOf(input).back(), shapeOf(product.getType()).back()) ||
      tuning.typical(bytesOf(product.getType())) < 64 * tuning.typical(bytesOf(mean.getType())))
    return {};
  return g.create<PackedMatMulOp>(mean.getType(), g.reduce(ReduceKind::Mean, input, mean.getAxes()),
                                  product.getPanels(), 1);
}

/// Reduces the rows of a large image first, and then their results. No sum crosses tasks, so only
/// then can threads share the image by rows, as the kernels around this one do.
Value reduceRowsFirst(GraphBuilder &g, ReduceOp reduce, const Tuning &tuning) {
  constexpr int64_t fewestPixels = 2048;
  constexpr int64_t fewestElements = 1 << 17;
  Shape shape = shapeOf(reduce.getInput());
  if (shape.size() != 4 || reduce.getAxes() != ArrayRef<int64_t>{1, 2} ||
      !elementOf(reduce).isF32() || shape[1] == 1 || shape[2] == 1 ||
      tuning.typical(shape[1] * shape[2]) < fewestPixels ||
      tuning.typical(product(shape)) < fewestElements)
    return {};
  return g.reduce(reduce.getKind(), g.reduce(reduce.getKind(), reduce.getInput(), {2}), {1});
}

template <typename Op>
void rewriteEach(Block &block, const Tuning &tuning,
                 Value (*rewrite)(GraphBuilder &, Op, const Tuning &)) {
  IRRewriter rewriter(block.getParent()->getContext());
  for (Op op : llvm::make_early_inc_range(block.getOps<Op>())) {
    rewriter.setInsertionPoint(op);
    GraphBuilder g(rewriter, op.getLoc());
    if (Value replacement = rewrite(g, op, tuning))
      rewriter.replaceOp(op, replacement);
  }
}

} // namespace

void reassociate(Block &block, const Tuning &tuning) {
  rewriteEach(block, tuning, scaleWeights);
  rewriteEach(block, tuning, averageFirst);
  rewriteEach(block, tuning, reduceRowsFirst);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

} // namespace ingot
