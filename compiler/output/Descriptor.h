// The constant tables that describe a program to the runtime and to loaders.
#pragma once

#include "lowering/Program.h"
#include "lowering/cpu/Target.h"

#include "llvm/IR/Module.h"

namespace ingot {

/// Holds the library's name, so that a loader can find `NAME_model` without being told.
inline constexpr llvm::StringLiteral nameSection = ".ingot.name";

/// Defines the tables that runtime/program.h declares. `module` already holds the runtime.
void defineDescriptor(llvm::Module &module, const Program &program, const cpu::Target &target,
                      llvm::StringRef name);

} // namespace ingot
