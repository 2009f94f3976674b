// Applies `--state`: turns pairs of an input and an output into mutable parameters.
#pragma once

#include "compiler/import/Import.h"

namespace ingot {

/// Works on all entries at once, since one may write what another reads. Names may start with
/// `ENTRY:`. Of `constants`, it uses those that start a state. Fails with a `UsageError`.
llvm::Error keepStates(mlir::ModuleOp module, llvm::ArrayRef<StateOption> states,
                       llvm::ArrayRef<ConstantOption> constants, SideFile &sideFile);

} // namespace ingot
