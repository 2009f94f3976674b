// The constant tables that describe a program to the runtime and to loaders.
#pragma once

#include "lowering/Program.h"
#include "lowering/cpu/Target.h"

#include "llvm/IR/Module.h"

namespace ingot {

/// Holds the library's name, so that a loader can find `NAME_model` without being told.
inline constexpr llvm::StringLiteral nameSection = ".ingot.name";

/// What a function of the lowered code is called in the version for processor `number`.
std::string nameInVersion(llvm::StringRef function, size_t number);

/// Defines the tables that runtime/program.h declares. `module` already holds the runtime.
void defineDescriptor(llvm::Module &module, const Program &program,
                      llvm::ArrayRef<cpu::Target> processors, llvm::StringRef name);

} // namespace ingot
