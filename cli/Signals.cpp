#include "cli/Signals.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <atomic>
#include <csignal>
#include <unistd.h>

using namespace llvm;

namespace ingot::cli {
namespace {

std::atomic<const std::vector<std::string> *> newFolders;

void removeEmptyFolders() {
  if (const std::vector<std::string> *paths = newFolders)
    for (const std::string &path : *paths)
      rmdir(path.c_str());
}

// NOLINTBEGIN(bugprone-signal-handler): both calls are made for handlers.
void tidyAndEnd(int number) {
  sys::RunInterruptHandlers(); // removes the staged files
  removeEmptyFolders();
  (void)std::signal(number, SIG_DFL);
  (void)std::raise(number);
}
// NOLINTEND(bugprone-signal-handler)

} // namespace

std::vector<int> ignoredInterrupts() {
  std::vector<int> ignored;
  for (int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
      ignored.push_back(number);
  }
  return ignored;
}

void handleSignals(ArrayRef<int> ignored) {
  for (int number : {SIGHUP, SIGINT, SIGTERM, SIGPIPE})
    (void)std::signal(number, tidyAndEnd);
  // LLVM keeps SIGQUIT and the crashes, for which it prints the stack.
  sys::AddSignalHandler([](void *) { removeEmptyFolders(); }, nullptr);
  // A handler would remove the staged files even for a signal that `nohup` has us ignore.
  for (int number : ignored)
    (void)std::signal(number, SIG_IGN);
  // A limit on file size then fails the write, as a full disk does.
  (void)std::signal(SIGXFSZ, SIG_IGN);
}

NewFolders::NewFolders(StringRef path) {
  for (; !path.empty() && !sys::fs::exists(path); path = sys::path::parent_path(path))
    paths.push_back(path.str());
  newFolders = &paths;
}

NewFolders::~NewFolders() {
  removeEmptyFolders();
  newFolders = nullptr;
}

} // namespace ingot::cli
