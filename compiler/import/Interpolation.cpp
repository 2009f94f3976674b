#include "compiler/import/Interpolation.h"

using namespace mlir;

namespace ingot {
namespace {

/// The inner piece holds for distances up to 1, and the other from 1 to 2.
Value cubicPiece(IdiomBuilder &b, Value distance, bool inner, double a) {
  std::array coefficients =
      inner ? std::array{a + 2, -(a + 3), 0.0, 1.0} : std::array{a, -5 * a, 8 * a, -4 * a};
  Value weight = b.like(distance, coefficients[0]);
  for (double coefficient : llvm::drop_begin(coefficients))
    weight = b.add(b.mul(weight, distance), b.like(distance, coefficient));
  return weight;
}

} // namespace

Value InterpolationKernel::weightOfTap(IdiomBuilder &b, Value fraction, int tap) const {
  Value distance = b.unary(UnaryKind::Abs, b.sub(fraction, b.like(fraction, tap)));
  return mode == Interpolation::Cubic ? cubicPiece(b, distance, tap == 0 || tap == 1, a)
                                      : b.sub(b.like(distance, 1), distance);
}

Value InterpolationKernel::weightAt(IdiomBuilder &b, Value distance) const {
  if (mode != Interpolation::Cubic)
    return b.unary(UnaryKind::Relu, b.sub(b.like(distance, 1), distance));
  auto below = [&](double x) { return b.compare(CompareKind::Lt, distance, b.like(distance, x)); };
  Value outer = b.select(below(2), cubicPiece(b, distance, false, a), b.like(distance, 0));
  return b.select(below(1), cubicPiece(b, distance, true, a), outer);
}

Value clampToAxis(IdiomBuilder &b, Value index, const Extent &extent) {
  return b.clamp(index, b.size(0), b.size(extent - 1));
}

} // namespace ingot
