// Spells products and convolutions in the ops that have CPU kernels. Whatever this does to weights
// is ordinary ops too, which hoisting then moves to compile time.
#include "lowering/IndexMaps.h"
#include "lowering/Lowering.h"
#include "lowering/PrepareAnchors.h"
#include "lowering/Signature.h"
#include "lowering/cpu/PairedProduct.h"
#include "lowering/cpu/PrepareNarrow.h"
#include "lowering/cpu/ProductLayout.h"
#include "lowering/cpu/WinogradPrepare.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace ingot {
namespace {

/// The parameter whose transpose is `rhs`, if there is one.
Value transposedParameter(Value rhs) {
  Shape indices = indicesOf(shapeOf(rhs));
  Shape swapped{indices.back(), indices[indices.size() - 2]};
  Shape shape{shapeOf(rhs).back(), shapeOf(rhs)[indices.size() - 2]};
  for (; isa_and_present<ReshapeOp, TransposeOp>(rhs.getDefiningOp());
       rhs = rhs.getDefiningOp()->getOperand(0))
    indices = sourceIndices(rhs.getDefiningOp(), indices);
  auto parameter = rhs.getDefiningOp<ParameterOp>();
  return parameter && !parameter.getIsMutable() && shapeOf(rhs) == shape && indices == swapped
             ? rhs
             : Value();
}

/// The panel and the lane of the column that a gather's `index` names. An index that is out of
/// range gives a panel that is too, and never a column of the padding.
SmallVector<Value> placeInPanels(GraphBuilder &g, Value index, const Extent &columns) {
  Type i64 = g.builder.getI64Type();
  auto number = [&](const Extent &value) { return g.extents(value, {}, i64); };
  auto isLess = [&](Value a, Value b) { return g.compare(CompareKind::Lt, a, b); };
  index = g.cast(index, i64);
  Value column = g.select(isLess(index, number(0)), g.add(index, number(columns)), index);
  Value outside = number(columns);
  Value panel =
      g.select(isLess(column, number(columns)), g.div(column, number(panelWidth)), outside);
  return {g.select(isLess(column, number(0)), outside, panel),
          g.binary(BinaryKind::And, column, number(panelWidth - 1))};
}

/// A language model multiplies by the table that it looks its tokens up in. Looking them up in the
/// product's panels leaves one copy of it.
void shareTiedEmbedding(IRRewriter &rewriter, MatMulOp product) {
  Value table = transposedParameter(product.getRhs());
  if (!table || !elementOf(table).isF32())
    return;
  for (Operation *user : llvm::to_vector(table.getUsers())) {
    auto lookup = dyn_cast<GatherOp>(user);
    if (!lookup || lookup.getSources()[0] >= 0 || lookup.getSources()[1] < 0 ||
        elementOf(lookup.getIndices().front()).isUnsignedInteger())
      continue;
    rewriter.setInsertionPoint(lookup);
    GraphBuilder g(rewriter, lookup.getLoc());
    Value panels = packIntoPanels(g, g.transpose(table, {1, 0}));
    Value found = g.gather(panels, placeInPanels(g, lookup.getIndices().front(), shapeOf(table)[0]),
                           {-1, lookup.getSources()[1], -1}, shapeOf(lookup.getType()));
    rewriter.replaceOp(lookup, found);

    // Spelled alike, the two packings merge.
    rewriter.setInsertionPoint(product);
    product.getRhsMutable().assign(
        g.reshape(g.transpose(table, {1, 0}), shapeOf(product.getRhs())));
  }
}

/// A convolution's windows are a view that the tile reads through, so only the padding is a copy.
Value prepareProduct(GraphBuilder &g, Operation *anchor) {
  ProductLayout layout(g, anchor, 1);
  Value lhs = layout.left(anchor->getOperand(0));
  return layout.multiply(lhs, layout.panels(anchor->getOperand(1)), elementOf(lhs));
}

struct PrepareForCpuPass final : PassWrapper<PrepareForCpuPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrepareForCpuPass)

  explicit PrepareForCpuPass(PreparationOptions options) : options(std::move(options)) {}
  PrepareForCpuPass(const PrepareForCpuPass &other) : PassWrapper(other), options(other.options) {}

  [[nodiscard]] StringRef getArgument() const override { return "ingot-prepare-for-cpu"; }
  [[nodiscard]] StringRef getDescription() const override {
    return "Packs products, and turns convolutions into products";
  }

  Value prepare(GraphBuilder &g, Operation *anchor, const Tuning &tuning,
                ParameterAnalysis &parameters) const {
    if (isa<MatMulOp>(anchor))
      return prepareProduct(g, anchor);
    auto conv = dyn_cast<ConvOp>(anchor);
    if (!conv)
      return {};
    if (isDepthwise(conv))
      return prepareDepthwise(g, conv);
    Value winograd = options.winograd ? prepareWinograd(g, conv, tuning, parameters) : Value();
    return winograd ? winograd : prepareProduct(g, anchor);
  }

  void prepareFunction(func::FuncOp function, const SymbolTable &globals) {
    Tuning tuning(describeDimensions(function));
    ParameterAnalysis parameters;
    IRRewriter rewriter(&getContext(), &parameters);
    NarrowPreparation narrow(options, tuning, globals, parameters);
    for (Operation *anchor : looseAnchorsIn(function)) {
      GraphBuilder g(rewriter, anchor->getLoc());
      if (auto product = dyn_cast<MatMulOp>(anchor);
          product && options.precision == Precision::Model)
        shareTiedEmbedding(rewriter, product);
      anchor = simplifyAnchor(rewriter, g, anchor);
      if (Value narrowed = narrow.prepare(g, anchor))
        replaceAnchor(rewriter, g, anchor, narrowed);
      else if (Value prepared = prepare(g, anchor, tuning, parameters))
        replaceAnchor(rewriter, g, anchor, prepared);
    }
    narrow.finish(rewriter, function);
  }

  void runOnOperation() override {
    if (features.hasValue())
      options.target = cpu::Target::describe("x86_64-pc-linux-gnu", "", features);
    if (bf16)
      options.precision = Precision::BF16;
    SymbolTable globals(getOperation());
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      prepareFunction(function, globals);
    if (options.winograd && options.target.addsBesideFma)
      cpu::pairProducts(getOperation());
  }

  PreparationOptions options;
  Option<std::string> features{*this, "features"};
  Option<bool> bf16{*this, "bf16"};
};

} // namespace

std::unique_ptr<Pass> createPrepareForCpuPass(PreparationOptions options) {
  return std::make_unique<PrepareForCpuPass>(std::move(options));
}

} // namespace ingot
