// Random choices, and the single values that readers tend to get wrong.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <random>

namespace ingot::fuzz {

/// A seed gives the same choices on every machine.
class Chance {
public:
  explicit Chance(uint64_t seed) : engine(seed) {}

  size_t below(size_t limit) { return engine() % limit; }
  bool oneIn(size_t count) { return below(count) == 0; }
  template <typename List>
  auto &pick(List &list) {
    return list[below(std::size(list))];
  }

  // Each gives a value to put in the place of `old`.
  int64_t integer(int64_t old);
  double real(double old);
  /// MXNet writes numbers, tuples and flags as text, and NumPy its shapes.
  std::string text(std::string old);
  std::string bytes(std::string old);

private:
  std::mt19937_64 engine;
};

} // namespace ingot::fuzz
