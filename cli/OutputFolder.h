// `ingot run --output-dir`
#pragma once

#include "cli/Npy.h"

namespace ingot::cli {

/// Writes a .npy file for each array, or else none, and returns their paths.
llvm::Expected<std::vector<std::string>> writeOutputs(llvm::ArrayRef<llvm::StringRef> names,
                                                      llvm::ArrayRef<Array> arrays,
                                                      llvm::StringRef folder);

} // namespace ingot::cli
