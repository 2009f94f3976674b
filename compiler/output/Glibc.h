// The parts of the C library that a compiled model may call.
#pragma once

#include "llvm/TargetParser/Triple.h"

#include <map>
#include <string>
#include <vector>

namespace ingot {

struct SystemLibrary {
  std::string soname;
  std::map<std::string, std::vector<std::string>> functionsByVersion;
};

/// Each function with the library and newest version that it has in glibc 2.28.
std::vector<SystemLibrary> glibcLibraries(const llvm::Triple &triple);

} // namespace ingot
