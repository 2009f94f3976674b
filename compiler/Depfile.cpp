#include "compiler/Depfile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace ingot {
namespace {

std::string escape(llvm::StringRef path) {
  std::string escaped;
  for (char c : path) {
    if (c == ' ' || c == '#' || c == ':') {
      // Backslashes count double only before another's.
      size_t backslashes = escaped.size() - llvm::StringRef(escaped).rtrim('\\').size();
      escaped.append(backslashes + 1, '\\');
    } else if (c == '$') {
      escaped += '$';
    }
    escaped += c;
  }
  return escaped;
}

/// Make would take what follows ';' or a new line for a command.
bool canBeSpelled(llvm::StringRef path) {
  return !path.ends_with("\\") && llvm::none_of(path, [](char c) {
    return c == ';' || c == '|' || (llvm::isASCII(c) && !llvm::isPrint(c));
  });
}

} // namespace

llvm::Expected<std::string> formatDepfile(llvm::ArrayRef<std::string> targets,
                                          llvm::ArrayRef<std::string> sources) {
  for (const std::string &path : llvm::concat<const std::string>(targets, sources))
    if (!canBeSpelled(path))
      return llvm::createStringError("a depfile cannot name '" + path +
                                     "': Make has no spelling for ';', '|', a control character "
                                     "or a last backslash; rename the file");
  std::string rule = llvm::join(llvm::map_range(targets, escape), " ") + ":";
  // With '=' in its first source, Make reads a rule as an assignment. The compiler is a source too.
  if (!sources.empty() && sources.front().find('=') != std::string::npos)
    rule += " " + escape(llvm::sys::fs::getMainExecutable("ingot", nullptr));
  for (const std::string &source : sources)
    rule += " \\\n  " + escape(source);
  return rule + "\n";
}

} // namespace ingot
