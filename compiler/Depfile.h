// Tells a build system which files a compile read.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace ingot {

/// One rule, in the part of Make's syntax that Ninja and CMake also read.
std::string formatDepfile(llvm::ArrayRef<std::string> targets, llvm::ArrayRef<std::string> sources);

} // namespace ingot
