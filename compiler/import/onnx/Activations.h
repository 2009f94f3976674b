// Activations that other families use.
#pragma once

#include "compiler/import/onnx/Node.h"

namespace ingot::onnx {

/// GELU's approximation by tanh.
mlir::Value tanhGelu(Node &n, mlir::Value x);

} // namespace ingot::onnx
