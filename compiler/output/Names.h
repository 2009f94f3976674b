// C identifiers for a library, and for the names that come from a model.
#pragma once

#include "lowering/Program.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// Hands out identifiers that differ from each other and mean nothing else in C or C++.
class IdentifierScope {
public:
  /// `fallback` leads the identifier if `text` does not start with a letter.
  std::string add(llvm::StringRef text, llvm::StringRef fallback);

private:
  /// With the last number that was put after each.
  llvm::StringMap<int> taken;
};

/// The prefix that an output's path suggests: `resnet_50` for `out/libresnet-50.so`.
std::string defaultLibraryName(llvm::StringRef path);

llvm::Error checkLibraryName(llvm::StringRef name);

/// What follows `NAME_run` for each entry: nothing if there is only one, else `_ENTRY`.
std::vector<std::string> entrySuffixes(const Program &program);

/// Callers know tensors and dimensions by C strings, which would end at a zero byte.
llvm::Error checkTensorNames(const Program &program);

} // namespace ingot
