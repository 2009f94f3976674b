// Packs a library's object file for its users, with no tool outside the compiler.
#pragma once

#include "compiler/output/StagedFile.h"

#include "llvm/TargetParser/Triple.h"

namespace ingot {

/// The result needs only the parts of glibc 2.28 that Glibc.h lists.
llvm::Error linkSharedLibrary(llvm::StringRef objectPath, const llvm::Triple &triple,
                              llvm::StringRef soname, StagedFile &output);

llvm::Error writeStaticLibrary(llvm::StringRef objectPath, llvm::StringRef memberName,
                               StagedFile &output);

} // namespace ingot
