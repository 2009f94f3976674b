// Tells a build system which files a compile read.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// One rule, in the part of Make's syntax that Ninja and CMake also read. Fails for a path
/// that this syntax cannot spell.
llvm::Expected<std::string> formatDepfile(llvm::ArrayRef<std::string> targets,
                                          llvm::ArrayRef<std::string> sources);

} // namespace ingot
