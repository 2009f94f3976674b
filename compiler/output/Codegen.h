// LLVM's optimiser and code generators, as Ingot uses them.
#pragma once

#include "lowering/cpu/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Target;
class TargetMachine;
} // namespace llvm

namespace ingot {

/// `triple` is x86-64 or aarch64.
const llvm::Target &findBackend(const llvm::Triple &triple);

/// The processor that every machine of the architecture can stand in for.
llvm::StringRef baselineCpu(const llvm::Triple &triple);

/// Dedicates every function of a lowered module to `target`.
void dedicateTo(llvm::Module &module, const cpu::Target &target);

/// Whether it is a kernel or an entry's host code, and not the runtime's.
bool isDedicated(const llvm::Function &function);

/// Optimises the dedicated functions. The runtime's already are.
void optimizeKernels(llvm::Module &module);

/// `pipeline` is as for `opt`, and `machine` may be null.
void runPipeline(llvm::Module &module, llvm::TargetMachine *machine, llvm::StringRef pipeline);
void removeUnusedGlobals(llvm::Module &module);

/// An object file or assembly text. Functions that name no processor get the baseline.
llvm::Expected<std::string> generateCode(llvm::Module &module, llvm::CodeGenFileType type);
llvm::Expected<std::string> generateCode(llvm::Module &module, llvm::TargetMachine &machine,
                                         llvm::CodeGenFileType type);

} // namespace ingot
