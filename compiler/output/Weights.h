// Puts the weights into an object file or a library without ever holding them in memory.
#pragma once

#include "lowering/Program.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// Adds the symbol at which the weights will start, alone in its section.
llvm::GlobalVariable *addWeightsPlaceholder(llvm::Module &module);

/// The size of the weights with the slack that follows them.
int64_t storedBytes(const Program &program);

/// Writes that many bytes.
llvm::Error writeWeights(const Program &program, llvm::raw_ostream &out);

/// Writes `object` with the weights in the place of its placeholder, unless they are external.
llvm::Error writeObjectWithWeights(std::string object, const Program &program,
                                   llvm::raw_ostream &out);

/// A linker script that puts the placeholder in a segment of its own, after all others.
std::string weightsLastScript();

/// Writes a shared library that was linked with that script, with the weights in the place of its
/// placeholder unless they are external.
llvm::Error writeLibraryWithWeights(llvm::StringRef linked, const Program &program,
                                    llvm::raw_ostream &out);

/// In the order of runtime/setters.h.
std::vector<SlotInfo> slotsOf(const Program &program);

} // namespace ingot
