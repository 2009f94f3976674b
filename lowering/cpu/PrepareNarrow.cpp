#include "lowering/cpu/PrepareNarrow.h"

#include "lowering/PrepareAnchors.h"
#include "lowering/cpu/ProductLayout.h"
#include "lowering/cpu/WinogradPrepare.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace ingot {
namespace {

/// With more products of centred bytes than this, a sum might not fit in 32 bits.
constexpr int64_t deepestIntegerSum = std::numeric_limits<int32_t>::max() / (255 * 255);

SmallVector<int64_t> allAxesOf(Value tensor) { return llvm::to_vector(llvm::seq(rankOf(tensor))); }

bool isDenseProduct(Operation *anchor) {
  auto conv = dyn_cast<ConvOp>(anchor);
  return (conv ? !isDepthwise(conv) : isa<MatMulOp>(anchor)) &&
         product(shapeOf(anchor->getOperand(1))) != 0;
}

/// What `convertBytes` adds to each value.
int64_t shiftBetween(Type from, Type to) {
  if (from == to || !from.isInteger(8) || !to.isInteger(8))
    return 0;
  return to.isUnsignedInteger() ? 128 : -128;
}

/// Loses nothing: between signed and unsigned bytes, it moves the whole range.
Value convertBytes(GraphBuilder &g, Value values, Type to) {
  if (shiftBetween(elementOf(values), to) != 0)
    values = g.binary(BinaryKind::Xor, values, g.scalar(128, elementOf(values)));
  return g.cast(values, to);
}

bool suitsIntegerDots(Operation *anchor, const NarrowValues &lhs, const NarrowValues &rhs) {
  SmallVector<int64_t> axes = ProductLayout::depthAxesOf(anchor);
  if (!lhs.element().isInteger() || !rhs.element().isInteger() || !lhs.hasPlainZeroPoints() ||
      !rhs.hasPlainZeroPoints() || !lhs.isUniformAlong(allAxesOf(anchor->getOperand(0))) ||
      !rhs.isUniformAlong(axes))
    return false;
  if (elementOf(anchor->getResult(0)).isInteger())
    return true;
  Extent depth = 1;
  for (int64_t axis : axes)
    depth *= shapeOf(anchor->getOperand(1))[axis];
  return provablyAtMost(depth, deepestIntegerSum);
}

/// sum((a - za) * (w - zw)) = sum(a * w) - za * sum(w) - zw * sum(a - za). Zero points may be null.
Value multiplyDirectly(GraphBuilder &g, Operation *anchor, Value a, Value za, Value w, Value zw) {
  Type i32 = g.builder.getI32Type();
  // The corrections come first, so that the product's epilogue is what subtracts them.
  ProductLayout layout(g, anchor, 4 / bytesPerElement(elementOf(a)));
  SmallVector<Value, 2> corrections;
  if (za)
    corrections.push_back(
        g.mul(g.reduce(ReduceKind::Sum, g.cast(w, i32), ProductLayout::depthAxesOf(anchor)), za));
  if (zw) {
    Value wide = g.cast(a, i32);
    Value sums = layout.sumsOfLeft(za ? g.sub(wide, za) : wide);
    corrections.push_back(g.mul(sums, zw));
  }
  Value left = layout.left(a, za ? g.cast(g.reshape(za, {}), elementOf(a)) : Value());
  Value sums = layout.multiply(left, layout.panels(w), i32);
  for (Value correction : corrections)
    sums = g.sub(sums, correction);
  return sums;
}

/// max(dequantise(x)) -> dequantise(max(x)), for a positive scale.
Value poolBytes(GraphBuilder &g, PoolOp pool, const SymbolTable &globals) {
  std::optional<NarrowValues> input = NarrowValues::of(pool.getInput(), globals);
  SmallVector<int64_t> axes = allAxesOf(pool.getInput());
  if (pool.getKind() != PoolKind::Max || !elementOf(pool).isF32() || !input ||
      !input->element().isInteger() || !input->hasPlainZeroPoints() || !input->isUniformAlong(axes))
    return {};
  // A window that holds only padding gives minus infinity, which no byte stands for.
  Window window = pool.window();
  for (auto [taps, dilation, low, high] :
       llvm::zip(window.taps, window.dilations, window.low, window.high))
    if (dilation != 1 || !provablyLess(low, taps) || !provablyLess(high, taps))
      return {};
  Value scale = input->scales(g, axes);
  if (!(floatSplatOf(scale) > 0))
    return {};
  Type i32 = g.builder.getI32Type();
  Value largest = g.cast(g.pool(PoolKind::Max, input->values(g), window), i32);
  return g.mul(g.cast(g.sub(largest, input->zeroPoints(g, i32, axes)), elementOf(pool)), scale);
}

/// The tile widens each weight as it loads it, and a scale applies to the sums.
Value multiplyByWidening(GraphBuilder &g, Operation *anchor, const NarrowValues &rhs) {
  ProductLayout layout(g, anchor, 1);
  Value values = rhs.values(g);
  bool isQuantized = rhs.element().isInteger();
  if (isQuantized)
    values = convertBytes(g, values, g.builder.getI8Type());
  Value lhs = layout.left(anchor->getOperand(0));
  Value sums = layout.multiply(lhs, layout.panels(values), g.builder.getF32Type());
  return isQuantized ? g.mul(sums, rhs.scales(g, ProductLayout::depthAxesOf(anchor))) : sums;
}

/// The most weights of a column that can share a scale in the panels, if that is enough to pay.
std::optional<int64_t> blockSizeFor(Operation *anchor, const NarrowValues &rhs) {
  int64_t axis = rankOf(anchor->getOperand(1)) - 2;
  int64_t extent = shapeOf(anchor->getOperand(1))[axis].constant().value_or(0);
  for (int64_t size : {128, 64, 32, 16}) {
    // Padding costs products, and a copy of the left side.
    bool isLong = size == 16 ? extent >= size : extent >= 8 * size;
    if ((extent % size == 0 || isLong) && rhs.isUniformInBlocks(axis, size))
      return size;
  }
  return std::nullopt;
}

/// The tile dequantises each weight. TileSteps.cpp describes the panels.
Value multiplyByBlocks(GraphBuilder &g, Operation *anchor, const NarrowValues &rhs, int64_t size) {
  Type i32 = g.builder.getI32Type();
  Type f32 = g.builder.getF32Type();
  int64_t bits = rhs.areNibbles() ? 4 : 8;
  int64_t perWord = 32 / bits;
  double lift = rhs.element().isUnsignedInteger() ? 0 : 1 << (bits - 1);
  ProductLayout layout(g, anchor, size);
  // As `[batch..., blocks, size, N]`.
  auto inBlocks = [&](Value tensor) {
    Value matrix = layout.right(g.broadcast(tensor, shapeOf(anchor->getOperand(1))));
    int64_t axis = rankOf(matrix) - 2;
    return regroupAxes(g, matrix, axis, 1, {floorDiv(shapeOf(matrix)[axis], size), size});
  };

  Value fields = inBlocks(g.add(g.cast(rhs.values(g), i32), g.scalar(lift, i32)));
  int64_t axis = rankOf(fields) - 2;
  fields = regroupAxes(g, fields, axis, 1, {size / perWord, perWord});
  Shape factors;
  for (int64_t field : llvm::seq(perWord))
    factors.push_back(int64_t{1} << (field * bits));
  Value words =
      g.reduce(ReduceKind::Sum, g.mul(fields, g.extents(factors, {perWord, 1}, i32)), {axis + 1});
  words = regroupAxes(g, words, axis, 2, {size / perWord});

  auto firstOfBlock = [&](Value tensor) { return g.sliceAxis(inBlocks(tensor), axis, 0, 1); };
  auto asWords = [&](Value x) { return g.create<BitcastOp>(tensorType(shapeOf(x), i32), x); };
  Value scales = firstOfBlock(rhs.scales(g, {}));
  Value offsets =
      g.mul(g.sub(g.scalar(-lift, f32), firstOfBlock(rhs.zeroPoints(g, f32, {}))), scales);
  Value blocks = g.concat({words, asWords(scales), asWords(offsets)}, axis);

  Shape shape = shapeOf(blocks);
  Value panels =
      packIntoPanels(g, regroupAxes(g, blocks, axis - 1, 2, {shape[axis - 1] * shape[axis]}));
  panels = regroupAxes(g, panels, axis, 2, {shape[axis - 1], shape[axis] * panelWidth});
  return layout.multiply(layout.left(anchor->getOperand(0)), panels, f32);
}

Value multiplyByQuantizedWeights(GraphBuilder &g, Operation *anchor, const NarrowValues &rhs) {
  if (!rhs.areNibbles() && rhs.isUniformAlong(ProductLayout::depthAxesOf(anchor)) &&
      rhs.commonZeroPoint() == -shiftBetween(rhs.element(), g.builder.getI8Type()))
    return multiplyByWidening(g, anchor, rhs);
  std::optional<int64_t> size = blockSizeFor(anchor, rhs);
  return size ? multiplyByBlocks(g, anchor, rhs, *size) : Value();
}

} // namespace

