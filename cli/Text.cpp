#include "cli/Text.h"

#include "cli/Commands.h"
#include "compiler/LineBreak.h"
#include "compiler/import/Import.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

using namespace llvm;

namespace ingot::cli {
namespace {

size_t columnsOf(StringRef text) { return sys::unicode::columnWidthUTF8(printable(text)); }

} // namespace

std::vector<Character> charactersOf(StringRef text) {
  std::vector<Character> characters;
  while (!text.empty()) {
    const UTF8 *next = text.bytes_begin();
    UTF32 code = 0;
    bool isValid =
        convertUTF8Sequence(&next, text.bytes_end(), &code, strictConversion) == conversionOK;
    size_t size = isValid ? next - text.bytes_begin() : 1;
    characters.push_back(
        {text.take_front(size), isValid && sys::unicode::isPrintable(static_cast<int>(code))});
    text = text.drop_front(size);
  }
  return characters;
}

std::string printable(StringRef text) {
  std::string result;
  for (auto [bytes, isPrintable] : charactersOf(text)) {
    if (isPrintable)
      result += bytes;
    else
      for (char byte : bytes)
        result += "\\x" + toHex(StringRef(&byte, 1));
  }
  return result;
}

std::string formatBytes(int64_t bytes) {
  if (bytes < 1000)
    return formatCount(bytes, "byte");
  double amount = static_cast<double>(bytes) / 1000;
  const char *prefix = "kMGTPE";
  for (; amount >= 999.95; ++prefix)
    amount /= 1000;
  return formatv("{0:f1} {1}B", amount, *prefix);
}

std::string formatCount(int64_t count, StringRef noun) {
  return formatv("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

std::string formatShape(ArrayRef<int64_t> shape) {
  return formatv("[{0}]", make_range(shape.begin(), shape.end()));
}

void printTable(StringRef alignment, ArrayRef<std::vector<std::string>> rows) {
  std::vector<size_t> widths(alignment.size());
  for (const std::vector<std::string> &row : rows)
    for (auto [width, cell] : zip_equal(widths, row))
      width = std::max(width, columnsOf(cell));
  for (const std::vector<std::string> &row : rows) {
    std::string line;
    for (auto [side, width, cell] : zip_equal(alignment, widths, row)) {
      std::string text = printable(cell);
      std::string padding(width - columnsOf(cell), ' ');
      line += "  " + (side == 'r' ? padding + text : text + padding);
    }
    outs() << StringRef(line).rtrim() << '\n';
  }
}

std::string asUtf8(StringRef text) { return json::isUTF8(text) ? text.str() : json::fixUTF8(text); }

json::Value jsonText(StringRef text) { return asUtf8(text); }

void printJson(json::Object object) {
  std::string text = formatv("{0:2}\n", json::Value(std::move(object)));
  // JSON need only escape the ASCII controls, but this too may go to a terminal.
  for (auto [bytes, isPrintable] : charactersOf(text)) {
    SmallVector<UTF16> units;
    if (isPrintable || bytes == "\n" || !convertUTF8ToUTF16String(bytes, units))
      outs() << bytes;
    for (UTF16 unit : units)
      outs() << "\\u" << format_hex_no_prefix(unit, 4);
  }
}

int finish(Error error) {
  if (!error)
    return 0;
  int status = error.isA<UsageError>() ? 2 : 1;
  outs().flush();
  errs() << "error: ";
  handleAllErrors(std::move(error), [](const ErrorInfoBase &part) {
    std::string message = part.message();
    for (StringRef line : split(message, lineBreak()))
      errs() << printable(line) << '\n';
  });
  return status;
}

} // namespace ingot::cli
