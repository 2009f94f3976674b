// Generates a library's code on several threads.
#pragma once

#include "compiler/output/LibraryModule.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// Optimises the kernels of a module from `completeLibraryModule`, and makes one object file of it.
/// `jobs` threads work, the caller's included, or with 0 one for each core; the bytes are the same.
/// The module is of no use afterwards.
llvm::Expected<std::string> generateObject(llvm::Module &module, RuntimeForm form, unsigned jobs);

} // namespace ingot
