// The fused activations, products and normalisations that ONNX Runtime's optimiser writes.
#include "compiler/import/onnx/Microsoft.h"

#include "compiler/import/Formulas.h"
#include "compiler/import/onnx/Operands.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

/// Computes `f(input + bias)` in float32 at least.
Spelling afterBias(const std::function<Value(Node &, Value)> &f) {
  return [f](Node &n) {
    return n.cast(f(n, withBias(n, n.widen(n.floatInput(0)), 1)), elementOf(n.input(0)));
  };
}

Value gelu(Node &n, Value x) { return n.unary(UnaryKind::Gelu, x); }

/// The second half of the last axis gates the first.
Value splitGelu(Node &n, Value x) {
  int64_t axis = resolveAxis(-1, rankOf(x));
  Extent width = shapeOf(x).back();
  n.requireEqual(floorMod(width, 2), 0, "the last extent modulo 2, and 0,");
  Extent half = floorDiv(width, 2);
  return n.mul(n.sliceAxis(x, axis, 0, half), gelu(n, n.sliceAxis(x, axis, half, half)));
}

Value quickGelu(Node &n) {
  Value x = n.widen(n.floatInput(0));
  Value gate = n.unary(UnaryKind::Sigmoid, n.times(x, n.real("alpha", 1.702F)));
  return n.cast(n.mul(x, gate), elementOf(n.input(0)));
}

/// Applies the activation that the attribute names, with its `parameters`.
Value activate(Node &n, Value x, ArrayRef<double> parameters) {
  if (!n.has("activation"))
    return x;
  StringRef name = n.choice("activation", {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip",
                                           "HardSigmoid", "Softplus", "Softsign"});
  auto parameter = [&](size_t number) {
    if (number >= parameters.size())
      throw ModelError("the activation {0} has too few parameters", name);
    return n.like(x, parameters[number]);
  };
  if (name == "LeakyRelu")
    return n.delegate("PRelu", {x, parameter(0)});
  if (name == "Clip")
    return n.clamp(x, parameter(0), parameter(1));
  if (name == "HardSigmoid")
    return n.clamp(n.add(n.mul(x, parameter(0)), parameter(1)), n.like(x, 0), n.like(x, 1));
  return n.delegate(name, {x});
}

Value fusedConv(Node &n) {
  Value y = n.delegate("Conv", {n.floatInput(0), n.input(1), n.optionalInput(2)});
  if (Value residual = n.optionalInput(3))
    y = n.add(y, n.fitting(residual, shapeOf(y)));
  return activate(
      n, y, n.has("activation_params") ? n.reals("activation_params") : SmallVector<double>());
}

Value fusedGemm(Node &n) {
  SmallVector<double, 2> parameters;
  if (n.has("activation_alpha"))
    parameters.push_back(n.real("activation_alpha"));
  if (!parameters.empty() && n.has("activation_beta"))
    parameters.push_back(n.real("activation_beta"));
  return activate(n, n.delegate("Gemm", {n.floatInput(0), n.input(1), n.optionalInput(2)}),
                  parameters);
}

