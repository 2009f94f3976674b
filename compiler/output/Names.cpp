#include "compiler/output/Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace ingot {
namespace {

/// The keywords of C and C++, and macros of standard headers that a model might use as names.
constexpr StringLiteral reservedWords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "contract_assert decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int long mutable namespace new noexcept not "
    "not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "restrict return short signed sizeof static static_assert static_cast struct switch template "
    "this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned "
    "using virtual void volatile while xor xor_eq "
    "complex errno imaginary linux noreturn stderr stdin stdout unix EOF I INFINITY NAN NULL "
    "emit foreach forever signals slots h_errno math_errhandling sa_handler sched_priority "
    "st_atime st_ctime st_mtime BUFSIZ CHAR_BIT EDOM EINVAL ERANGE HUGE_VAL M_E M_PI NDEBUG "
    "PTRDIFF_WIDTH SIZE_WIDTH INT8_WIDTH INT16_WIDTH INT32_WIDTH INT64_WIDTH";

bool isReserved(StringRef word) {
  return is_contained(split(reservedWords, ' '), word) || word.ends_with("_t") ||
         word.starts_with_insensitive("ingot_") || word.ends_with("_MAX") || word.ends_with("_MIN");
}

/// The runs of letters and digits in `text`, joined by single underscores.
std::string joinWords(StringRef text) {
  std::string joined;
  for (char c : text) {
    if (isAlnum(c))
      joined += c;
    else if (!joined.empty() && joined.back() != '_')
      joined += '_';
  }
  return StringRef(joined).rtrim('_').str();
}

std::string startWithLetter(StringRef text, StringRef fallback) {
  std::string word = joinWords(text);
  return !word.empty() && isAlpha(word.front()) ? word : joinWords(fallback.str() + "_" + word);
}

std::string makeUnique(const std::string &word, StringMap<int> &taken) {
  std::string candidate = word;
  while (!taken.try_emplace(candidate, 1).second)
    candidate = StringRef(word).rtrim('_').str() + "_" + std::to_string(++taken[word]);
  return candidate;
}

} // namespace

std::string IdentifierScope::add(StringRef text, StringRef fallback) {
  std::string word = startWithLetter(text, fallback);
  return makeUnique(isReserved(word) ? word + "_" : word, taken);
}

std::string defaultLibraryName(StringRef path) {
  StringRef stem = sys::path::stem(path);
  if (stem != "lib")
    stem.consume_front("lib");
  return startWithLetter(stem, "model");
}

Error checkLibraryName(StringRef name) {
  if (!Regex("^[A-Za-z][A-Za-z0-9_]*$").match(name))
    return createStringError("the name '" + name +
                             "' is not a C identifier: it takes letters, digits and underscores, "
                             "and starts with a letter");
  // NAME_t, NAME_create or NAME.h would be the C library's or the runtime's.
  Regex taken(
      "^(ingot|ingot_rt.*|u?int(8|16|32|64|ptr|max)|size|ssize|ptrdiff|wchar|char(8|16|32)|float|"
      "double|time|timer|clock|pthread|thrd|tss|epoll|memfd|key|id|mode|off|pid|uid|gid|"
      "dev|div|locale|stack|sem|error|features|stdint|stddef|stdio|stdlib|string|math)$");
  if (taken.match(name))
    return createStringError("the name '" + name +
                             "' would clash with existing C names; choose another with --name");
  return Error::success();
}

Error checkTensorNames(const Program &program) {
  std::vector<StringRef> names;
  for (const EntryInfo &entry : program.entries) {
    for (const TensorInfo &tensor : concat<const TensorInfo>(entry.inputs, entry.outputs))
      names.emplace_back(tensor.name);
    for (const DimensionInfo &dimension : entry.dimensions)
      names.emplace_back(dimension.name);
  }
  for (const NamedTensorInfo &named : program.settables)
    names.emplace_back(named.tensor.name);
  for (const NamedTensorInfo &named : program.states)
    names.emplace_back(named.tensor.name);
  for (StringRef name : names)
    if (name.contains('\0'))
      return createStringError("the name '" + name +
                               "' holds a zero byte, which a C string cannot");
  return Error::success();
}

std::vector<std::string> entrySuffixes(const Program &program) {
  if (program.entries.size() == 1)
    return {""};
  StringMap<int> taken;
  std::vector<std::string> suffixes;
  suffixes.reserve(program.entries.size());
  for (const EntryInfo &entry : program.entries)
    suffixes.push_back("_" + makeUnique(startWithLetter(entry.name, "entry"), taken));
  return suffixes;
}

} // namespace ingot
