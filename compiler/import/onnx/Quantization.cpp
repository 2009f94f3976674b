// Quantising, dequantising, and products of quantised tensors.
#include "compiler/import/onnx/Quantization.h"

#include "compiler/import/Attributes.h"
#include "compiler/import/onnx/Operands.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

bool hasOneElement(Value x) { return product(shapeOf(x)) == 1; }

/// Passes the scale and the zero point through `layOut`, unless one serves all the values.
Quantized laidOut(Node &n, Quantized x, function_ref<Value(Value)> layOut) {
  for (Value *parameter : {&x.scale, &x.zeroPoint})
    if (*parameter)
      *parameter = hasOneElement(*parameter) ? n.onlyElement(*parameter) : layOut(*parameter);
  return x;
}

/// A product can be scaled afterwards only by what is the same all along the sum.
Quantized outsideSums(Node &n, const Quantized &x, int64_t keptAxis, int64_t summedAxis) {
  return laidOut(n, x, [&](Value parameter) {
    int64_t rank = rankOf(x.values);
    if (rankOf(parameter) == 1)
      parameter = n.along(parameter, resolveAxis(keptAxis, rank), rank);
    Shape shape = shapeOf(x.values);
    shape[resolveAxis(summedAxis, rank)] = 1;
    return n.fitting(parameter, shape);
  });
}

/// Splits `axis` into whole blocks, gives those to `compute`, and undoes the split.
Value byBlocks(Node &n, Quantized x, int64_t axis, int64_t size,
               function_ref<Value(const Quantized &)> compute) {
  Shape shape = shapeOf(x.values);
  Extent blocks = ceilDiv(shape[axis], size);
  Shape none(shape.size(), 0);
  Value padded = n.pad(x.values, none, replaceAxis(none, axis, blocks * size - shape[axis]));
  x.values = n.reshape(padded, replaceAxis(shape, axis, {blocks, size}));
  Value y = compute(laidOut(n, x, [&](Value parameter) {
    return n.insertAxis(withShape(n, parameter, replaceAxis(shape, axis, blocks), "the scales"),
                        axis + 1);
  }));
  return n.sliceAxis(n.reshape(y, shapeOf(padded)), axis, 0, shape[axis]);
}

/// Lays out the first three inputs as the attributes say, per tensor, axis or block.
Value atGranularity(Node &n, function_ref<Value(const Quantized &)> compute) {
  Quantized x = quantizedInput(n, 0);
  int64_t axis = n.integer("axis", 1);
  int64_t blockSize = atLeast(0, "block_size", n.integer("block_size", 0));
  if (blockSize == 0 || hasOneElement(x.scale))
    return compute(x.perAxis(n, axis));
  return byBlocks(n, x, resolveAxis(axis, rankOf(x.values)), blockSize, compute);
}

/// The type that an attribute names, where 0 names none.
Type typeOr(Node &n, StringRef attribute, Type fallback) {
  return n.integer(attribute, 0) == 0 ? fallback : n.type(attribute);
}

void requireIntegers(Type element) {
  if (!element.isInteger() || element.isInteger(1) || element.isInteger(64))
    throw ModelError("quantised values must be integers of 8 to 32 bits, not {0}",
                     elementName(element));
}

/// Rounds `steps` to even and adds the zero point. The cast saturates.
Value toIntegers(Node &n, Value steps, Value zeroPoint, Type element) {
  requireIntegers(element);
  Value rounded = n.unary(UnaryKind::Round, n.widen(steps));
  if (zeroPoint)
    zeroPoint = n.cast(zeroPoint, elementOf(rounded));
  if (zeroPoint && floatSplatOf(zeroPoint) != 0)
    rounded = n.add(rounded, zeroPoint);
  return n.cast(rounded, element);
}

Value quantizeLinear(Node &n) {
  // This concerns only the 8-bit floats.
  n.ignore({"saturate"});
  Value zeroPoint = n.optionalInput(2);
  Type element = typeOr(n, "output_dtype",
                        zeroPoint ? elementOf(zeroPoint) : n.builder.getIntegerType(8, false));
  if (zeroPoint && elementOf(zeroPoint) != element)
    throw ModelError("attribute 'output_dtype' is {0}, but the zero point is {1}",
                     elementName(element), elementName(elementOf(zeroPoint)));
  // Earlier opsets leave the precision open.
  Type precision =
      typeOr(n, "precision", n.opset() < 23 ? n.builder.getF32Type() : elementOf(n.floatInput(1)));
  if (!precision.isFloat())
    throw ModelError("attribute 'precision' is {0}, but must be a float", elementName(precision));
  return atGranularity(n, [&](const Quantized &x) {
    Value steps = n.div(n.cast(x.values, precision), n.cast(x.scale, precision));
    return toIntegers(n, steps, x.zeroPoint, element);
  });
}

Value dequantizeLinear(Node &n) {
  Type element = typeOr(n, "output_dtype", elementOf(n.floatInput(1)));
  return atGranularity(n, [&](const Quantized &x) { return n.cast(x.real(n), element); });
}

Value dynamicQuantizeLinear(Node &n) {
  Quantized y = quantizeDynamically(n, n.floatInput(0));
  n.setOutput(1, y.scale);
  n.setOutput(2, y.zeroPoint);
  return y.values;
}

/// An operand of MatMulInteger or ConvInteger, which have no scales.
Quantized unscaledInput(Node &n, size_t number) {
  return {n.input(number), {}, n.optionalInput(number + 2)};
}

