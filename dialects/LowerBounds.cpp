#include "dialects/LowerBounds.h"

#include <set>

namespace ingot {
namespace {

/// Values are ruled out one at a time, so the search has to end somewhere.
constexpr int64_t highestBound = 64;

std::set<std::string> dimensionNames(const Extent &extent) {
  std::set<std::string> names;
  extent.walk([&](const Atom &atom) {
    if (atom.kind == Atom::Dimension)
      names.insert(atom.name);
  });
  return names;
}

size_t operationCount(const Extent &extent) {
  size_t count = 0;
  extent.walk([&](const Atom &atom) { count += atom.isSymbol() ? 0 : 1; });
  return count;
}

} // namespace

LowerBounds::LowerBounds(llvm::ArrayRef<Extent> shape) {
  for (const Extent &extent : shape)
    assumeNonNegative(extent);
}

void LowerBounds::assumeZero(const Extent &extent) {
  assumeNonNegative(extent);
  assumeNonNegative(-extent);
}

void LowerBounds::assumeNonNegative(const Extent &extent) {
  for (const std::string &name : dimensionNames(extent)) {
    int64_t bound = least.lookup(name);
    while (bound < highestBound &&
           provablyLess(extent.substitute(Extent::dimension(name), bound), 0))
      least[name] = ++bound;
  }
}

Extent LowerBounds::simplify(Extent extent) const {
  for (const std::string &name : dimensionNames(extent)) {
    Extent dimension = Extent::dimension(name);
    int64_t bound = least.lookup(name);
    for (int64_t from : {bound, bound + 1}) {
      // A dimension is never negative, so moving it tells the simplifier where it starts.
      Extent shorter =
          extent.substitute(dimension, dimension + from).substitute(dimension, dimension - from);
      if (operationCount(shorter) < operationCount(extent) &&
          (from == bound ||
           shorter.substitute(dimension, bound) == extent.substitute(dimension, bound)))
        extent = shorter;
    }
  }
  return extent;
}

} // namespace ingot
