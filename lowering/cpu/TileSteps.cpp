#include "lowering/cpu/TileSteps.h"

namespace ingot::cpu {

TileStep tileStepFor(const Kernel &k, PackedMatMulOp op) { return {}; }

} // namespace ingot::cpu
