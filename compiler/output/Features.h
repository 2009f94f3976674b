// The optional instruction sets that a library checks for before it runs.
#pragma once

#include "lowering/cpu/Target.h"
#include "runtime/program.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/TargetParser/Triple.h"

#include <vector>

namespace ingot {

/// Those that LLVM may choose for a kernel, by LLVM's names. Cryptographic and system instructions
/// are left out: virtual machines often hide them, and no kernel holds one.
llvm::ArrayRef<ingot_feature> checkableFeatures(const llvm::Triple &triple);

std::vector<ingot_feature> requiredFeatures(const cpu::Target &target);

} // namespace ingot
