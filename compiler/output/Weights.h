// Puts the weights into an object file without ever holding them in memory.
#pragma once

#include "lowering/Program.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// Adds the symbol at which the weights will start, alone in its section.
llvm::GlobalVariable *addWeightsPlaceholder(llvm::Module &module);

/// Writes `object`, compiled from a module with the placeholder, with the weights in its place.
llvm::Error writeObjectWithWeights(std::string object, const Program &program,
                                   llvm::raw_ostream &out);

} // namespace ingot