NarrowPreparation::NarrowPreparation(const PreparationOptions &options, const Tuning &tuning,
                                     const SymbolTable &globals, ParameterAnalysis &parameters)
    : offered(cpu::NarrowInstructions::of(options.target)), precision(options.precision),
      allowsWinograd(options.winograd), tuning(tuning), globals(globals), parameters(parameters) {}

Value NarrowPreparation::prepare(GraphBuilder &g, Operation *anchor) {
  if (auto pool = dyn_cast<PoolOp>(anchor))
    return poolBytes(g, pool, globals);
  // Its schedule rounds the operands as it lays them out.
  if (isa<AttentionOp>(anchor) && precision == Precision::BF16)
    anchor->setAttr("bf16", g.builder.getUnitAttr());
  if (!isDenseProduct(anchor))
    return {};
  Type element = elementOf(anchor->getResult(0));
  std::optional<NarrowValues> lhs = NarrowValues::of(anchor->getOperand(0), globals);
  std::optional<NarrowValues> rhs = NarrowValues::of(anchor->getOperand(1), globals);
  if (!rhs && (precision == Precision::Model || !element.isF32()))
    return {};

  // Floats are quicker to pack in every call, and give a constant the same bytes on every host.
  if (element.isFloat() && (!parameters.isParameterOnly(anchor->getOperand(1)) ||
                            parameters.isParameterOnly(anchor->getOperand(0))))
    return {};
  if (lhs && rhs && suitsIntegerDots(anchor, *lhs, *rhs))
    return multiplyIntegers(g, anchor, *lhs, *rhs);
  if (!element.isF32())
    return {};
  if (rhs && rhs->element().isInteger())
    return multiplyByQuantizedWeights(g, anchor, *rhs);
  if (precision == Precision::BF16 || (lhs && lhs->element().isBF16() && rhs->element().isBF16()))
    return multiplyInBF16(g, anchor);
  // A convolution gains more from Winograd's method than from smaller weights.
  if (isa<MatMulOp>(anchor) && (rhs->element().isBF16() || offered.widensF16))
    return multiplyByWidening(g, anchor, *rhs);
  return {};
}

