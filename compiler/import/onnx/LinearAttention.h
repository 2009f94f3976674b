// Layers that carry a state of fixed size along a sequence, in place of attention's cache.
#pragma once

#include "compiler/import/onnx/Node.h"

namespace ingot::onnx {

mlir::Value linearAttention(Node &n);
mlir::Value causalConvWithState(Node &n);

} // namespace ingot::onnx
