// LLVM's optimiser and code generators, as Ingot uses them.
#pragma once

#include "lowering/cpu/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Target;
} // namespace llvm

namespace ingot {

/// `triple` is x86-64 or aarch64.
const llvm::Target &findBackend(const llvm::Triple &triple);

/// The processor that every machine of the architecture can stand in for.
llvm::StringRef baselineCpu(const llvm::Triple &triple);

/// Dedicates every function of a lowered module to `target`, and optimises them.
void optimizeKernels(llvm::Module &module, const cpu::Target &target);

void removeUnusedGlobals(llvm::Module &module);

/// An object file or assembly text. Functions that name no processor get the baseline.
llvm::Expected<std::string> generateCode(llvm::Module &module, llvm::CodeGenFileType type);

} // namespace ingot
