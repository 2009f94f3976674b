// ONNX Runtime's operators on quantised tensors.
#include "compiler/import/onnx/Microsoft.h"
#include "compiler/import/onnx/Operands.h"
#include "compiler/import/onnx/Quantization.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

Value realInput(Node &n, size_t first) { return quantizedInput(n, first).perTensor(n).real(n); }

/// Runs `f` on floats, between the quantisations that follow the input.
Spelling onReals(const std::function<Value(Node &, Value)> &f) {
  return
      [f](Node &n) { return quantizeResult(n, f(n, realInput(n, 0)), 3, elementOf(n.input(0))); };
}

Spelling activation(StringRef op) {
  return onReals([op](Node &n, Value x) { return n.delegate(op, {x}); });
}

Spelling pool(StringRef op) {
  return onReals([op](Node &n, Value x) {
    int64_t channels = n.flag("channels_last") ? rankOf(x) - 1 : 1;
    return n.moveAxis(n.delegate(op, {n.moveAxis(x, channels, 1)}), 1, channels);
  });
}

Spelling arithmetic(BinaryKind kind) {
  return [kind](Node &n) {
    Value y = n.binary(kind, realInput(n, 0), realInput(n, 3));
    return quantizeResult(n, y, 6, elementOf(n.input(0)));
  };
}

/// Before opset 13, a softmax runs over all axes from `axis` on.
Value softmax(Node &n, Value x) {
  if (n.integer("opset") >= 13)
    return n.delegate("Softmax", {x});
  int64_t axis = resolveAxis(n.integer("axis", -1), rankOf(x));
  return n.reshape(n.softmax(n.mergeAxes(x, axis)), shapeOf(x));
}

Value concat(Node &n) {
  SmallVector<Value> parts{realInput(n, 2)};
  for (size_t first = 5; n.optionalInput(first); first += 3)
    parts.push_back(realInput(n, first));
  return quantizeResult(n, n.delegate("Concat", parts), 0, elementOf(n.input(2)));
}

Value where(Node &n) {
  Value y = n.select(n.input(0), realInput(n, 1), realInput(n, 4));
  return quantizeResult(n, y, 7, elementOf(n.input(1)));
}

Value gemm(Node &n) {
  auto operand = [&](size_t first, StringRef transposed) {
    n.inputOfRank(first, 2, 2);
    Quantized matrix = quantizedInput(n, first);
    if (n.flag(transposed))
      matrix.values = n.transpose(matrix.values, {1, 0});
    return matrix;
  };
  Quantized sums = multiply(n, operand(0, "transA"), operand(3, "transB"));
  if (Value addend = n.optionalInput(6))
    sums.values = n.add(sums.values, n.fitting(addend, shapeOf(sums.values)));
  sums.scale = n.times(sums.scale, n.real("alpha", 1));
  if (!n.optionalInput(7))
    return sums.real(n);
  return quantizeResult(n, sums.values, 7, elementOf(n.input(0)), sums.scale);
}

Value dynamicQuantizeMatMul(Node &n) {
  Quantized sums = multiply(n, quantizeDynamically(n, n.floatInput(0)), quantizedInput(n, 1));
  return withBias(n, sums.real(n), 4);
}

Value matMulIntegerToFloat(Node &n) {
  auto operand = [&](size_t number) {
    return Quantized{n.input(number), n.floatInput(number + 2), n.optionalInput(number + 4)};
  };
  Value y = withBias(n, multiply(n, operand(0), operand(1)).real(n), 6);
  return n.cast(y, elementOf(n.input(2)));
}

/// The weights are `[N, blocks, size]` once unpacked, and each block has a scale and a zero point.
Value matMulNBits(Node &n) {
  // This allows a lower precision, and does not demand it.
  n.ignore({"accuracy_level"});
  requireDefault(n, "weight_prepacked");
  int64_t bits = n.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    throw ModelError("attribute 'bits' is {0}, but must be 2, 4 or 8", bits);
  int64_t depth = countAttribute(n, "K");
  int64_t columns = countAttribute(n, "N");
  int64_t size = countAttribute(n, "block_size");
  Extent blocks = ceilDiv(depth, size);
  auto unpackedRows = [&](size_t number, StringRef what, const Extent &length) {
    Value bytes = n.input(number);
    if (!elementOf(bytes).isUnsignedInteger(8))
      throw ModelError("input '{0}' is {1}, but must be uint8", what,
                       elementName(elementOf(bytes)));
    Shape rows{columns, ceilDiv(length * bits, 8)};
    n.requireEqual(product(shapeOf(bytes)), product(rows),
                   "the bytes in '" + what + "' and those needed");
    bytes = n.reshape(bytes, rows);
    return n.sliceAxis(bits == 8 ? bytes : n.unpackBits(bytes, bits), 1, 0, length);
  };

  Value scales = n.widen(n.reshape(n.floatInput(2), {columns, blocks, 1}));
  Value zeroPoints = n.like(scales, 1 << (bits - 1));
  if (Value given = n.optionalInput(3)) {
    given = elementOf(given).isFloat() ? given : unpackedRows(3, "zero_points", blocks);
    zeroPoints = n.cast(n.reshape(given, shapeOf(scales)), elementOf(scales));
  }
  Value steps = n.reshape(unpackedRows(1, "B", blocks * size), {columns, blocks, size});
  Value weights = n.mul(n.sub(n.cast(steps, elementOf(scales)), zeroPoints), scales);
  weights = n.transpose(n.sliceAxis(n.mergeAxes(weights, 1), 1, 0, depth), {1, 0});
  Value y = n.delegate("MatMul", {n.widen(n.floatInput(0)), weights});
  return n.cast(withBias(n, y, 5), elementOf(n.input(0)));
}

} // namespace

void addMicrosoftQuantization(OperatorTable &table) {
  table.add("com.microsoft.DynamicQuantizeMatMul", 1, dynamicQuantizeMatMul);
  table.add("com.microsoft.MatMulIntegerToFloat", 1, matMulIntegerToFloat);
  table.add("com.microsoft.MatMulNBits", 1, matMulNBits);
  table.add("com.microsoft.QGemm", 1, gemm);
  table.add("com.microsoft.QLinearAdd", 1, arithmetic(BinaryKind::Add));
  table.add("com.microsoft.QLinearAveragePool", 1, pool("AveragePool"));
  table.add("com.microsoft.QLinearConcat", 1, concat);
  table.add("com.microsoft.QLinearGlobalAveragePool", 1, pool("GlobalAveragePool"));
  table.add("com.microsoft.QLinearLeakyRelu", 1, activation("LeakyRelu"));
  table.add("com.microsoft.QLinearMul", 1, arithmetic(BinaryKind::Mul));
  table.add("com.microsoft.QLinearSigmoid", 1, activation("Sigmoid"));
  table.add("com.microsoft.QLinearSoftmax", 1, onReals(softmax));
  table.add("com.microsoft.QLinearWhere", 1, where);
}

} // namespace ingot::onnx