Value fusedMatMul(Node &n) {
  auto operand = [&](size_t number, StringRef rowsFirst, StringRef transposed) {
    Value x = n.floatInput(number);
    int64_t rank = rankOf(x);
    if (n.flag(rowsFirst))
      x = n.moveAxis(x, 0, rank - 2);
    return n.flag(transposed) && rank > 1 ? n.moveAxis(x, rank - 2, rank - 1) : x;
  };
  Value y = n.delegate("MatMul",
                       {operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")});
  return n.times(y, n.real("alpha", 1));
}

double epsilon(Node &n) { return n.real("epsilon", 1e-12F); }

/// Layer norm with the scale in the input `scaleInput`, and the bias in the next.
Value normalise(Node &n, Value x, size_t scaleInput) {
  Value scale = n.fitting(n.widen(n.floatInput(scaleInput)), shapeOf(x));
  return withBias(n, n.mul(n.layerNorm(x, epsilon(n)), scale), scaleInput + 1);
}

/// The sum of the input, the skip connection and a bias, which is the last output too.
Value skipSum(Node &n, size_t biasInput) {
  Value x = n.widen(n.inputOfRank(0, 1));
  x = withBias(n, n.add(x, n.fitting(n.widen(n.floatInput(1)), shapeOf(x))), biasInput);
  n.setOutput(3, n.cast(x, elementOf(n.input(0))));
  return x;
}

Value skipLayerNormalization(Node &n) {
  return n.cast(normalise(n, skipSum(n, 4), 2), elementOf(n.input(0)));
}

Value skipSimplifiedLayerNormalization(Node &n) {
  Value x = skipSum(n, 3);
  Value meanSquare = n.reduce(ReduceKind::Mean, n.mul(x, x), rankOf(x) - 1);
  Value y = n.div(x, n.unary(UnaryKind::Sqrt, n.add(meanSquare, n.like(x, epsilon(n)))));
  return n.cast(n.mul(y, n.fitting(n.widen(n.floatInput(2)), shapeOf(x))), elementOf(n.input(0)));
}

Value embedLayerNormalization(Node &n) {
  Shape tokens = shapeOf(n.inputOfRank(0, 2, 2));
  auto lookUp = [&](size_t table, Value ids) {
    return n.widen(n.take(n.inputOfRank(table, 2, 2), 0, n.fitting(ids, tokens)));
  };
  Value x = lookUp(2, n.input(0));
  auto add = [&](Value rows) { x = n.add(x, n.fitting(rows, shapeOf(x))); };
  add(lookUp(3, n.optionalInput(8) ? n.input(8) : n.iota(tokens[1])));
  if (n.optionalInput(1) || n.optionalInput(4))
    add(lookUp(4, n.input(1)));
  Type element = elementOf(n.floatInput(2));
  n.setOutput(2, n.cast(x, element));

  // This tells only whether the second output will be read.
  n.ignore({"mask_index_type"});
  Type i32 = n.builder.getI32Type();
  if (n.optionalInput(7)) {
    Value mask = n.inputOfRank(7, 2, 2);
    Value isToken = n.cast(n.compare(CompareKind::Eq, mask, n.like(mask, 1)), i32);
    n.setOutput(1, n.reshape(n.reduce(ReduceKind::Sum, isToken, 1), tokens[0]));
  } else {
    n.setOutput(1, n.broadcast(n.scalar(0, i32), tokens[0]));
  }
  return n.cast(normalise(n, x, 5), element);
}

} // namespace

void addMicrosoft(OperatorTable &table) {
  table.add("com.microsoft.BiasGelu", 1, afterBias(gelu));
  table.add("com.microsoft.BiasSplitGelu", 1, afterBias(splitGelu));
  table.add("com.microsoft.EmbedLayerNormalization", 1, embedLayerNormalization);
  table.add("com.microsoft.FastGelu", 1, afterBias(tanhGelu));
  table.add("com.microsoft.FusedConv", 1, fusedConv);
  table.add("com.microsoft.FusedGemm", 1, fusedGemm);
  table.add("com.microsoft.FusedMatMul", 1, fusedMatMul);
  table.add("com.microsoft.Gelu", 1, [](Node &n) { return gelu(n, n.floatInput(0)); });
  table.add("com.microsoft.QuickGelu", 1, quickGelu);
  table.add("com.microsoft.SkipLayerNormalization", 1, skipLayerNormalization);
  table.add("com.microsoft.SkipSimplifiedLayerNormalization", 1, skipSimplifiedLayerNormalization);
  // ONNX Runtime keeps this one in the default domain.
  table.add("SimplifiedLayerNormalization", 1,
            [](Node &n) { return n.delegate("RMSNormalization", {n.input(0), n.input(1)}); });
  addMicrosoftAttention(table);
  addMicrosoftQuantization(table);
}

} // namespace ingot::onnx
