// The parts of the C library that a compiled model may call.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/TargetParser/Triple.h"

#include <map>
#include <string>
#include <vector>

namespace ingot {

struct SystemLibrary {
  std::string soname;
  std::map<std::string, std::vector<std::string>> functionsByVersion;
};

/// Each function that the runtime and kernels call, with the library and newest version that it
/// has in glibc 2.28. What a custom operator needs beyond those is among `others`. That has the
/// version of this machine's glibc, or for another architecture the empty one.
std::vector<SystemLibrary> glibcLibraries(const llvm::Triple &triple,
                                          llvm::ArrayRef<std::string> others);

/// Whether this machine's libc or libm has it.
bool isInGlibc(llvm::StringRef symbol);

} // namespace ingot
