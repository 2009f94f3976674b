// Random expressions, built both as extents and as plain integers at many points.
#include "dialects/Extent.h"
#include "dialects/LowerBounds.h"

#include "llvm/Support/MathExtras.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace ingot {
namespace {

constexpr size_t pointCount = 48;
constexpr unsigned seedCount = 1500;
constexpr size_t dimensionCount = 3;

/// An extent, the formula it was built from, and what that formula gives at each point.
struct Sample {
  Extent extent;
  std::string formula;
  std::array<int64_t, pointCount> values{};
};

template <typename Function>
Sample apply(const Sample &a, const char *name, const Sample &b, Extent extent, Function function) {
  Sample result{std::move(extent), "(" + a.formula + " " + name + " " + b.formula + ")"};
  std::ranges::transform(a.values, b.values, result.values.begin(), function);
  return result;
}

Sample constant(int64_t value) {
  Sample result{value, std::to_string(value)};
  result.values.fill(value);
  return result;
}

Sample operator+(const Sample &a, const Sample &b) {
  return apply(a, "+", b, a.extent + b.extent, std::plus());
}
Sample operator-(const Sample &a, const Sample &b) {
  return apply(a, "-", b, a.extent - b.extent, std::minus());
}
Sample operator*(const Sample &a, const Sample &b) {
  return apply(a, "*", b, a.extent * b.extent, std::multiplies());
}

int64_t down(int64_t a, int64_t b) { return llvm::divideFloorSigned(a, b); }
int64_t up(int64_t a, int64_t b) { return llvm::divideCeilSigned(a, b); }
int64_t modulo(int64_t a, int64_t b) { return a - down(a, b) * b; }
int64_t lesser(int64_t a, int64_t b) { return std::min(a, b); }
int64_t greater(int64_t a, int64_t b) { return std::max(a, b); }

/// The dimensions `a`, `b` and `c` and some indices, with a value for each at every point. Only `a`
/// is ever 0, so the others can be divisors and limits.
class World {
public:
  explicit World(unsigned seed) : random(seed) {
    for (size_t number = 0; number < dimensionCount; ++number) {
      std::string name(1, static_cast<char>('a' + number));
      Sample dimension{Extent::dimension(name), name};
      for (int64_t &value : dimension.values)
        value = between(number == 0 ? 0 : 1, between(0, 2) == 0 ? 40 : 3);
      symbols.push_back(dimension);
    }
    addIndex(constant(between(1, 12)));
    addIndex(positive(0));
    addIndex(positive(1));
  }

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  }

  /// An index that is often at one of its ends, where wrong bounds show.
  Sample addIndex(const Sample &limit) {
    unsigned number = symbols.size() - dimensionCount;
    Sample index{Extent::index(number, limit.extent),
                 "i" + std::to_string(number) + "<" + limit.formula + ">"};
    for (auto [value, end] : llvm::zip(index.values, limit.values))
      value = between(0, 1) ? between(0, end - 1) : between(0, 1) * (end - 1);
    return symbols.emplace_back(index);
  }

  Sample symbol() { return symbols[between(0, symbols.size() - 1)]; }

  /// At least 1 at every point, and free of indices.
  Sample positive(int depth) {
    switch (between(0, depth == 0 ? 2 : 6)) {
    case 0:
    case 1:
      return constant(between(1, 12));
    case 2:
      return symbols[between(1, dimensionCount - 1)];
    case 3:
      return symbols[0] + positive(depth - 1);
    default:
      break;
    }
    Sample a = positive(depth - 1);
    Sample b = positive(depth - 1);
    if (between(0, 1))
      return a * b;
    if (between(0, 1))
      return apply(a, "min", b, minOf(a.extent, b.extent), lesser);
    return apply(a, "ceildiv", b, ceilDiv(a.extent, b.extent), up);
  }

  Sample expression(int depth) {
    if (depth == 0)
      return between(0, 2) == 0 ? constant(between(-12, 12)) : symbol();
    Sample a = expression(depth - 1);
    int64_t operation = between(0, 9);
    Sample b = operation < 5 ? positive(between(0, 2)) : expression(between(0, depth - 1));
    switch (operation) {
    case 0:
    case 1:
      return apply(a, "floordiv", b, floorDiv(a.extent, b.extent), down);
    case 2:
      return apply(a, "ceildiv", b, ceilDiv(a.extent, b.extent), up);
    case 3:
      return apply(a, "mod", b, floorMod(a.extent, b.extent), modulo);
    case 4:
      return a * b + symbol();
    case 5:
      return a + b;
    case 6:
      return a - b;
    case 7:
      return a * (between(0, 1) ? symbol() : constant(between(-8, 8)));
    case 8:
      return apply(a, "min", b, minOf(a.extent, b.extent), lesser);
    default:
      return apply(a, "max", b, maxOf(a.extent, b.extent), greater);
    }
  }

  [[nodiscard]] int64_t valueOf(const Atom &atom, size_t point) const {
    if (atom.isSymbol())
      return symbols[atom.kind == Atom::Index ? dimensionCount + atom.number : atom.name[0] - 'a']
          .values[point];
    int64_t a = valueOf(atom.operands[0], point);
    int64_t b = valueOf(atom.operands[1], point);
    if (atom.kind == Atom::FloorDiv)
      return down(a, b);
    return atom.kind == Atom::Min ? lesser(a, b) : greater(a, b);
  }

  /// Evaluates as generated code would, with none of the simplifier's help.
  [[nodiscard]] int64_t valueOf(const Extent &extent, size_t point) const {
    int64_t sum = 0;
    for (const Extent::Term &term : extent.terms()) {
      int64_t value = term.coefficient;
      for (const auto &atom : term.factors)
        value *= valueOf(*atom, point);
      sum += value;
    }
    return sum;
  }

