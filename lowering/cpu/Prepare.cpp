// Spells products and convolutions in the ops that have CPU kernels. Whatever this does to weights
// is ordinary ops too, which hoisting then moves to compile time.
#include "lowering/cpu/Prepare.h"

#include "lowering/IndexMaps.h"
#include "lowering/Lowering.h"
#include "lowering/Signature.h"
#include "lowering/cpu/PairedProduct.h"
#include "lowering/cpu/PrepareNarrow.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace ingot {

Value packIntoPanels(GraphBuilder &g, Value rhs) {
  int64_t last = rankOf(rhs) - 1;
  Extent columns = shapeOf(rhs).back();
  Extent panels = ceilDiv(columns, panelWidth);
  Value padded = extendAxis(g, rhs, last, panels * panelWidth - columns);
  return g.moveAxis(regroupAxes(g, padded, last, 1, {panels, panelWidth}), last - 1, last);
}

Value multiplyPacked(GraphBuilder &g, Value lhs, Value rhs, int64_t depthRank) {
  return g.create<PackedMatMulOp>(tensorType({shapeOf(rhs).back()}, elementOf(lhs)), lhs,
                                  packIntoPanels(g, rhs), depthRank);
}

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

/// Batch axes that the right side does not vary over are more rows, which share its panels.
Value prepareMatMul(GraphBuilder &g, MatMulOp op) {
  Shape shape = shapeOf(op.getRhs());
  while (shape.size() > 2 && shape[shape.size() - 3] == 1)
    shape.erase(shape.end() - 3);
  return multiplyPacked(g, op.getLhs(), g.reshape(op.getRhs(), shape));
}

struct PrepareForCpuPass final : PassWrapper<PrepareForCpuPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrepareForCpuPass)

  explicit PrepareForCpuPass(PreparationOptions options) : options(std::move(options)) {}
  PrepareForCpuPass(const PrepareForCpuPass &other) : PassWrapper(other), options(other.options) {}

  [[nodiscard]] StringRef getArgument() const override { return "ingot-prepare-for-cpu"; }
  [[nodiscard]] StringRef getDescription() const override {
    return "Packs products, and turns convolutions into products";
  }

  Value prepare(GraphBuilder &g, Operation *anchor, const Tuning &tuning) const {
    if (auto matmul = dyn_cast<MatMulOp>(anchor))
      return prepareMatMul(g, matmul);
    auto conv = dyn_cast<ConvOp>(anchor);
    if (!conv)
      return {};
    if (isDepthwise(conv))
      return prepareDepthwise(g, conv);
    return prepareDenseConv(g, conv, tuning, options.winograd);
  }

  void prepareFunction(func::FuncOp function) {
    SmallVector<Operation *> anchors;
    function.walk([&](Operation *op) {
      if (op->hasTrait<Anchor>() && !isa<GroupOp>(op->getParentOp()))
        anchors.push_back(op);
    });
    Tuning tuning(describeDimensions(function));
    IRRewriter rewriter(&getContext());
    NarrowPreparation narrow(options, tuning);
    for (Operation *anchor : anchors) {
      GraphBuilder g(rewriter, anchor->getLoc());
      auto replace = [&](Value value, Operation *next) {
        rewriter.replaceOp(anchor, g.reshape(value, shapeOf(anchor->getResult(0))));
        anchor = next;
        if (next)
          rewriter.setInsertionPoint(next);
      };
      if (auto product = dyn_cast<MatMulOp>(anchor);
          product && options.precision == Precision::Model)
        shareTiedEmbedding(rewriter, product);
      rewriter.setInsertionPoint(anchor);
      if (Type element = elementOf(anchor->getResult(0)); element.isF16() || element.isBF16()) {
        Value wide = widenNarrowFloats(g, anchor);
        replace(g.cast(wide, element), wide.getDefiningOp());
      }
      if (auto transposed = dyn_cast<ConvTransposeOp>(anchor))
        std::apply(replace, prepareConvTranspose(g, transposed));
      if (Value narrowed = narrow.prepare(g, anchor))
        replace(narrowed, nullptr);
      else if (Value prepared = prepare(g, anchor, tuning))
        replace(prepared, nullptr);
    }
    narrow.finish(rewriter, function);
  }

  void runOnOperation() override {
    if (features.hasValue())
      options.target = cpu::Target::describe("x86_64-pc-linux-gnu", "", features);
    if (bf16)
      options.precision = Precision::BF16;
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      prepareFunction(function);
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
