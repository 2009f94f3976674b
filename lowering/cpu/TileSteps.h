// The steps of the register tile for operands that are narrower than their sums.
#pragma once

#include "lowering/cpu/Tile.h"

namespace ingot::cpu {

/// How `op` multiplies on the kernel's target. It has no `emit` if all its types are one.
TileStep tileStepFor(const Kernel &k, PackedMatMulOp op);

} // namespace ingot::cpu
