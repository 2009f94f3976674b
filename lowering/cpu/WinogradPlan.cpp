// The algorithms are Toom and Cook's: interpolation at infinity, at pairs of opposite points, and
// at zero where that makes the count even. Opposite points share their even and odd terms.
#include "lowering/cpu/WinogradPlan.h"

using namespace mlir;

namespace ingot {
namespace {

using Polynomial = SmallVector<double, 8>;

/// Of the fractions that keep the input and output matrices exact in float32, these amplify
/// rounding errors least. For F(4,3) that is half as much on each axis as 1 and 2 do.
Polynomial accuratePoints(int64_t count) {
  switch (count) {
  case 5:
    return {0.375, 1.25};
  case 6:
    return {0.625, 1.5};
  case 7:
    return {0.375, 0.75, 2};
  case 8:
    return {0.5, 1, 2};
  default:
    return {1};
  }
}

Polynomial finitePoints(int64_t count, bool areIntegers) {
  Polynomial points(count % 2 == 0 ? 1 : 0, 0);
  bool takesTwo = areIntegers && count > 4;
  for (double point : takesTwo ? Polynomial{1, 2} : accuratePoints(count))
    points.append({point, -point});
  return points;
}

/// The `count` coefficients of the monic polynomial with these roots, lowest first.
Polynomial withRoots(ArrayRef<double> roots, int64_t count) {
  Polynomial coefficients(count, 0);
  coefficients[0] = 1;
  for (double root : roots)
    for (int64_t power : llvm::reverse(llvm::seq(count)))
      coefficients[power] =
          (power > 0 ? coefficients[power - 1] : 0) - (root * coefficients[power]);
  return coefficients;
}

Polynomial powersOf(double point, int64_t count, double first = 1) {
  Polynomial powers{first};
  while (std::cmp_less(powers.size(), count))
    powers.push_back(powers.back() * point);
  return powers;
}

Polynomial unit(int64_t position, int64_t count) {
  Polynomial row(count, 0);
  row[position] = 1;
  return row;
}

/// What one product takes from the inputs and the taps, and gives to the outputs.
struct Product {
  Polynomial inputs;
  Polynomial taps;
  Polynomial outputs;
};

/// The products give `multiple` times the sums.
SmallVector<Product, 0> productsOf(int64_t tile, int64_t taps, bool hasIntegerPoints,
                                   double multiple) {
  int64_t count = tile + taps - 1;
  SmallVector<Product, 0> products;
  if (tile == 1 || taps == 1) {
    for (int64_t place : llvm::seq(count))
      products.push_back({unit(place, count), unit(place % taps, taps), unit(place % tile, tile)});
    return products;
  }
  Polynomial points = finitePoints(count, hasIntegerPoints);
  for (double point : points) {
    Polynomial others = points;
    llvm::erase(others, point);
    double denominator = 1;
    for (double other : others)
      denominator *= point - other;
    products.push_back({withRoots(others, count), powersOf(point, taps, multiple / denominator),
                        powersOf(point, tile)});
  }
  products.push_back({withRoots(points, count), unit(taps - 1, taps), unit(tile - 1, tile)});
  // In the taps, it would not fit in 16 bits.
  products.back().outputs.back() = multiple;
  return products;
}

Polynomial spread(ArrayRef<double> values, int64_t first, int64_t stride, int64_t count) {
  Polynomial row(count, 0);
  for (auto [position, value] : llvm::enumerate(values))
    row[first + (position * stride)] = value;
  return row;
}

} // namespace

WinogradMatrices WinogradPlan::matricesOf(const WinogradAxis &axis) const {
  WinogradMatrices matrices;
  matrices.output.resize(axis.tile);
  for (int64_t phase : llvm::seq(std::min(axis.stride, axis.taps))) {
    int64_t taps = llvm::divideCeil(axis.taps - phase, axis.stride);
    auto multiple = static_cast<double>(exact ? axis.multiple() : 1);
    for (const Product &product : productsOf(axis.tile, taps, plainFilter || exact, multiple)) {
      matrices.input.push_back(spread(product.inputs, phase, axis.stride, axis.span()));
      matrices.filter.push_back(spread(product.taps, phase, axis.stride, axis.taps));
      for (auto [row, value] : llvm::zip_equal(matrices.output, product.outputs))
        row.push_back(value);
    }
  }
  return matrices;
}

WinogradPlan WinogradPlan::of(WinogradConvOp op) {
  auto axis = [&](size_t number) {
    return WinogradAxis{op.getTiles()[number], op.getTaps()[number], op.getStrides()[number],
                        op.getDilations()[number]};
  };
  return {axis(0), axis(1), op.getPlainFilter(), elementOf(op).isInteger()};
}

SmallVector<NamedAttribute> WinogradPlan::attributes(Builder &builder) const {
  auto both = [&](StringRef name, int64_t WinogradAxis::*part) {
    return builder.getNamedAttr(name, builder.getDenseI64ArrayAttr({rows.*part, columns.*part}));
  };
  SmallVector<NamedAttribute> all{
      both("tiles", &WinogradAxis::tile), both("taps", &WinogradAxis::taps),
      both("strides", &WinogradAxis::stride), both("dilations", &WinogradAxis::dilation)};
  if (plainFilter)
    all.push_back(builder.getNamedAttr("plain_filter", builder.getUnitAttr()));
  return all;
}

} // namespace ingot