Type NarrowPreparation::leftIntegerType(MLIRContext *context) const {
  if (offered.mixedByteDot > 0)
    return IntegerType::get(context, 8, IntegerType::Unsigned);
  // The byte products that x86 has besides saturate.
  return IntegerType::get(context, offered.signedByteDot > 0 ? 8 : 16);
}

Value NarrowPreparation::convertOnce(GraphBuilder &g, Value bytes) {
  Type wanted = leftIntegerType(bytes.getContext());
  Operation *producer = bytes.getDefiningOp();
  if (elementOf(bytes) == wanted || !isa_and_present<CastOp, PoolOp>(producer))
    return convertBytes(g, bytes, wanted);
  Value &result = converted[bytes];
  if (!result) {
    OpBuilder after(bytes.getContext());
    after.setInsertionPointAfter(producer);
    GraphBuilder early(after, producer->getLoc());
    result = convertBytes(early, bytes, wanted);
  }
  return result;
}

/// A dot product of bytes is twice as fast as one of words, which would lose most of the gain.
Value NarrowPreparation::convolveWords(GraphBuilder &g, Operation *anchor, Value a, Value za,
                                       Value w) const {
  auto conv = dyn_cast<ConvOp>(anchor);
  Type word = elementOf(a);
  if (!conv || !allowsWinograd || !word.isInteger(16) || offered.wordDot == 0)
    return {};
  Value sums = prepareExactWinograd(g, conv, tuning, parameters, [&] {
    Value centred = za ? g.sub(a, g.cast(g.reshape(za, {}), word)) : a;
    return std::pair(centred, g.cast(w, word));
  });
  return sums ? g.reshape(sums, shapeOf(conv.getType())) : Value();
}

