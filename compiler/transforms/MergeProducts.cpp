#include "compiler/transforms/Rewriting.h"

using namespace mlir;

namespace ingot {
namespace {

/// Makes a value that depends on parameters alone available to `user`.
void moveAbove(RewriterBase &rewriter, Value value, Operation *user) {
  Operation *op = value.getDefiningOp();
  if (op->getBlock() != user->getBlock() || op->isBeforeInBlock(user))
    return;
  for (Value operand : op->getOperands())
    moveAbove(rewriter, operand, user);
  rewriter.moveOpBefore(op, user);
}

/// matmul(x, w[i]) + b[i] -> slice i of matmul(x, concat(w)) + concat(b). The biases are merged
/// only if every product has one.
struct MergeProductsOfOneInput final : OpRewritePattern<MatMulOp> {
  MergeProductsOfOneInput(MLIRContext *context, ParameterAnalysis &parameters)
      : OpRewritePattern(context), parameters(parameters) {}

  LogicalResult matchAndRewrite(MatMulOp op, PatternRewriter &rewriter) const override {
    if (!appliesWeights(op))
      return rewriter.notifyMatchFailure(op, "it is not an activation times a matrix of weights");
    SmallVector<MatMulOp> products = siblingsOf(op);
    if (products.size() < 2)
      return rewriter.notifyMatchFailure(op, "no other product in this block shares its input");

    auto weights = llvm::map_to_vector(products, [](MatMulOp p) -> Value { return p.getRhs(); });
    auto biases = llvm::map_to_vector(products, [&](MatMulOp p) { return biasOf(p); });
    if (llvm::is_contained(biases, Value()))
      biases.clear();
    SmallVector<Operation *> replaced(products.begin(), products.end());
    if (!biases.empty())
      for (MatMulOp product : products)
        replaced.push_back(*product->user_begin());

    for (Value value : llvm::concat<Value>(weights, biases))
      moveAbove(rewriter, value, products.front());
    rewriter.setInsertionPoint(products.front());
    GraphBuilder builder = builderFor(rewriter, replaced);
    noteRewrite(builder.loc, "sets of products merged");
    int64_t axis = rankOf(op) - 1;
    Value merged = builder.matmul(op.getLhs(), builder.concat(weights, axis));
    if (!biases.empty())
      merged = builder.add(merged, builder.concat(biases, axis));

    Extent start = 0;
    for (auto [old, matrix] : llvm::zip(ArrayRef(replaced).take_back(products.size()), weights)) {
      Extent width = shapeOf(matrix).back();
      rewriter.setInsertionPoint(old);
      replaceValue(rewriter, old->getResult(0),
                   builderFor(rewriter, old).sliceAxis(merged, axis, start, width));
      start += width;
    }
    return success();
  }

  [[nodiscard]] bool appliesWeights(MatMulOp op) const {
    return parameters.isParameterOnly(op.getRhs()) && !parameters.isParameterOnly(op.getLhs()) &&
           product(ArrayRef(shapeOf(op.getRhs())).drop_back(2)) == 1;
  }

  /// In program order, `op` among them.
  [[nodiscard]] SmallVector<MatMulOp> siblingsOf(MatMulOp op) const {
    auto depthOf = [](MatMulOp p) { return shapeOf(p.getRhs())[rankOf(p) - 2]; };
    SmallVector<MatMulOp> products;
    for (Operation *user : op.getLhs().getUsers())
      if (auto other = dyn_cast<MatMulOp>(user);
          other && other.getLhs() == op.getLhs() && other->getBlock() == op->getBlock() &&
          !other->use_empty() && appliesWeights(other) && depthOf(other) == depthOf(op))
        products.push_back(other);
    llvm::sort(products, [](MatMulOp a, MatMulOp b) { return a->isBeforeInBlock(b); });
    return products;
  }

  /// The row of weights that the only user of `op` adds to it, or null.
  [[nodiscard]] Value biasOf(MatMulOp op) const {
    auto add = op->hasOneUse() ? dyn_cast<BinaryOp>(*op->user_begin()) : BinaryOp();
    if (!add || add.getKind() != BinaryKind::Add || add->getBlock() != op->getBlock())
      return {};
    Value bias = add.getLhs() == op.getResult() ? add.getRhs() : add.getLhs();
    Shape row(rankOf(op), 1);
    row.back() = shapeOf(op.getRhs()).back();
    return shapeOf(bias) == row && parameters.isParameterOnly(bias) ? bias : Value();
  }

  ParameterAnalysis &parameters;
};

} // namespace

void populateMergeProductsPatterns(RewritePatternSet &patterns, ParameterAnalysis &parameters) {
  patterns.add<MergeProductsOfOneInput>(patterns.getContext(), parameters);
}

} // namespace ingot
