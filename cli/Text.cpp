#include "cli/Text.h"

#include "cli/Commands.h"
#include "compiler/import/Import.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace ingot::cli {

std::string printable(StringRef text) {
  std::string result;
  for (char c : text) {
    if (isASCII(c) && !isPrint(c))
      result += "\\x" + toHex(StringRef(&c, 1));
    else
      result += c;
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
      width = std::max(width, printable(cell).size());
  for (const std::vector<std::string> &row : rows) {
    std::string line;
    for (auto [side, width, cell] : zip_equal(alignment, widths, row)) {
      std::string text = printable(cell);
      std::string padding(width - text.size(), ' ');
      line += "  " + (side == 'r' ? padding + text : text + padding);
    }
    outs() << StringRef(line).rtrim() << '\n';
  }
}

json::Value jsonText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

void printJson(json::Object object) {
  outs() << formatv("{0:2}\n", json::Value(std::move(object)));
}

int finish(Error error) {
  if (!error)
    return 0;
  int status = error.isA<UsageError>() ? 2 : 1;
  std::string message = toString(std::move(error));
  outs().flush();
  errs() << "error: ";
  for (StringRef line : split(message, '\n'))
    errs() << printable(line) << '\n';
  return status;
}

} // namespace ingot::cli
