// LLVM takes quadratic time over one long function, and host code is as long as the graph.
#pragma once

#include "llvm/IR/Module.h"

namespace ingot {

/// Moves the code of each long `run` and `plan` function into short ones that it calls in turn.
void cutHostCodeIntoPieces(llvm::Module &module);

} // namespace ingot
