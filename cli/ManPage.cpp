// `ingot manual`: the grammar as a man page.
#include "cli/Grammar.h"
#include "compiler/output/Version.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::cli {
namespace {

/// Text that roff prints as it stands, so that it can be pasted into a shell.
std::string escaped(llvm::StringRef text) {
  std::string result = text.starts_with(".") ? "\\&" : "";
  for (char character : text) {
    switch (character) {
    case '\\':
      result += "\\e";
      break;
    case '-':
      result += "\\-";
      break;
    case '\'':
      result += "\\(aq";
      break;
    case '`':
      result += "\\(ga";
      break;
    case '~':
      result += "\\(ti";
      break;
    default:
      result += character;
    }
  }
  return result;
}

std::string bold(llvm::StringRef text) { return "\\fB" + escaped(text) + "\\fR"; }
std::string italic(llvm::StringRef text) { return "\\fI" + escaped(text) + "\\fR"; }

std::string spelling(llvm::ArrayRef<std::string> names, llvm::StringRef value) {
  std::string text = llvm::join(llvm::map_range(names, bold), ", ");
  if (!value.empty())
    text += (names.empty() ? "" : " ") + italic(value);
  return text;
}

void writeSynopsis(const CommandGrammar &command, llvm::raw_ostream &out) {
  out << bold("ingot " + command.name);
  for (const OptionGrammar &operand : command.operands)
    out << ' ' << italic(operand.value) << (operand.repeatable ? "..." : "");
  bool takesMore = false;
  for (const OptionGrammar &option : command.options) {
    if (option.required)
      out << ' ' << spelling(option.names.front(), option.value);
    else
      takesMore |= option.names.back() != "--help";
  }
  out << (takesMore ? " [" + italic("OPTION") + "]..." : "") << '\n';
}

void writeOption(const OptionGrammar &option, llvm::raw_ostream &out) {
  out << ".TP\n" << spelling(option.names, option.value) << '\n' << escaped(option.help) << ".\n";
  if (option.repeatable)
    out << "Can be repeated.\n";
}

void writeExamples(const CommandGrammar &command, llvm::raw_ostream &out) {
  out << ".EX\n";
  for (const std::string &line : command.examples)
    out << escaped(line) << '\n';
  out << ".EE\n";
}

void writeCommand(const CommandGrammar &command, llvm::raw_ostream &out) {
  out << ".SS ingot " << command.name << '\n' << escaped(command.help) << ".\n";
  for (const OptionGrammar &operand : command.operands)
    writeOption(operand, out);
  for (const OptionGrammar &option : command.options)
    if (option.names.back() != "--help")
      writeOption(option, out);
  out << ".PP\nExamples:\n.PP\n";
  writeExamples(command, out);
}

constexpr const char *closingSections = R"(.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
The model or a file is at fault, or \fBcheck\fR found a difference.
.TP
.B 2
The command line is at fault.
.SH SEE ALSO
\fBingot\-opt \-\-help\fR, and the manual in Markdown, which starts at
\fIgetting\-started.md\fR.
)";

} // namespace

void writeManPage(const CommandGrammar &program, llvm::raw_ostream &out) {
  // No date, so that equal sources give equal bytes. A hyphenated option cannot be searched for.
  out << ".TH INGOT 1 \"\" \"ingot " INGOT_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
      << ".SH NAME\ningot \\- compile a saved model into a native library\n.SH SYNOPSIS\n";
  llvm::interleave(
      program.subcommands, out, [&](const CommandGrammar &command) { writeSynopsis(command, out); },
      ".br\n");
  out << ".SH DESCRIPTION\n" << escaped(program.help) << "\n.SH OPTIONS\n";
  for (const OptionGrammar &option : program.options)
    writeOption(option, out);
  out << ".SH COMMANDS\n";
  for (const CommandGrammar &command : program.subcommands)
    writeCommand(command, out);
  out << ".SH EXAMPLES\n";
  writeExamples(program, out);
  out << closingSections;
}

} // namespace ingot::cli
