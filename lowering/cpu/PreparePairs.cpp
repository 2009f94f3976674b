// Chooses the products to pair, and spells what that does to their weights in ordinary ops.
#include "dialects/ParameterAnalysis.h"
#include "lowering/PrepareAnchors.h"
#include "lowering/Signature.h"
#include "lowering/cpu/PairedProduct.h"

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
  constexpr int64_t leastSize = 75;
  Shape result = shapeOf(op.getType());
  Shape panels = shapeOf(op.getPanels());
  Extent rows = product(ArrayRef(result).drop_front(panels.size() - 3).drop_back());
  int64_t depth = panels[panels.size() - 2].constant().value_or(0);
  int64_t columns = result.back().constant().value_or(0);
  return elementOf(op.getLhs()).isF32() && elementOf(op.getPanels()).isF32() &&
         panels.back() == panelWidth &&
         panels[panels.size() - 3] == ceilDiv(result.back(), panelWidth) &&
         tuning.typical(rows) >= fewestRows && depth * columns > leastSize * (depth + columns) &&
         !feedsDepthwise(op);
}

// Each use of a scaled weight is spelled in its own way. Equal ops would merge and be stored, and
// every stored tensor is one more kernel to compile.
Value pairPanels(GraphBuilder &g, Value panels) {
  constexpr double leastFactor = 0x1p-126;
  constexpr double leastScale = 0x1p-100;
  constexpr int64_t stepDepth = PairedProduct::stepDepth;
  int64_t along = rankOf(panels) - 2;
  int64_t depth = cast<RankedTensorType>(panels.getType()).getDimSize(along);
  auto number = [&](double value) { return g.scalar(value, elementOf(panels)); };
  auto abs = [&](Value x) { return g.unary(UnaryKind::Abs, x); };
  auto isLess = [&](Value x, double bound) { return g.compare(CompareKind::Lt, x, number(bound)); };
  auto meanOfFinite = [&](Value sizes, ArrayRef<int64_t> axes) {
    Value isFinite = isLess(sizes, std::numeric_limits<double>::infinity());
    return g.reduce(ReduceKind::Mean, g.select(isFinite, sizes, number(0)), axes);
  };

  Value factors =
      powerOfTwoBelow(g, meanOfFinite(abs(panels), {along - 1, along + 1}), leastFactor);
  factors = g.mul(factors, alternatingSigns(g, depth));
  Value even = g.div(panels, factors);
  Value squares = g.mul(meanOfFinite(g.mul(even, even), {along}), number(2));
  Value scales = powerOfTwoBelow(g, g.unary(UnaryKind::Sqrt, squares), leastScale);
  auto scaled = [&](Value weights, Value by) { return g.div(g.div(weights, scales), by); };

  auto ofEachPair = [&](int64_t position) {
    auto slice = [&](Value whole) {
      Shape sizes = shapeOf(whole);
      Shape starts(sizes.size(), 0);
      SmallVector<int64_t> steps(sizes.size(), 1);
      std::tie(starts[along], steps[along], sizes[along]) =
          std::tuple(position, stepDepth, depth / stepDepth);
      return g.slice(whole, starts, steps, sizes);
    };
    return scaled(slice(panels), slice(factors));
  };
  Value terms = g.reduce(ReduceKind::Sum, g.mul(ofEachPair(1), ofEachPair(2)), {along});

  // A column is sparse if a quarter of it is below 1/256 of its scale, unless all of it is zero.
  // A weight that is not finite makes that share NaN.
  Value size = abs(scaled(g.mul(panels, number(256)), factors));
  Value share =
      g.reduce(ReduceKind::Mean, g.select(isLess(size, 1), number(1), g.sub(size, size)), {along});
  Value most =
      g.select(g.compare(CompareKind::Eq, scales, number(leastScale)), number(2), number(0.25));
  terms = g.select(g.compare(CompareKind::Lt, share, most), g.unary(UnaryKind::Neg, terms),
                   number(std::numeric_limits<double>::quiet_NaN()));

  // What a row or column of zeros meets is dropped, however large.
  auto zeroAt = [&](Value x, double least) {
    return g.select(isLess(abs(x), 2 * least), number(0), x);
  };
  SmallVector<Value> parts{scaled(panels, factors), zeroAt(factors, leastFactor), terms,
                           zeroAt(scales, leastScale)};
  Extent length = 0;
  for (Value &part : parts) {
    part = regroupAxes(g, part, along - 1, 3, {product(ArrayRef(shapeOf(part)).take_back(3))});
    length += shapeOf(part).back();
  }
  Extent count = ceilDiv(length, depth * panelWidth);
  parts.back() = extendAxis(g, parts.back(), along - 1, count * depth * panelWidth - length);
  return regroupAxes(g, g.concat(parts, along - 1), along - 1, 1, {count, depth, panelWidth});
}

} // namespace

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
