// Messages of several lines.
#pragma once

#include "llvm/ADT/StringExtras.h"

#include <random>

namespace ingot {

/// Parts the lines of an error's message, where a newline is only text and is shown escaped. It is
/// random, since a model's names may hold any fixed bytes.
inline const std::string &lineBreak() {
  static const std::string mark = [] {
    std::random_device source;
    return "\n<" + llvm::utohexstr(std::uniform_int_distribution<uint64_t>()(source)) + ">";
  }();
  return mark;
}

/// For what another program has printed, whose newlines are meant.
inline std::string withLineBreaks(llvm::StringRef text) {
  return llvm::join(llvm::split(text, '\n'), lineBreak());
}

} // namespace ingot
