// Loads the files that `--custom-op` names, and links them into a library.
#pragma once

#include "compiler/import/Custom.h"
#include "lowering/Program.h"

namespace ingot {

/// Runs the files' code in this process, where it stays loaded. `triple` is the target's.
llvm::Expected<CustomOperators> loadCustomOperators(llvm::ArrayRef<std::string> files,
                                                    llvm::StringRef triple);

/// What a library has to be linked with.
struct CustomCode {
  std::vector<std::string> objects;
  std::vector<std::string> sharedLibraries;
};

/// Gives each of the program's custom nodes its symbol. `operators` may be null.
llvm::Expected<CustomCode> resolveCustomNodes(Program &program, const CustomOperators *operators,
                                              bool isForSharedLibrary);

} // namespace ingot
