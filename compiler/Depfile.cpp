#include "compiler/Depfile.h"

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

std::string formatDepfile(llvm::StringRef target, llvm::ArrayRef<std::string> sources) {
  std::string rule = escape(target) + ":";
  for (const std::string &source : sources)
    rule += " \\\n  " + escape(source);
  return rule + "\n";
}

} // namespace ingot
