// `ingot completion`: the grammar as a script for a shell.
#include "cli/Grammar.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::cli {
namespace {

bool takesFile(const OptionGrammar &option) {
  const llvm::StringRef form = option.value;
  return form.contains("FILE") || form.contains("PATH");
}

bool takesFolder(const OptionGrammar &option) { return option.value == "DIR"; }

/// The literal words among a value's alternatives, with spaces between.
std::string choices(const OptionGrammar &option) {
  std::vector<llvm::StringRef> words;
  for (llvm::StringRef word : llvm::split(option.value, '|'))
    if (llvm::none_of(word, llvm::isUpper))
      words.push_back(word);
  return llvm::join(words, " ");
}

std::string withBackslashes(llvm::StringRef text, llvm::StringRef special) {
  std::string result;
  for (char character : text) {
    if (special.contains(character))
      result += '\\';
    result += character;
  }
  return result;
}

constexpr const char *bashOpening =
    R"sh(# Completion of ingot for bash, from `ingot completion bash`.
_ingot() {
  # Bash also splits words at = and :, so join the pieces that had no space between them.
  local rest=${COMP_LINE:0:COMP_POINT} words=() i
  for ((i = 0; i <= COMP_CWORD; i++)); do
    [[ $i == 0 || $rest == [[:space:]]* ]] && words+=("")
    rest=${rest#"${rest%%[![:space:]]*}"}
    rest=${rest#"${COMP_WORDS[i]}"}
    words[-1]+=${COMP_WORDS[i]}
  done
  local command="" before=${words[-2]} offer=""
  ((${#words[@]} > 2)) && command=${words[1]}
  [[ ${words[-1]} == --*=* ]] && before=${words[-1]%%=*}
  local kind=operand
  [[ ${words[-1]} == -* ]] && kind=option

  case "$command $before $kind" in
)sh";

constexpr const char *bashClosing = R"sh(  esac
  mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$2")
}
complete -F _ingot ingot
)sh";

std::string bashAction(const OptionGrammar &option) {
  if (takesFile(option))
    return "compopt -o default";
  if (takesFolder(option))
    return "compopt -o dirnames";
  return "offer='" + choices(option) + "'";
}

void writeBashCases(const CommandGrammar &command, llvm::StringRef word, llvm::raw_ostream &out) {
  std::vector<std::string> names;
  for (const OptionGrammar &option : command.options) {
    for (const std::string &name : option.names) {
      names.push_back(name);
      if (!option.value.empty())
        out << "  '" << word << ' ' << name << " '*) " << bashAction(option) << " ;;\n";
    }
  }
  out << "  '" << word << " '*' option') offer='" << llvm::join(names, " ") << "' ;;\n";
  if (!command.operands.empty())
    out << "  '" << word << " '*) " << bashAction(command.operands.front()) << " ;;\n";
}

void writeBash(const CommandGrammar &program, llvm::raw_ostream &out) {
  out << bashOpening;
  std::vector<std::string> names;
  for (const CommandGrammar &command : program.subcommands) {
    names.push_back(command.name);
    writeBashCases(command, command.name, out);
  }
  writeBashCases(program, "", out);
  out << "  ' '*) offer='" << llvm::join(names, " ") << "' ;;\n" << bashClosing;
}

std::string zshQuoted(llvm::StringRef text) {
  return "'" + llvm::join(llvm::split(text, '\''), "'\\''") + "'";
}

/// The `:message:action` of `_arguments`.
std::string zshValue(const OptionGrammar &option) {
  const std::string message = ":" + withBackslashes(option.value, ":") + ":";
  if (takesFile(option))
    return message + (llvm::StringRef(option.value).contains('=') ? "_ingot_named_file" : "_files");
  if (takesFolder(option))
    return message + "_files -/";
  const std::string words = choices(option);
  return message + (words.empty() ? " " : "(" + words + ")");
}

void writeZshArguments(const CommandGrammar &command, llvm::raw_ostream &out) {
  out << "    _arguments";
  for (const OptionGrammar &option : command.options) {
    for (const std::string &name : option.names) {
      std::string specification = option.repeatable ? "*" : "";
      specification += name;
      if (!option.value.empty())
        specification += name.starts_with("--") ? "=" : "+";
      specification += "[" + withBackslashes(option.help, "[]\\") + "]";
      if (!option.value.empty())
        specification += zshValue(option);
      out << " \\\n      " << zshQuoted(specification);
    }
  }
  for (const OptionGrammar &operand : command.operands)
    out << " \\\n      " << zshQuoted((operand.repeatable ? "*" : "") + zshValue(operand));
}

void writeZsh(const CommandGrammar &program, llvm::raw_ostream &out) {
  out << R"sh(#compdef ingot
# Completion of ingot for zsh, from `ingot completion zsh`.
_ingot_named_file() {
  compset -P 1 '*='
  _files
}

_ingot_commands() {
  local commands=(
)sh";
  for (const CommandGrammar &command : program.subcommands)
    out << "    " << zshQuoted(command.name + ":" + command.help) << '\n';
  out << "  )\n  _describe command commands\n}\n\n_ingot() {\n  if ((CURRENT == 2)); then\n";
  writeZshArguments(program, out);
  out << R"sh( \
      ':command:_ingot_commands'
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
)sh";
  for (const CommandGrammar &command : program.subcommands) {
    out << "  " << command.name << ")\n";
    writeZshArguments(command, out);
    out << "\n    ;;\n";
  }
  out << R"sh(  esac
}

# The script works both as _ingot in $fpath and when it is sourced.
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _ingot "$@"
else
  compdef _ingot ingot
fi
)sh";
}

std::string fishQuoted(llvm::StringRef text) { return "'" + withBackslashes(text, "'\\") + "'"; }

std::string fishValue(const OptionGrammar &option) {
  if (takesFile(option))
    return " -F";
  if (takesFolder(option))
    return " -f -a '(__fish_complete_directories)'";
  return " -f -a " + fishQuoted(choices(option));
}

void writeFishRules(const CommandGrammar &command, llvm::StringRef condition,
                    llvm::raw_ostream &out) {
  const std::string rule = "complete -c ingot -n " + fishQuoted(condition);
  for (const OptionGrammar &option : command.options) {
    out << rule;
    for (llvm::StringRef name : option.names)
      out << (name.starts_with("--") ? " -l " : " -s ") << name.ltrim('-');
    if (!option.value.empty())
      out << " -r" << fishValue(option);
    out << " -d " << fishQuoted(option.help) << '\n';
  }
  for (const CommandGrammar &subcommand : command.subcommands)
    out << rule << " -f -a " << subcommand.name << " -d " << fishQuoted(subcommand.help) << '\n';
  if (command.operands.empty())
    out << rule << " -f\n";
  else if (!takesFile(command.operands.front()))
    out << rule << fishValue(command.operands.front()) << '\n';
}

void writeFish(const CommandGrammar &program, llvm::raw_ostream &out) {
  out << R"sh(# Completion of ingot for fish, from `ingot completion fish`.
function __ingot_command_is
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end

)sh";
  writeFishRules(program, "__ingot_command_is", out);
  for (const CommandGrammar &command : program.subcommands)
    writeFishRules(command, "__ingot_command_is " + command.name, out);
}

} // namespace

void writeCompletion(const CommandGrammar &program, llvm::StringRef shell, llvm::raw_ostream &out) {
  if (shell == "bash")
    writeBash(program, out);
  else if (shell == "zsh")
    writeZsh(program, out);
  else
    writeFish(program, out);
}

} // namespace ingot::cli
