// Packs a library's object file for its users, with no tool outside the compiler.
#pragma once

#include "compiler/output/StagedFile.h"

#include "llvm/TargetParser/Triple.h"

namespace ingot {

/// What `INGOT_OP` of runtime/ingot_op.h puts before an identifier.
constexpr llvm::StringLiteral operatorPrefix = "ingot_operator_";
inline bool isOperatorSymbol(llvm::StringRef name) { return name.starts_with(operatorPrefix); }

/// Links the object `code` into `output`, a temporary file. The result needs only the parts of
/// glibc that Glibc.h lists, and the shared libraries `dependencies`, which it looks for beside
/// itself and then where they are now.
llvm::Error linkSharedLibrary(llvm::StringRef code, const llvm::Triple &triple,
                              llvm::StringRef soname, StagedFile &output,
                              llvm::ArrayRef<std::string> dependencies = {});

/// One object with all of `objects`, in which only the symbols that are kept stay global.
llvm::Expected<std::string> joinParts(llvm::ArrayRef<std::string> objects,
                                      llvm::function_ref<bool(llvm::StringRef)> isKept);

/// One object with `code` and the objects or archives at `paths`, whose symbols become local.
llvm::Expected<std::string> absorbObjects(std::string code, llvm::ArrayRef<std::string> paths);

/// A temporary shared library of an object or an archive, with its symbols still visible.
llvm::Expected<StagedFile> linkOperatorAlone(llvm::StringRef path, const llvm::Triple &triple);

llvm::Error writeStaticLibrary(llvm::StringRef objectPath, llvm::StringRef memberName,
                               StagedFile &output);

} // namespace ingot