Value NarrowPreparation::multiplyIntegers(GraphBuilder &g, Operation *anchor,
                                          const NarrowValues &lhs, const NarrowValues &rhs) {
  hasIntegerProducts = true;
  Type i32 = g.builder.getI32Type();
  SmallVector<int64_t> leftAxes = allAxesOf(anchor->getOperand(0));
  SmallVector<int64_t> depthAxes = ProductLayout::depthAxesOf(anchor);
  Value a = convertOnce(g, lhs.values(g));
  Value w = convertBytes(g, rhs.values(g), g.builder.getI8Type());
  auto shifted = [&](const NarrowValues &side, Value values, ArrayRef<int64_t> axes) -> Value {
    int64_t shift = shiftBetween(side.element(), elementOf(values));
    if (side.commonZeroPoint() == -shift)
      return {};
    return g.add(side.zeroPoints(g, i32, axes), g.scalar(static_cast<double>(shift), i32));
  };
  Value za = shifted(lhs, a, leftAxes);
  Value zw = shifted(rhs, w, depthAxes);

  Value sums = zw ? Value() : convolveWords(g, anchor, a, za, w);
  if (!sums)
    sums = multiplyDirectly(g, anchor, a, za, w, zw);
  Type element = elementOf(anchor->getResult(0));
  if (element == i32)
    return sums;
  Value leftScale = lhs.scales(g, leftAxes);
  Value scale = g.mul(leftScale, rhs.scales(g, depthAxes));
  return g.mul(g.cast(sums, element), scale);
}

/// Without a dot instruction the left side is rounded all the same, but stored as float32.
Value NarrowPreparation::multiplyInBF16(GraphBuilder &g, Operation *anchor) const {
  Type f32 = g.builder.getF32Type();
  auto rounded = [&](Value operand) {
    std::optional<NarrowValues> narrow = NarrowValues::of(operand, globals);
    return narrow && narrow->element().isBF16() ? narrow->values(g)
                                                : g.cast(operand, g.builder.getBF16Type());
  };
  bool hasDot = offered.bf16Dot > 0;
  ProductLayout layout(g, anchor, hasDot ? 2 : 1);
  Value lhs = rounded(anchor->getOperand(0));
  lhs = layout.left(hasDot ? lhs : g.cast(lhs, f32));
  return layout.multiply(lhs, layout.panels(rounded(anchor->getOperand(1))), f32);
}

void NarrowPreparation::finish(RewriterBase &rewriter, func::FuncOp function) {
  if (!hasIntegerProducts)
    return;
  // A kernel stores one tensor, so a residual connection reads the converted one too.
  for (auto [bytes, stored] : converted)
    for (Operation *user : llvm::to_vector(bytes.getUsers())) {
      if (!isa<CastOp>(user) || user == stored.getDefiningOp())
        continue;
      rewriter.setInsertionPoint(user);
      GraphBuilder g(rewriter, user->getLoc());
      user->setOperand(0, convertBytes(g, stored, elementOf(bytes)));
    }
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (isa<ShapeRule>(op) && isOpTriviallyDead(op))
      rewriter.eraseOp(op);
  });
  simplifyRequantization(rewriter, function, parameters);
}

} // namespace ingot
