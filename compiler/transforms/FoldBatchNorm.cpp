#include "compiler/transforms/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace ingot {
namespace {

/// The way from a batch norm back to the op that could take it in.
struct Path {
  struct Bias {
    Value value;
    /// The transpose from its layout to the batch norm's.
    SmallVector<int64_t> perm;
  };

  /// The batch norm first.
  SmallVector<Operation *> ops;
  SmallVector<Bias, 1> biases;
  /// The transpose from the last op's layout to the batch norm's.
  SmallVector<int64_t> perm;
};

/// batch_norm(product(x, w) + b) -> product(x, w * f) + ((b - mean) * f + bias), where
/// f = scale / sqrt(variance + epsilon). The product is a convolution or a matmul, and transposes
/// may lie on the way.
struct FoldBatchNormIntoWeights final : OpRewritePattern<BatchNormOp> {
  FoldBatchNormIntoWeights(MLIRContext *context, ParameterAnalysis &parameters)
      : OpRewritePattern(context), parameters(parameters) {}

  LogicalResult matchAndRewrite(BatchNormOp norm, PatternRewriter &rewriter) const override {
    if (norm.getResult().use_empty())
      return rewriter.notifyMatchFailure(norm, "only its intermediate results are used");
    if (!llvm::all_of(norm.getOperands().drop_front(),
                      [&](Value statistic) { return parameters.isParameterOnly(statistic); }))
      return rewriter.notifyMatchFailure(norm, "the statistics change from call to call");
    Path path = traceBack(norm);
    Operation *product = path.ops.back();
    if (!isa<ConvOp, ConvTransposeOp, MatMulOp>(product))
      return rewriter.notifyMatchFailure(norm, "no convolution or matmul feeds this alone");

    // A channel is a column of the right operand or, in a matmul, a row of the left one.
    int64_t rank = rankOf(norm.getInput());
    int64_t axis = path.perm[norm.getAxis()];
    if (axis != rank - 1 && !(axis == rank - 2 && isa<MatMulOp>(product)))
      return rewriter.notifyMatchFailure(norm, "the weights have no axis for its channels");
    SmallVector<Value> operands = product->getOperands();
    Value &weights = operands[axis == rank - 1 ? 1 : 0];
    if (!parameters.isParameterOnly(weights))
      return rewriter.notifyMatchFailure(norm, "the weights change from call to call");

    GraphBuilder builder = builderFor(rewriter, llvm::to_vector(llvm::reverse(path.ops)));
    Shape channels(rank, 1);
    channels[axis] = shapeOf(weights)[axis];
    auto perChannel = [&](Value vector) { return builder.reshape(vector, channels); };
    Value epsilon = builder.scalar(norm.getEpsilon().convertToDouble(), elementOf(weights));
    Value deviation = builder.unary(UnaryKind::Sqrt, builder.add(norm.getVariance(), epsilon));
    Value factor = perChannel(builder.div(norm.getScale(), deviation));
    weights = builder.mul(weights, factor);

    Value mean = perChannel(norm.getMean());
    SmallVector<int64_t> toProduct = invertPermutationVector(path.perm);
    for (const Path::Bias &bias : path.biases) {
      Value moved = builder.transpose(bias.value, applyPermutation(bias.perm, toProduct));
      mean = builder.sub(mean, moved);
    }
    Value scaledMean = builder.mul(mean, factor);
    Value shift = builder.sub(perChannel(norm.getBias()), scaledMean);
    Value result = builder.add(builder.rebuild(product, operands), shift);
    noteRewrite(builder.loc, "batch norms folded");
    replaceValue(rewriter, norm.getResult(), builder.transpose(result, path.perm));
    return success();
  }

  /// Stops before a value that has another user, for whom the product would be computed again.
  Path traceBack(BatchNormOp norm) const {
    Path path{.ops = {norm}, .perm = llvm::to_vector(llvm::seq(rankOf(norm.getInput())))};
    Value value = norm.getInput();
    while (value && value.hasOneUse() && value.getDefiningOp()) {
      Value result = std::exchange(value, {});
      path.ops.push_back(result.getDefiningOp());
      if (auto transpose = result.getDefiningOp<TransposeOp>()) {
        path.perm = applyPermutation(transpose.getPerm(), path.perm);
        value = transpose.getInput();
      } else if (auto add = definedBy<BinaryOp>(result, BinaryKind::Add)) {
        for (auto [term, bias] : eitherOrder(add))
          if (!value && term.getType() == add.getType() && parameters.isParameterOnly(bias)) {
            path.biases.push_back({bias, path.perm});
            value = term;
          }
      }
    }
    return path;
  }

  ParameterAnalysis &parameters;
};

} // namespace

void populateBatchNormPatterns(RewritePatternSet &patterns, ParameterAnalysis &parameters) {
  patterns.add<FoldBatchNormIntoWeights>(patterns.getContext(), parameters);
}

} // namespace ingot
