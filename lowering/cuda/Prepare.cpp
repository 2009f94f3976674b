// Spells convolutions as plain products, whose left side is a view that the kernel reads through.
// So nothing like im2col is stored, and no padding either.
#include "dialects/ParameterAnalysis.h"
#include "lowering/Lowering.h"
#include "lowering/PrepareAnchors.h"
#include "lowering/cuda/Schedules.h"

using namespace mlir;

namespace ingot {
namespace {

class Products {
public:
  /// `operands` is what tensor cores are to round float32 to, or null.
  Products(GraphBuilder &g, Type operands, ParameterAnalysis &parameters)
      : g(g), operands(operands), parameters(parameters) {}

  Value prepare(MatMulOp op) {
    Value rhs = dropSharedBatch(g, op.getRhs());
    int64_t rowAxes = rankOf(op.getRhs()) - rankOf(rhs) + 1;
    Extent rows = product(ArrayRef(shapeOf(op.getLhs())).drop_back().take_back(rowAxes));
    return multiply(regroupAxes(g, op.getLhs(), rankOf(rhs) - 2, rowAxes, rows), rhs);
  }

  Value prepare(ConvOp op) {
    Shape filter = shapeOf(op.getFilter());
    Extent depth = product(ArrayRef(filter).drop_back());
    Extent pixels = product(ArrayRef(shapeOf(op.getType())).drop_back());
    Value windows = windowsOf(g, op.getInput(), op.window());
    auto groups = static_cast<int64_t>(op.getGroups());
    if (groups == 1)
      return multiply(g.reshape(windows, {pixels, depth}),
                      g.reshape(op.getFilter(), {depth, filter.back()}));

    int64_t last = rankOf(windows) - 1;
    Value split = regroupAxes(g, windows, last, 1, {groups, filter[filter.size() - 2]});
    Value lhs = g.reshape(g.moveAxis(split, last, 0), {groups, pixels, depth});
    Value rhs = g.reshape(op.getFilter(), {depth, groups, floorDiv(filter.back(), groups)});
    return g.moveAxis(multiply(lhs, g.moveAxis(rhs, 1, 0)), 0, 1);
  }

private:
  /// Hoisting then stores weights in the narrow type, and leaves their widening to the kernel.
  Value narrowWeights(Value operand) {
    if (operands.isTF32() || !parameters.isParameterOnly(operand))
      return operand;
    return g.cast(g.cast(operand, operands), elementOf(operand));
  }

  Value multiply(Value lhs, Value rhs) {
    if (!operands || !elementOf(lhs).isF32())
      return g.matmul(lhs, rhs);
    lhs = narrowWeights(lhs);
    Value result = g.matmul(lhs, narrowWeights(rhs));
    if (auto op = result.getDefiningOp<MatMulOp>())
      op->setAttr(cuda::operandsAttribute, TypeAttr::get(operands));
    return result;
  }

  GraphBuilder &g;
  Type operands;
  ParameterAnalysis &parameters;
};

struct PrepareForCudaPass final : PassWrapper<PrepareForCudaPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrepareForCudaPass)

  explicit PrepareForCudaPass(Precision precision) { this->precision = precision; }
  PrepareForCudaPass(const PrepareForCudaPass &other) : PassWrapper(other) {}

  [[nodiscard]] StringRef getArgument() const override { return "ingot-prepare-for-cuda"; }
  [[nodiscard]] StringRef getDescription() const override {
    return "Turns convolutions into products, and says which use tensor cores";
  }

  Type askedType(Builder &b) const {
    if (precision == Precision::Model)
      return {};
    if (precision == Precision::TF32)
      return b.getTF32Type();
    return precision == Precision::F16 ? b.getF16Type() : b.getBF16Type();
  }

  void prepare(IRRewriter &rewriter, Operation *anchor, ParameterAnalysis &parameters) const {
    GraphBuilder g(rewriter, anchor->getLoc());
    Type element = elementOf(anchor->getResult(0));
    Products products(g, element.isF16() || element.isBF16() ? element : askedType(rewriter),
                      parameters);
    anchor = simplifyAnchor(rewriter, g, anchor);
    if (auto matmul = dyn_cast<MatMulOp>(anchor))
      replaceAnchor(rewriter, g, anchor, products.prepare(matmul));
    else if (auto conv = dyn_cast<ConvOp>(anchor))
      replaceAnchor(rewriter, g, anchor,
                    isDepthwise(conv) ? prepareDepthwise(g, conv) : products.prepare(conv));
  }

  void runOnOperation() override {
    ParameterAnalysis parameters;
    IRRewriter rewriter(&getContext(), &parameters);
    for (Operation *anchor : looseAnchorsIn(getOperation()))
      if (!anchor->hasAttr(cuda::operandsAttribute))
        prepare(rewriter, anchor, parameters);
  }

  Option<Precision> precision{*this, "precision",
                              llvm::cl::values(clEnumValN(Precision::Model, "f32", ""),
                                               clEnumValN(Precision::TF32, "tf32", ""),
                                               clEnumValN(Precision::F16, "f16", ""),
                                               clEnumValN(Precision::BF16, "bf16", ""))};
};

} // namespace

std::unique_ptr<Pass> createPrepareForCudaPass(Precision precision) {
  return std::make_unique<PrepareForCudaPass>(precision);
}

} // namespace ingot
