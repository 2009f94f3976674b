// Regroups the sums and scales of squeeze-and-excite layers, so that they pass over less memory.
#pragma once

#include "dialects/Ops.h"
#include "lowering/Tuning.h"

namespace ingot {

/// Rewrites the ops of `block` itself, where the typical sizes make that worthwhile.
void reassociate(mlir::Block &block, const Tuning &tuning);

} // namespace ingot
