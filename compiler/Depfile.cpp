#include "compiler/Depfile.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {
namespace {

std::string escape(llvm::StringRef path) {
  std::string escaped;
  for (char c : path) {
    if (c == ' ' || c == '#' || c == ':')
      escaped += '\\';
    else if (c == '$')
      escaped += '$';
    escaped += c;
  }
  return escaped;
}

} // namespace

std::string formatDepfile(llvm::ArrayRef<std::string> targets,
                          llvm::ArrayRef<std::string> sources) {
  std::string rule = llvm::join(llvm::map_range(targets, escape), " ") + ":";
  for (const std::string &source : sources)
    rule += " \\\n  " + escape(source);
  return rule + "\n";
}

} // namespace ingot