Value convInteger(Node &n) {
  return n.delegate("Conv", {unscaledInput(n, 0).perTensor(n).centred(n),
                             unscaledInput(n, 1).perAxis(n, 0).centred(n)});
}

Value qLinearConv(Node &n) {
  Quantized x = quantizedInput(n, 0).perTensor(n);
  Quantized filter = quantizedInput(n, 3).perAxis(n, 0);
  Value sums = n.delegate("Conv", {x.centred(n), filter.centred(n), n.optionalInput(8)});
  Value byChannel = n.along(n.mergeAxes(filter.scale, 0), 1, rankOf(sums));
  return quantizeResult(n, sums, 6, elementOf(x.values),
                        n.mul(n.widen(x.scale), n.widen(byChannel)));
}

Value qLinearMatMul(Node &n) {
  Quantized sums = multiply(n, quantizedInput(n, 0), quantizedInput(n, 3));
  return quantizeResult(n, sums.values, 6, elementOf(n.input(0)), sums.scale);
}

} // namespace

Value Quantized::centred(Node &n) const {
  requireIntegers(elementOf(values));
  Type i32 = n.builder.getI32Type();
  Value wide = n.cast(values, i32);
  if (!zeroPoint)
    return wide;
  if (elementOf(zeroPoint) != elementOf(values))
    throw ModelError("a zero point is {0}, but its values are {1}",
                     elementName(elementOf(zeroPoint)), elementName(elementOf(values)));
  return n.sub(wide, n.cast(zeroPoint, i32));
}

Value Quantized::real(Node &n) const {
  Value step = n.widen(scale);
  return n.mul(n.cast(centred(n), elementOf(step)), step);
}

Quantized Quantized::perAxis(Node &n, int64_t axis) const {
  return laidOut(n, *this, [&](Value parameter) {
    int64_t rank = rankOf(values);
    return n.fitting(n.along(parameter, resolveAxis(axis, rank), rank), shapeOf(values));
  });
}

Quantized Quantized::perTensor(Node &n) const {
  return laidOut(n, *this, [&](Value parameter) {
    n.requireEqual(product(shapeOf(parameter)), 1, "the number of scales or zero points, and 1,");
    return n.onlyElement(parameter);
  });
}

Quantized Quantized::perRow(Node &n) const { return outsideSums(n, *this, -2, -1); }
Quantized Quantized::perColumn(Node &n) const { return outsideSums(n, *this, -1, -2); }

Quantized quantizedInput(Node &n, size_t first) {
  return {n.input(first), n.floatInput(first + 1), n.optionalInput(first + 2)};
}

Value quantizeResult(Node &n, Value x, size_t scaleInput, Type element, Value factor) {
  Quantized y =
      Quantized{x, n.floatInput(scaleInput), n.optionalInput(scaleInput + 1)}.perTensor(n);
  Value scale = n.widen(y.scale);
  x = n.cast(x, elementOf(scale));
  Value steps = factor ? n.mul(x, n.div(factor, scale)) : n.div(x, scale);
  return toIntegers(n, steps, y.zeroPoint, y.zeroPoint ? elementOf(y.zeroPoint) : element);
}

Quantized quantizeDynamically(Node &n, Value x) {
  Value zero = n.like(x, 0);
  auto extreme = [&](ReduceKind kind) {
    return n.onlyElement(n.reduce(kind, n.reshape(x, {product(shapeOf(x))}), {0}));
  };
  Value least = n.clamp(extreme(ReduceKind::Min), {}, zero);
  Value range = n.sub(n.clamp(extreme(ReduceKind::Max), zero, {}), least);
  Value scale =
      n.select(n.compare(CompareKind::Eq, range, zero), n.like(x, 1), n.div(range, n.like(x, 255)));
  Type byte = n.builder.getIntegerType(8, /*isSigned=*/false);
  Value zeroPoint = toIntegers(n, n.div(n.unary(UnaryKind::Neg, least), scale), {}, byte);
  return {toIntegers(n, n.div(x, scale), zeroPoint, byte), scale, zeroPoint};
}

Quantized multiply(Node &n, const Quantized &lhs, const Quantized &rhs) {
  Quantized rows = lhs.perRow(n);
  Quantized columns = rhs.perColumn(n);
  Value sums = n.delegate("MatMul", {rows.centred(n), columns.centred(n)});
  if (!rows.scale)
    return {sums};
  // A vector's axis has left the result.
  Value scale = n.mul(n.widen(rows.scale), n.widen(columns.scale));
  if (rankOf(scale) > 0 && rankOf(rhs.values) == 1)
    scale = n.dropAxes(scale, rankOf(scale) - 1);
  else if (rankOf(scale) > 1 && rankOf(lhs.values) == 1)
    scale = n.dropAxes(scale, rankOf(scale) - 2);
  return {sums, scale};
}

void addQuantization(OperatorTable &table) {
  table.add("ConvInteger", 10, convInteger);
  table.add("DequantizeLinear", 10, dequantizeLinear);
  table.add("DynamicQuantizeLinear", 11, dynamicQuantizeLinear);
  table.add("MatMulInteger", 10,
            [](Node &n) { return multiply(n, unscaledInput(n, 0), unscaledInput(n, 1)).values; });
  table.add("QLinearConv", 10, qLinearConv);
  table.add("QLinearMatMul", 10, qLinearMatMul);
  table.add("QuantizeLinear", 10, quantizeLinear);
  table.add("com.microsoft.DequantizeLinear", 1, dequantizeLinear);
  table.add("com.microsoft.QuantizeLinear", 1, quantizeLinear);
}

} // namespace ingot::onnx
