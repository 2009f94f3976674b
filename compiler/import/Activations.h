// Activation functions that have no op of their own, and that recurrent layers use too.
#pragma once

#include "compiler/import/Idioms.h"

namespace ingot {

/// `x`, but `negative` where it is below zero.
mlir::Value whereNegative(IdiomBuilder &b, mlir::Value x, mlir::Value negative);
mlir::Value leakyRelu(IdiomBuilder &b, mlir::Value x, double slope);
mlir::Value thresholdedRelu(IdiomBuilder &b, mlir::Value x, double threshold);
/// `alpha * (exp(slope * x) - 1)` below zero.
mlir::Value exponentialLinear(IdiomBuilder &b, mlir::Value x, double alpha, double slope = 1);
/// `alpha * x + beta`, kept from 0 to 1.
mlir::Value hardSigmoid(IdiomBuilder &b, mlir::Value x, double alpha, double beta);
mlir::Value softplus(IdiomBuilder &b, mlir::Value x);
mlir::Value softsign(IdiomBuilder &b, mlir::Value x);

} // namespace ingot
