#include "compiler/transforms/Rewriting.h"

using namespace mlir;

namespace ingot {
namespace {

/// Beyond this, the kernel for each slice costs more to compile than merging saves.
constexpr size_t mostMerged = 128;

/// Makes values that depend on parameters alone available to `user`.
void moveAbove(RewriterBase &rewriter, SmallVector<Value> pending, Operation *user) {
  llvm::SetVector<Operation *> late;
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (op->getBlock() == user->getBlock() && !op->isBeforeInBlock(user) && late.insert(op))
      llvm::append_range(pending, op->getOperands());
  }
  SmallVector<Operation *> ordered = late.takeVector();
  llvm::sort(ordered, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : ordered)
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

    moveAbove(rewriter, llvm::to_vector_of<Value>(llvm::concat<Value>(weights, biases)),
              products.front());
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

  /// In program order, `op` among them. It is alone if there are too many.
  [[nodiscard]] SmallVector<MatMulOp> siblingsOf(MatMulOp op) const {
    auto depthOf = [](MatMulOp p) { return shapeOf(p.getRhs())[rankOf(p) - 2]; };
    SmallVector<MatMulOp> products;
    for (Operation *user : op.getLhs().getUsers())
      if (auto other = dyn_cast<MatMulOp>(user);
          other && other.getLhs() == op.getLhs() && other->getBlock() == op->getBlock() &&
          !other->use_empty() && appliesWeights(other) && depthOf(other) == depthOf(op)) {
        if (products.size() == mostMerged)
          return {op};
        products.push_back(other);
      }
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
