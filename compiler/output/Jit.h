// Runs lowered code inside the compiler.
#pragma once

#include "compiler/output/Targets.h"
#include "lowering/Program.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/IR/Module.h"

#include <memory>

namespace ingot {

/// Compiles the result of `lowerToLLVM` and runs entry 0, which has no dimensions, once. `jobs`
/// threads work, or with 0 one for each core. `target` is the one it was lowered for:
/// `resolveTarget()`, or its `reproducible()` form. Tensors need their element's alignment, and an
/// output may overlap no other tensor.
llvm::Error runOnce(std::unique_ptr<llvm::Module> module, const Program &program,
                    const cpu::Target &target, llvm::ArrayRef<const void *> inputs,
                    llvm::ArrayRef<void *> outputs, unsigned jobs);

} // namespace ingot
