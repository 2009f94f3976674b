#include "compiler/import/Activations.h"

using namespace mlir;

namespace ingot {

using enum UnaryKind;

Value whereNegative(IdiomBuilder &b, Value x, Value negative) {
  return b.select(b.compare(CompareKind::Lt, x, b.like(x, 0)), negative, x);
}

Value leakyRelu(IdiomBuilder &b, Value x, double slope) {
  return whereNegative(b, x, b.times(x, slope));
}

Value thresholdedRelu(IdiomBuilder &b, Value x, double threshold) {
  return b.select(b.compare(CompareKind::Gt, x, b.like(x, threshold)), x, b.like(x, 0));
}

Value exponentialLinear(IdiomBuilder &b, Value x, double alpha, double slope) {
  return whereNegative(b, x, b.times(b.sub(b.unary(Exp, b.times(x, slope)), b.like(x, 1)), alpha));
}

Value hardSigmoid(IdiomBuilder &b, Value x, double alpha, double beta) {
  return b.clamp(b.add(b.times(x, alpha), b.like(x, beta)), b.like(x, 0), b.like(x, 1));
}

/// relu(x) + log(1 + t), with t = exp(-|x|). The last term gives back what rounding 1 + t lost.
Value softplus(IdiomBuilder &b, Value x) {
  Value small = b.unary(Exp, b.unary(Neg, b.unary(Abs, x)));
  Value sum = b.add(small, b.like(x, 1));
  Value lost = b.sub(small, b.sub(sum, b.like(x, 1)));
  return b.add(b.unary(Relu, x), b.add(b.unary(Log, sum), b.div(lost, sum)));
}

Value softsign(IdiomBuilder &b, Value x) { return b.div(x, b.add(b.unary(Abs, x), b.like(x, 1))); }

} // namespace ingot
