#include "test/driver/ptx/Tokens.h"

#include "test/driver/Failure.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace standin {

static bool isWordCharacter(unsigned char character) {
  return std::isalnum(character) || character == '_' || character == '$' || character == '%' ||
         character == '.';
}

void Tokens::advance() {
  auto through = [&](std::string_view end, size_t from) {
    size_t found = rest.find(end, from);
    return found == std::string_view::npos ? rest.size() : found + end.size();
  };
  while (!rest.empty()) {
    size_t blank = rest.starts_with("//")   ? through("\n", 2)
                   : rest.starts_with("/*") ? through("*/", 2)
                                            : std::isspace(static_cast<uint8_t>(rest[0])) != 0;
    if (!blank)
      break;
    currentLine += std::count(rest.begin(), rest.begin() + blank, '\n');
    rest.remove_prefix(blank);
  }
  size_t length = 0;
  while (length < rest.size()) {
    if (isWordCharacter(rest[length]))
      ++length;
    else if (rest.substr(length).starts_with("::"))
      length += 2;
    else
      break;
  }
  current = rest.substr(0, rest.starts_with('"') ? through("\"", 1) : std::max<size_t>(length, 1));
  rest.remove_prefix(current.size());
}

std::string_view Tokens::take() {
  if (current.empty())
    reject("the text ends too early");
  std::string_view token = current;
  takenLine = currentLine;
  advance();
  return token;
}

bool Tokens::accept(std::string_view token) {
  if (current != token)
    return false;
  take();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (std::string_view found = take(); found != token)
    reject("expected '", token, "' but found '", found, "'");
}

uint64_t Tokens::takeInteger() {
  std::string_view text = take();
  if (text.ends_with('U'))
    text.remove_suffix(1);
  if (text.starts_with("0x") || text.starts_with("0X"))
    return parseDigits(text.substr(2), 16);
  if (text.starts_with("0b") || text.starts_with("0B"))
    return parseDigits(text.substr(2), 2);
  return parseDigits(text, text.starts_with('0') ? 8 : 10);
}

void Tokens::skipLine() {
  while (!current.empty() && currentLine == takenLine)
    advance();
}

uint64_t parseDigits(std::string_view digits, int base) {
  uint64_t value = 0;
  auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  if (error != std::errc() || end != digits.data() + digits.size())
    reject("'", digits, "' is not a number");
  return value;
}

} // namespace standin
