// Ending on a signal without leaving anything behind.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace ingot::cli {

/// Those that the caller has us ignore. Ask before LLVM installs its handlers.
std::vector<int> ignoredInterrupts();

/// Call it once LLVM has installed its handlers.
void handleSignals(llvm::ArrayRef<int> ignored);

/// The folders of a path that are yet to be made. Those that stay empty are removed on destruction
/// or on a fatal signal. There is one at a time.
class NewFolders {
public:
  explicit NewFolders(llvm::StringRef path);
  NewFolders(const NewFolders &) = delete;
  NewFolders &operator=(const NewFolders &) = delete;
  ~NewFolders();

private:
  /// The innermost first.
  std::vector<std::string> paths;
};

} // namespace ingot::cli
