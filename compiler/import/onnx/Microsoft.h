// The further families of ONNX Runtime's domain, com.microsoft.
#pragma once

#include "compiler/import/onnx/Operators.h"

namespace ingot::onnx {

void addMicrosoftAttention(OperatorTable &table);
void addMicrosoftQuantization(OperatorTable &table);

} // namespace ingot::onnx
