// The command line's grammar as plain data, and the texts that are made from it.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"

#include <string>
#include <vector>

namespace ingot::cli {

struct OptionGrammar {
  /// With their dashes, the short ones first. An operand has none.
  std::vector<std::string> names;
  /// The form of its value, and empty for a flag. Completion offers files for a form with FILE or
  /// PATH in it, folders for DIR, and those alternatives of `a|b|NAME` that have no capitals.
  std::string value;
  std::string help;
  bool required = false;
  bool repeatable = false;
};

struct CommandGrammar {
  std::string name;
  std::string help;
  /// Lines of shell.
  std::vector<std::string> examples;
  std::vector<OptionGrammar> operands;
  std::vector<OptionGrammar> options;
  std::vector<CommandGrammar> subcommands;
};

/// Writes a page for section 1 of the manual, in roff.
void writeManPage(const CommandGrammar &program, llvm::raw_ostream &out);

/// `shell` is bash, zsh or fish.
void writeCompletion(const CommandGrammar &program, llvm::StringRef shell, llvm::raw_ostream &out);

} // namespace ingot::cli
