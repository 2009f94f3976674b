#include "lowering/Bounds.h"

#include "llvm/IR/ConstantRange.h"

using llvm::APInt;
using llvm::ArrayRef;
using llvm::ConstantRange;

namespace ingot {
namespace {

/// Wide enough that products of a tensor's extents do not wrap.
constexpr unsigned width = 1024;

ConstantRange between(const APInt &least, const APInt &greatest) {
  return ConstantRange::getNonEmpty(least, greatest + 1);
}

APInt wide(int64_t value) { return {width, static_cast<uint64_t>(value), /*isSigned=*/true}; }

ConstantRange rangeOf(const Extent &extent, ArrayRef<DimensionInfo> dimensions);

ConstantRange rangeOfQuotient(const ConstantRange &dividend, const ConstantRange &divisor) {
  auto divide = [](const APInt &a, const APInt &b) {
    return llvm::APIntOps::RoundingSDiv(a, llvm::APIntOps::smax(b, wide(1)), APInt::Rounding::DOWN);
  };
  APInt least = dividend.getSignedMin();
  APInt greatest = dividend.getSignedMax();
  APInt small = divisor.getSignedMin();
  APInt large = divisor.getSignedMax();
  return between(divide(least, least.isNegative() ? small : large),
                 divide(greatest, greatest.isNegative() ? large : small));
}

ConstantRange rangeOf(const Atom &atom, ArrayRef<DimensionInfo> dimensions) {
  if (atom.isSymbol()) {
    const auto *found =
        llvm::find_if(dimensions, [&](const DimensionInfo &x) { return x.name == atom.name; });
    bool isBounded = found != dimensions.end() && found->max < maxDimension;
    return isBounded ? between(wide(found->min), wide(found->max))
                     : between(wide(0), APInt::getOneBitSet(width, 96));
  }
  ConstantRange a = rangeOf(atom.operands[0], dimensions);
  ConstantRange b = rangeOf(atom.operands[1], dimensions);
  switch (atom.kind) {
  case Atom::FloorDiv:
    return rangeOfQuotient(a, b);
  case Atom::Min:
    return a.smin(b);
  case Atom::Max:
    return a.smax(b);
  default:
    return a.unionWith(b, ConstantRange::Signed);
  }
}

ConstantRange rangeOf(const Extent &extent, ArrayRef<DimensionInfo> dimensions) {
  ConstantRange sum(wide(0));
  for (const Extent::Term &term : extent.terms()) {
    ConstantRange product(wide(term.coefficient));
    for (const auto &factor : term.factors)
      product = product.smul_fast(rangeOf(*factor, dimensions));
    sum = sum.add(product);
  }
  return sum;
}

} // namespace

std::optional<int64_t> upperBound(const Extent &extent, ArrayRef<DimensionInfo> dimensions) {
  return rangeOf(extent, dimensions).getSignedMax().trySExtValue();
}

} // namespace ingot