  [[nodiscard]] testing::AssertionResult agrees(const Sample &sample) const {
    for (size_t point = 0; point < pointCount; ++point)
      if (int64_t value = valueOf(sample.extent, point); value != sample.values[point])
        return testing::AssertionFailure()
               << sample.formula << " is " << sample.values[point] << ", but became "
               << sample.extent.str() << ", which is " << value << ", at" << describe(point);
    return testing::AssertionSuccess();
  }

  [[nodiscard]] std::string describe(size_t point) const {
    std::string text;
    for (const Sample &symbol : symbols)
      text += " " + symbol.formula + "=" + std::to_string(symbol.values[point]);
    return text;
  }

private:
  std::mt19937 random;
  std::vector<Sample> symbols;
};

TEST(ExtentProperty, SimplifyingKeepsTheValue) {
  for (unsigned seed = 0; seed < seedCount; ++seed) {
    World world(seed);
    for (int depth = 1; depth <= 4; ++depth)
      ASSERT_TRUE(world.agrees(world.expression(depth)));
  }
}

TEST(ExtentProperty, LowerBoundsKeepTheValue) {
  unsigned shortened = 0;
  for (unsigned seed = 0; seed < seedCount; ++seed) {
    World world(seed);
    Sample size = world.positive(2);
    Sample sample = world.expression(world.between(1, 3));
    Extent shorter =
        LowerBounds({size.extent - std::ranges::min(size.values)}).simplify(sample.extent);
    shortened += shorter != sample.extent ? 1 : 0;
    sample.extent = shorter;
    ASSERT_TRUE(world.agrees(sample));
  }
  EXPECT_GT(shortened, 10U);
}

TEST(ExtentProperty, ProofsHoldAtEveryPoint) {
  unsigned proofs = 0;
  for (unsigned seed = 0; seed < seedCount; ++seed) {
    World world(seed);
    Sample a = world.expression(world.between(1, 3));
    Sample b = world.expression(world.between(0, 2));
    // Shift the sides until they just touch, and then cross: the claims likeliest to be misjudged.
    int64_t gap = std::ranges::min((b - a).values);
    Extent touching = a.extent + gap;
    ASSERT_FALSE(provablyLess(touching, b.extent)) << a.formula << " and " << b.formula;
    ASSERT_FALSE(provablyAtMost(touching + 1, b.extent)) << a.formula << " and " << b.formula;
    ASSERT_FALSE(provablyDifferent(touching, b.extent)) << a.formula << " and " << b.formula;
    proofs += provablyAtMost(touching, b.extent);
  }
  EXPECT_GT(proofs, seedCount / 20);
}

TEST(ExtentProperty, SubstitutingKeepsTheValue) {
  for (unsigned seed = 0; seed < seedCount; ++seed) {
    World world(seed);
    Sample outer = world.expression(3);
    size_t point = world.between(0, pointCount - 1);
    // Some symbols become expressions that have the same value at this point, and then constants.
    Extent replaced = outer.extent;
    for (int round = 0; round < 2; ++round) {
      Sample symbol = world.symbol();
      Sample value = world.symbol();
      int64_t multiple = symbol.values[point] / std::max<int64_t>(value.values[point], 1);
      Extent rest = symbol.values[point] - multiple * value.values[point];
      replaced = replaced.substitute(symbol.extent, value.extent * multiple + rest);
      ASSERT_EQ(world.valueOf(replaced, point), outer.values[point])
          << outer.formula << " became " << replaced.str() << " at" << world.describe(point);
    }
    Extent fixed = replaced.substitute(
        [&](const Atom &atom) { return std::optional<Extent>(world.valueOf(atom, point)); });
    ASSERT_EQ(fixed.constant(), outer.values[point]) << outer.formula;
  }
}

TEST(ExtentProperty, AStrideSpansTheWholeIndex) {
  unsigned found = 0;
  for (unsigned seed = 0; seed < seedCount; ++seed) {
    World world(seed);
    Sample index = world.addIndex(world.positive(1));
    Sample offset = world.expression(2) * index + world.expression(2);
    std::optional<Extent> stride = offset.extent.strideOf(index.extent);
    if (!stride)
      continue;
    ++found;
    ASSERT_FALSE(stride->uses(index.extent)) << offset.formula;
    offset.extent = offset.extent.substitute(index.extent, 0) + *stride * index.extent;
    ASSERT_TRUE(world.agrees(offset));
  }
  EXPECT_GT(found, seedCount / 4);
}

TEST(ExtentProperty, AReshapeFindsTheSameElement) {
  for (unsigned seed = 0; seed < seedCount; ++seed) {
    World world(seed);
    std::vector<Sample> axes;
    Shape shape;
    Shape indices;
    Sample offset = constant(0);
    for (int64_t rank = world.between(1, 4); rank > 0; --rank) {
      const Sample &axis = axes.emplace_back(world.positive(1));
      Sample index = world.addIndex(axis);
      offset = offset * axis + index;
      shape.push_back(axis.extent);
      indices.push_back(index.extent);
    }
    offset.extent = linearize(indices, shape);
    ASSERT_TRUE(world.agrees(offset));

    // The same number of elements, with one axis moved.
    size_t moved = world.between(0, axes.size() - 1);
    std::swap(axes[moved], axes.back());
    std::swap(shape[moved], shape.back());
    Shape found = delinearize(offset.extent, shape);
    for (size_t axis = axes.size(); axis-- > 0;) {
      ASSERT_TRUE(world.agrees(apply(offset, "mod", axes[axis], found[axis], modulo)));
      offset = apply(offset, "floordiv", axes[axis], 0, down);
    }
  }
}

} // namespace
} // namespace ingot
