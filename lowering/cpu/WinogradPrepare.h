// Chooses among Winograd's algorithms for a convolution, and spells the choice.
#pragma once

#include "lowering/cpu/Prepare.h"

namespace ingot {

/// The result, or null where a direct convolution is the better.
mlir::Value prepareWinograd(GraphBuilder &g, ConvOp op, const Tuning &tuning);

} // namespace ingot
