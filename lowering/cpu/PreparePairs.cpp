// Chooses the products to pair, and spells what that does to their weights in ordinary ops.
#include "dialects/ParameterAnalysis.h"
#include "lowering/Signature.h"
#include "lowering/cpu/PairedProduct.h"
#include "lowering/cpu/Prepare.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// The largest power of two that `size` reaches, kept where its reciprocal is finite. This is
/// Rump's "unit in the first place", which takes only rounded arithmetic.
Value powerOfTwoBelow(GraphBuilder &g, Value size, double least) {
  auto number = [&](double value) { return g.scalar(value, elementOf(size)); };
  Value bounded =
      g.binary(BinaryKind::Min, g.binary(BinaryKind::Max, size, number(least)), number(0x1p100));
  Value spread = g.mul(bounded, number(0x1p23 + 1));
  return g.sub(spread, g.mul(spread, number(1 - 0x1p-24)));
}

/// -1 for the first element of every other pair. The terms of a row that is all positive then
/// cancel, and do not swell the sums.
Value alternatingSigns(GraphBuilder &g, int64_t depth) {
  constexpr int64_t period = 2 * PairedProduct::stepDepth;
  auto signs = llvm::map_to_vector(
      llvm::seq(depth), [](int64_t position) { return position % period == 1 ? -1.0F : 1.0F; });
  auto type = RankedTensorType::get({depth, 1}, g.builder.getF32Type());
  return g.constant(DenseElementsAttr::get(type, ArrayRef(signs)));
}

/// The parameters that `value` is made from, and whether all on the way is floats.
struct Sources {
  SmallVector<Attribute> symbols;
  bool areFloats = true;
};

Sources sourcesOf(Value value) {
  Sources sources;
  SetVector<Value> seen;
  seen.insert(value);
  for (size_t next = 0; next < seen.size(); ++next) {
    Operation *op = seen[next].getDefiningOp();
    sources.areFloats &= elementOf(seen[next]).isFloat();
    if (auto parameter = dyn_cast<ParameterOp>(op))
      sources.symbols.push_back(parameter.getSymbolAttr());
    seen.insert_range(op->getOperands());
  }
  return sources;
}

/// A product that feeds a depthwise convolution gains more from being fused with it.
bool feedsDepthwise(Operation *op) {
  while (op->hasOneUse()) {
    op = *op->user_begin();
    if (!op->hasTrait<Elementwise>() && !isa<ReshapeOp>(op))
      return isa<ConvOp>(op);
  }
  return false;
}

/// Scaling a row is paid for by its columns, the terms of a tile by its depth, and with few rows
/// the weights are waited for anyway.
bool gainsFromPairs(PackedMatMulOp op, const Tuning &tuning) {
  constexpr int64_t fewestRows = 24;
  constexpr int64_t leastDepth = 96;
  constexpr int64_t fewestColumns = 96;
  Shape result = shapeOf(op.getType());
  Shape panels = shapeOf(op.getPanels());
  Extent rows = product(ArrayRef(result).drop_front(panels.size() - 3).drop_back());
  return elementOf(op.getLhs()).isF32() && elementOf(op.getPanels()).isF32() &&
         panels.back() == panelWidth &&
         panels[panels.size() - 3] == ceilDiv(result.back(), panelWidth) &&
         tuning.typical(rows) >= fewestRows && panels[panels.size() - 2].constant() >= leastDepth &&
         result.back().constant() >= fewestColumns && !feedsDepthwise(op);
}

} // namespace

