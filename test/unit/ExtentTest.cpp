// The simplifications that shape inference and the kernels' addressing rely on.
#include "dialects/Extent.h"
#include "dialects/LowerBounds.h"

#include <gtest/gtest.h>

namespace ingot {

void PrintTo(const Extent &extent, std::ostream *os) { *os << extent.str(); }

namespace {

const Extent b = Extent::dimension("b");
const Extent s = Extent::dimension("s");
constexpr int64_t largest = std::numeric_limits<int64_t>::max();
constexpr int64_t smallest = std::numeric_limits<int64_t>::min();

TEST(Extent, EqualPolynomialsCompareAndHashAlike) {
  EXPECT_EQ((b + s) * (b - s), b * b - s * s);
  EXPECT_EQ(hash_value((b + 1) * s), hash_value(s + s * b));
  EXPECT_EQ(minOf(b, s), minOf(s, b));
  EXPECT_NE(b * s, b + s);
  EXPECT_EQ((b + 3 - b).constant(), 3);
  EXPECT_EQ((b * 1).asDimension(), "b");
  EXPECT_EQ((b * 2).asDimension(), std::nullopt);
}

TEST(Extent, ConstantsDivideDownward) {
  EXPECT_EQ(floorDiv(-7, 2), -4);
  EXPECT_EQ(floorDiv(7, -2), -4);
  EXPECT_EQ(ceilDiv(-7, 2), -3);
  EXPECT_EQ(ceilDiv(8, 2), 4);
  EXPECT_EQ(floorMod(-7, 3), 2);
  EXPECT_EQ(roundUp(17, 16), 32);
}

TEST(Extent, ExactDivisionsCancel) {
  EXPECT_EQ(floorDiv(b * s * 768, b * 768), s);
  EXPECT_EQ(floorDiv(b * s + b + s + 1, s + 1), b + 1);
  EXPECT_EQ(ceilDiv(b * s, s), b);
  EXPECT_EQ(floorMod(b * 6 + 4, 3), 1);
}

TEST(Extent, AChainOfStridesIsOneDivision) {
  EXPECT_EQ(floorDiv(floorDiv(s, 2), 8), floorDiv(s, 16));
  EXPECT_EQ(ceilDiv(ceilDiv(s, 2), 2), ceilDiv(s, 4));
  EXPECT_NE(floorDiv(s, 32) * 2, floorDiv(s, 16));
}

TEST(Extent, LimitsLetIndicesComeApart) {
  Shape shape{b, s, 12};
  Shape indices = indicesOf(shape);
  EXPECT_EQ(delinearize(linearize(indices, shape), shape), indices);
  EXPECT_EQ(floorDiv(Extent::index(0, 12), 12), 0);
  EXPECT_NE(floorDiv(Extent::index(0, 13), 12), 0);
  EXPECT_NE(floorDiv(Extent::index(0), 12), 0);
}

TEST(Extent, OnlyEvenStepsHaveAStride) {
  Extent i = Extent::index(0);
  Extent j = Extent::index(1);
  EXPECT_EQ((i * s * 3 + j).strideOf(i), s * 3);
  EXPECT_EQ((floorDiv(j, 2) + 5).strideOf(i), Extent(0));
  EXPECT_EQ(floorDiv(i, 2).strideOf(i), std::nullopt);
  EXPECT_EQ((i * i).strideOf(i), std::nullopt);
}

TEST(Extent, SubstitutesAllAtOnceAndSimplifiesAgain) {
  Extent i = Extent::index(0);
  Extent j = Extent::index(1);
  EXPECT_EQ((i * 10 + j).at({j, i}), j * 10 + i);
  EXPECT_EQ(floorDiv(s, 4).substitute(s, b * 8 + 3), b * 2);
  EXPECT_EQ(minOf(s, 512).substitute(s, 7), 7);
  EXPECT_TRUE(minOf(s, 512).uses(s));
  EXPECT_FALSE(minOf(s, 512).uses(b));
}

TEST(Extent, ProvesInequalities) {
  EXPECT_TRUE(provablyAtMost(floorDiv(s, 2) * 2, s));
  EXPECT_TRUE(provablyAtMost(s, roundUp(s, 16)));
  EXPECT_TRUE(provablyLess(floorMod(s, 16), 16));
  EXPECT_TRUE(provablyAtMost(minOf(b, s), maxOf(b, s)));
  EXPECT_TRUE(provablyDifferent(s, s + 1));
  EXPECT_FALSE(provablyAtMost(s, b * s)) << "b may be 0";
  EXPECT_FALSE(provablyDifferent(s, s * 2));
}

TEST(Extent, TakesTheSentinelsThatSlicesUse) {
  EXPECT_EQ(minOf(s, largest), s);
  EXPECT_EQ(maxOf(s + smallest, 0), 0);
  EXPECT_FALSE(provablyLess(largest, s));
  EXPECT_TRUE(provablyLess(smallest, s));
}

TEST(Extent, KeepsAChainOfPoolsOneLevelDeep) {
  auto pool = [](const Extent &size) { return floorDiv(maxOf(size - 2, 0), 2) + 1; };
  EXPECT_EQ(pool(pool(pool(s))), maxOf(floorDiv(s, 8) - 1, 0) + 1);
}

TEST(LowerBounds, DropWhatNoValueNeeds) {
  Extent prefixed = s + minOf(s, 1);
  EXPECT_EQ(LowerBounds().simplify(prefixed - minOf(prefixed, 1)), s);
  EXPECT_EQ(LowerBounds().simplify(prefixed), prefixed) << "s may be 0";
  EXPECT_EQ(LowerBounds({2 * s - 1}).simplify(prefixed), s + 1);
}

TEST(Extent, BroadcastsWithOneOrItself) {
  EXPECT_EQ(broadcastOf(s, 1), s);
  EXPECT_EQ(broadcastOf(s, 5), 5);
  EXPECT_EQ(broadcastOf(broadcastOf(b, s), b), broadcastOf(s, b));
  EXPECT_EQ(broadcastOf(minOf(s, 512), s), s);
  EXPECT_EQ(broadcastOf(b, s).substitute(b, 1).substitute(s, 0), 0);
}

TEST(Extent, PrintsAsPeopleWriteIt) {
  EXPECT_EQ((b * s * 2 - s + 1).str(), "2 * b * s - s + 1");
  EXPECT_EQ(toString({floorDiv(s + 1, 2), Extent::dimension("a b"), 0}),
            "[floordiv(s + 1, 2), \"a b\", 0]");
}

} // namespace
} // namespace ingot
