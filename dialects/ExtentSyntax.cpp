// Extents as text: `2 * floordiv(H + 1, 2) - i0`. Odd dimension names are quoted.
#include "dialects/Ops.h"

#include "llvm/ADT/StringExtras.h"

#include <array>

using namespace mlir;

namespace ingot {
namespace {

constexpr std::array<std::pair<Atom::Kind, StringLiteral>, 4> operationNames{
    {{Atom::FloorDiv, "floordiv"},
     {Atom::Min, "min"},
     {Atom::Max, "max"},
     {Atom::Broadcast, "broadcast"}}};

std::optional<Atom::Kind> operationNamed(StringRef word) {
  for (auto [kind, name] : operationNames)
    if (name == word)
      return kind;
  return std::nullopt;
}

std::optional<unsigned> indexNamed(StringRef word) {
  unsigned number = 0;
  if (!word.consume_front("i") || word.getAsInteger(10, number))
    return std::nullopt;
  return number;
}

bool needsQuotes(StringRef name) {
  return name.empty() || llvm::isDigit(name[0]) || operationNamed(name) || indexNamed(name) ||
         name == "true" || name == "false" ||
         !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

void printAtom(raw_ostream &os, const Atom &atom) {
  if (atom.kind == Atom::Index) {
    os << 'i' << atom.number;
  } else if (atom.kind != Atom::Dimension) {
    os << operationNames[atom.kind - Atom::FloorDiv].second << '(' << atom.operands[0] << ", "
       << atom.operands[1] << ')';
  } else if (needsQuotes(atom.name)) {
    os << '"';
    llvm::printEscapedString(atom.name, os);
    os << '"';
  } else {
    os << atom.name;
  }
}

ParseResult parseSum(AsmParser &parser, Extent &result);

ParseResult parseFactor(AsmParser &parser, Extent &result) {
  std::string quoted;
  StringRef word;
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parseSum(parser, result) || parser.parseRParen());
  if (succeeded(parser.parseOptionalString(&quoted))) {
    result = Extent::dimension(quoted);
    return success();
  }
  if (failed(parser.parseOptionalKeyword(&word))) {
    uint64_t value = 0;
    if (parser.parseInteger(value))
      return failure();
    result = static_cast<int64_t>(value);
    return success();
  }
  if (std::optional<Atom::Kind> kind = operationNamed(word)) {
    Extent a;
    Extent b;
    if (parser.parseLParen() || parseSum(parser, a) || parser.parseComma() || parseSum(parser, b) ||
        parser.parseRParen())
      return failure();
    result = combine(*kind, a, b);
    return success();
  }
  std::optional<unsigned> number = indexNamed(word);
  result = number ? Extent::index(*number) : Extent::dimension(word);
  return success();
}

/// Nothing may be thrown through the parser.
ParseResult parseSum(AsmParser &parser, Extent &result) try {
  result = 0;
  bool negative = succeeded(parser.parseOptionalMinus());
  do {
    Extent term = negative ? -1 : 1;
    do {
      Extent factor;
      if (parseFactor(parser, factor))
        return failure();
      term *= factor;
    } while (succeeded(parser.parseOptionalStar()));
    result += term;
    negative = succeeded(parser.parseOptionalMinus());
  } while (negative || succeeded(parser.parseOptionalPlus()));
  return success();
} catch (const ShapeError &error) {
  return parser.emitError(parser.getCurrentLocation(), error.what());
}

} // namespace

raw_ostream &operator<<(raw_ostream &os, const Extent &extent) {
  if (extent == 0)
    return os << '0';
  for (auto [position, term] : llvm::enumerate(extent.terms())) {
    bool negative = term.coefficient < 0;
    if (position > 0)
      os << (negative ? " - " : " + ");
    else if (negative)
      os << '-';
    auto magnitude = static_cast<uint64_t>(term.coefficient);
    if (negative)
      magnitude = 0 - magnitude;
    llvm::ListSeparator times(" * ");
    if (magnitude != 1 || term.factors.empty())
      os << times << magnitude;
    for (const auto &atom : term.factors)
      printAtom(os << times, *atom);
  }
  return os;
}

std::string Extent::str() const {
  std::string text;
  llvm::raw_string_ostream(text) << *this;
  return text;
}

std::string toString(ArrayRef<Extent> shape) {
  return "[" + llvm::join(llvm::map_range(shape, [](const Extent &e) { return e.str(); }), ", ") +
         "]";
}

Attribute ExtentsAttr::parse(AsmParser &parser, Type) {
  Shape values;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     [&] { return parseSum(parser, values.emplace_back()); }))
    return {};
  return get(parser.getContext(), values);
}

void ExtentsAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getValues(), printer.getStream());
  printer << '>';
}

Attribute ExtentAttr::parse(AsmParser &parser, Type) {
  Extent value;
  if (parser.parseLess() || parseSum(parser, value) || parser.parseGreater())
    return {};
  return get(parser.getContext(), value);
}

void ExtentAttr::print(AsmPrinter &printer) const {
  printer.getStream() << '<' << getValue() << '>';
}

} // namespace ingot
