#include "test/fuzz/Chance.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <cstring>

namespace ingot::fuzz {

int64_t Chance::integer(int64_t old) {
  static constexpr int powers[] = {8, 16, 20, 24, 30, 31, 31, 32, 40, 62, 63, 63};
  switch (below(5)) {
  case 0:
    return static_cast<int64_t>(below(3)) - 1;
  case 1:
    return static_cast<int64_t>(below(18)) - 5;
  case 2:
    return static_cast<int64_t>(static_cast<uint64_t>(old) + below(5) - 2);
  default:
    uint64_t edge = uint64_t{1} << pick(powers);
    edge -= below(2);
    return static_cast<int64_t>(oneIn(3) ? -edge : edge);
  }
}

double Chance::real(double old) {
  static constexpr double edges[] = {0, 1e-320, 1e-30, 1e-9, 0.5, 1e9, 3e38, 1e300, INFINITY, NAN};
  if (oneIn(3))
    return static_cast<double>(integer(0));
  double value = oneIn(5) ? old * 2 : pick(edges);
  return oneIn(3) ? -value : value;
}

std::string Chance::text(std::string old) {
  static constexpr const char *words[] = {"", "None", "True", "False", "()", "(0,)", "(None,)"};
  constexpr const char *numeral = "-.0123456789";
  std::vector<size_t> numbers;
  for (size_t start = old.find_first_of(numeral); start != std::string::npos;
       start = old.find_first_of(numeral, old.find_first_not_of(numeral, start)))
    numbers.push_back(start);
  if (numbers.empty() || oneIn(12))
    return pick(words);
  size_t start = pick(numbers);
  std::string number = old.substr(start, old.find_first_not_of(numeral, start) - start);
  int64_t whole = 0;
  bool isReal = llvm::StringRef(number).getAsInteger(10, whole) || oneIn(12);
  std::string fresh = isReal ? llvm::formatv("{0:e}", real(1)).str() : llvm::itostr(integer(whole));
  if (old.starts_with('(') && oneIn(5))
    return "(" + llvm::join(std::vector(numbers.size(), fresh), ", ") + ")";
  if (old.find(',') != std::string::npos && oneIn(4))
    return oneIn(2) ? old.insert(start, fresh + ", ") : old.erase(start, number.size() + 2);
  return old.replace(start, number.size(), fresh);
}

std::string Chance::bytes(std::string old) {
  if (old.empty() || oneIn(10))
    return old.substr(0, below(old.size() + 1));
  size_t start = below(old.size());
  size_t width = std::min(size_t{1} << below(4), old.size() - start);
  int64_t value = 0;
  std::memcpy(&value, &old[start], width);
  value = integer(value);
  std::memcpy(&old[start], &value, width);
  return old;
}

} // namespace ingot::fuzz