Value pairPanels(GraphBuilder &g, Value panels) {
  Type f32 = elementOf(panels);
  Shape shape = shapeOf(panels);
  int64_t along = rankOf(panels) - 2;
  int64_t depth = cast<RankedTensorType>(panels.getType()).getDimSize(along);
  auto number = [&](double value) { return g.scalar(value, f32); };
  auto isLess = [&](Value a, double bound) { return g.compare(CompareKind::Lt, a, number(bound)); };
  auto finite = [&](Value x) {
    Value isFinite = isLess(g.unary(UnaryKind::Abs, x), std::numeric_limits<double>::infinity());
    return g.select(isFinite, x, number(0));
  };
  auto unlessZero = [&](Value size, Value x) {
    return g.select(g.compare(CompareKind::Eq, size, number(0)), number(0), x);
  };

  Value rowSizes = g.reduce(ReduceKind::Mean, g.unary(UnaryKind::Abs, finite(panels)), {along - 1});
  rowSizes = g.reduce(ReduceKind::Mean, rowSizes, {along + 1});
  Value factors = g.mul(powerOfTwoBelow(g, rowSizes, 0x1p-126), alternatingSigns(g, depth));
  Value even = g.div(panels, factors);
  Value squares = g.reduce(ReduceKind::Mean, g.mul(finite(even), finite(even)), {along});
  Value scales = powerOfTwoBelow(g, g.unary(UnaryKind::Sqrt, g.add(squares, squares)), 0x1p-100);
  Value scaled = g.div(even, scales);

  auto ofEachPair = [&](int64_t position) {
    Shape starts(shape.size(), 0);
    SmallVector<int64_t> steps(shape.size(), 1);
    Shape sizes = shape;
    std::tie(starts[along], steps[along], sizes[along]) =
        std::tuple(position, PairedProduct::stepDepth, depth / PairedProduct::stepDepth);
    return g.slice(scaled, starts, steps, sizes);
  };
  Value terms = g.reduce(ReduceKind::Sum, g.mul(ofEachPair(1), ofEachPair(2)), {along});

  // A weight that is not finite makes this share NaN.
  Value isSlight = isLess(g.unary(UnaryKind::Abs, scaled), 0x1p-8);
  Value slight =
      g.reduce(ReduceKind::Mean, g.select(isSlight, number(1), g.sub(scaled, scaled)), {along});
  Value isEmpty =
      g.binary(BinaryKind::And, g.compare(CompareKind::Eq, squares, number(0)), isLess(slight, 2));
  terms =
      g.select(g.binary(BinaryKind::Or, isLess(slight, 0.25), isEmpty),
               g.unary(UnaryKind::Neg, terms), number(std::numeric_limits<double>::quiet_NaN()));

  auto flat = [&](Value x) {
    return regroupAxes(g, x, along - 1, 3, {product(ArrayRef(shapeOf(x)).take_back(3))});
  };
  Value extras = g.concat(
      {flat(unlessZero(rowSizes, factors)), flat(terms), flat(unlessZero(squares, scales))},
      along - 1);
  Extent length = shapeOf(extras).back();
  extras = extendAxis(g, extras, along - 1, roundUp(length, depth * panelWidth) - length);
  extras = regroupAxes(g, extras, along - 1, 1,
                       {ceilDiv(length, depth * panelWidth), depth, panelWidth});
  return g.concat({scaled, extras}, along - 1);
}

void pairProducts(ModuleOp module) {
  // Weights that something needs as plain panels stay so for all, or they would be stored twice.
  DenseSet<Attribute> plain;
  SmallVector<std::pair<PackedMatMulOp, Sources>> candidates;
  ParameterAnalysis parameters;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    Tuning tuning(describeDimensions(function));
    function.walk([&](Operation *op) {
      if (!isa<PackedMatMulOp, GatherOp>(op) || isa<GroupOp>(op->getParentOp()))
        return;
      auto product = dyn_cast<PackedMatMulOp>(op);
      Value weights = product ? product.getPanels() : op->getOperand(0);
      if (!parameters.isParameterOnly(weights) || parameters.isParameterOnly(op->getResult(0)))
        return;
      Sources sources = sourcesOf(weights);
      if (product && sources.areFloats && !isPaired(product) && gainsFromPairs(product, tuning))
        candidates.emplace_back(product, sources);
      else
        plain.insert_range(sources.symbols);
    });
  }

  OpBuilder builder(module.getContext());
  for (auto [product, sources] : candidates) {
    if (llvm::any_of(sources.symbols, [&](Attribute symbol) { return plain.contains(symbol); }))
      continue;
    builder.setInsertionPoint(product);
    GraphBuilder g(builder, product.getLoc());
    product.getPanelsMutable().assign(pairPanels(g, product.getPanels()));
    product->setAttr(pairedAttribute, builder.getUnitAttr());
  }
}

} // namespace ingot::cpu
