// Activation functions that have no op of their own.
#include "compiler/import/Activations.h"
#include "compiler/import/Formulas.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

using enum UnaryKind;

Value gelu(Node &n) {
  Value x = n.floatInput(0);
  return n.choice("approximate", {"none", "tanh"}) == "none" ? n.unary(Gelu, x) : tanhGelu(n, x);
}

Value clipByAttributes(Node &n) {
  Value x = n.floatInput(0);
  auto bound = [&](StringRef name) { return n.has(name) ? n.like(x, n.real(name)) : Value(); };
  return n.clamp(x, bound("min"), bound("max"));
}

Value clipByInputs(Node &n) {
  auto bound = [&](size_t i) { return n.optionalInput(i) ? n.onlyElement(n.input(i)) : Value(); };
  return n.clamp(n.input(0), bound(1), bound(2));
}

Value shrink(Node &n) {
  Value x = n.floatInput(0);
  Value bias = n.like(x, n.real("bias", 0));
  double limit = n.real("lambd", 0.5F);
  Value above =
      n.select(n.compare(CompareKind::Gt, x, n.like(x, limit)), n.sub(x, bias), n.like(x, 0));
  return n.select(n.compare(CompareKind::Lt, x, n.like(x, -limit)), n.add(x, bias), above);
}

} // namespace

void addActivations(OperatorTable &table) {
  table.add("Celu", 12, [](Node &n) {
    double alpha = n.real("alpha", 1);
    return exponentialLinear(n, n.floatInput(0), alpha, 1 / alpha);
  });
  table.add("Clip", 6, clipByAttributes);
  table.add("Clip", 11, clipByInputs);
  table.add("Elu", 6,
            [](Node &n) { return exponentialLinear(n, n.floatInput(0), n.real("alpha", 1)); });
  table.add("Gelu", 20, gelu);
  table.add("HardSigmoid", 6, [](Node &n) {
    return hardSigmoid(n, n.floatInput(0), n.real("alpha", 0.2F), n.real("beta", 0.5F));
  });
  table.add("HardSwish", 14, [](Node &n) {
    return n.mul(n.input(0), hardSigmoid(n, n.floatInput(0), 1.0 / 6, 0.5));
  });
  table.add("LeakyRelu", 6,
            [](Node &n) { return leakyRelu(n, n.floatInput(0), n.real("alpha", 0.01F)); });
  table.add("Mish", 18,
            [](Node &n) { return n.mul(n.input(0), n.unary(Tanh, softplus(n, n.floatInput(0)))); });
  table.add("PRelu", 6, [](Node &n) {
    Value x = n.input(0);
    Value slope = n.input(1);
    if (n.opset() < 7 && rankOf(slope) == 1 && rankOf(x) > 1)
      slope = n.along(slope, 1, rankOf(x));
    return whereNegative(n, x, n.mul(x, n.fitting(slope, shapeOf(x))));
  });
  table.add("Selu", 6, [](Node &n) {
    return n.times(exponentialLinear(n, n.floatInput(0), n.real("alpha", 1.67326319F)),
                   n.real("gamma", 1.05070102F));
  });
  table.add("Shrink", 9, shrink);
  table.add("Softplus", 1, [](Node &n) { return softplus(n, n.floatInput(0)); });
  table.add("Softsign", 1, [](Node &n) { return softsign(n, n.floatInput(0)); });
  table.add("Swish", 24, [](Node &n) {
    return n.mul(n.input(0), n.unary(Sigmoid, n.times(n.floatInput(0), n.real("alpha", 1))));
  });
  table.add("ThresholdedRelu", 10,
            [](Node &n) { return thresholdedRelu(n, n.floatInput(0), n.real("alpha", 1)); });
}

} // namespace ingot::onnx
