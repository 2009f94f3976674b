// The steps of the register tile for operands that are narrower than their sums.
#pragma once

#include "lowering/cpu/Tile.h"

namespace ingot::cpu {

/// How `op` multiplies on the kernel's target. It has no `emit` if all its types are one.
TileStep tileStepFor(const Kernel &k, PackedMatMulOp op);

/// The step for rows of `left` and panels of `right` with `group` elements of a column side by
/// side. It takes a dot instruction where the target has one for these types.
TileStep narrowStep(const Kernel &k, mlir::Type left, mlir::Type right, int64_t group);

/// "int8" or "bf16" if `op` runs on such a dot instruction, and otherwise empty.
llvm::StringRef dotInstructionKind(const Kernel &k, PackedMatMulOp op);

} // namespace ingot::cpu
