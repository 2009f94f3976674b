// Chooses among Winograd's algorithms for a convolution, and spells the choice.
#pragma once

#include "dialects/GraphBuilder.h"
#include "dialects/ParameterAnalysis.h"
#include "lowering/Tuning.h"

namespace ingot {

/// The result, or null where a direct convolution is the better.
mlir::Value prepareWinograd(GraphBuilder &g, ConvOp op, const Tuning &tuning,
                            ParameterAnalysis &parameters);

/// The same for the 32-bit sums of `op` over integers. `operands` builds them in 16 bits: the
/// input as differences of bytes, and the filter as signed bytes.
mlir::Value
prepareExactWinograd(GraphBuilder &g, ConvOp op, const Tuning &tuning,
                     ParameterAnalysis &parameters,
                     llvm::function_ref<std::pair<mlir::Value, mlir::Value>()> operands);

} // namespace ingot
