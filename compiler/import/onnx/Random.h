// Operators that draw random numbers.
#pragma once

#include "compiler/import/onnx/Operators.h"

namespace ingot::onnx {

void addRandom(OperatorTable &table);

} // namespace ingot::onnx
