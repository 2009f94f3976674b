// The functions that a library's header declares.
#pragma once

#include "lowering/Program.h"

#include "llvm/IR/Module.h"

namespace ingot {

/// Defines each `NAME_` function as a call of the runtime, which `module` already holds with
/// internal linkage.
void defineExports(llvm::Module &module, const Program &program, llvm::StringRef name);

} // namespace ingot
