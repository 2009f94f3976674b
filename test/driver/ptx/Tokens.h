#pragma once

#include <cstdint>
#include <string_view>

namespace standin {

/// Reads PTX as words, strings and single marks. A word includes its dots, as in `ld.global.f32`.
class Tokens {
public:
  explicit Tokens(std::string_view text) : rest(text) { advance(); }

  /// Empty at the end of the text.
  std::string_view peek() const { return current; }
  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  uint64_t takeInteger();
  bool atNumber() const { return !current.empty() && current[0] >= '0' && current[0] <= '9'; }
  /// Drops what is left of the line of the token last taken.
  void skipLine();
  /// The line of the token last taken.
  int line() const { return takenLine; }

private:
  void advance();

  std::string_view rest, current;
  int currentLine = 1, takenLine = 1;
};

/// Fails unless all of `digits` is a number in `base`.
uint64_t parseDigits(std::string_view digits, int base);

} // namespace standin
