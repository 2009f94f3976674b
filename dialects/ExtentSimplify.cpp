// Division, min and max of extents, and the inequalities that let them simplify.
#include "dialects/Extent.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

using Term = Extent::Term;

Extent operation(Atom::Kind kind, const Extent &a, const Extent &b) {
  bool swap = kind != Atom::FloorDiv && Extent::compare(b, a) < 0;
  return Extent(Atom{.kind = kind, .operands = {swap ? b : a, swap ? a : b}});
}

Extent extentOf(Term term) { return Extent(std::vector<Term>{std::move(term)}); }

using Bound = decltype(Interval::low);

Interval boundsOf(const Extent &extent) {
  Interval sum{0, 0};
  for (const Term &term : extent.terms()) {
    Interval value{Bound(term.coefficient), Bound(term.coefficient)};
    for (const auto &atom : term.factors) {
      Interval factor = atom->bounds;
      auto [low, high] = std::minmax({value.low * factor.low, value.low * factor.high,
                                      value.high * factor.low, value.high * factor.high});
      value = {low, high};
    }
    sum = {sum.low + value.low, sum.high + value.high};
  }
  return sum;
}

bool isModest(const Extent &extent) {
  return llvm::all_of(extent.terms(),
                      [](const Term &term) { return llvm::isInt<40>(term.coefficient); });
}

/// Intervals forget that two atoms are related, so this also swaps atoms for their bounds, one
/// after another, until something cancels.
bool provablyNonNegative(const Extent &extent, int steps = 4) {
  Interval bounds = boundsOf(extent);
  if (bounds.low >= 0)
    return true;
  if (steps == 0 || bounds.high < 0 || !isModest(extent))
    return false;

  for (const Term &term : extent.terms())
    for (auto [position, atom] : llvm::enumerate(term.factors)) {
      if (atom->operands.empty() || atom->kind == Atom::Broadcast)
        continue;
      Term others = term;
      others.factors.erase(others.factors.begin() + position);
      Extent weight = extentOf(others);
      Interval sign = boundsOf(weight);
      bool rises = sign.low >= 0;
      if (!rises && sign.high > 0)
        continue;

      Extent rest = extent - extentOf(term);
      auto holdsFor = [&](const Extent &value) {
        return provablyNonNegative(rest + weight * value, steps - 1);
      };
      const Extent &a = atom->operands.front();
      const Extent &b = atom->operands.back();
      if (atom->kind == Atom::Index) {
        if (!rises)
          return holdsFor(a - 1);
      } else if (atom->kind == Atom::FloorDiv) {
        if (std::optional<int64_t> divisor = b.constant(); divisor && llvm::isInt<20>(*divisor))
          return provablyNonNegative(rest * b + weight * (rises ? a - b + 1 : a), steps - 1);
      } else if ((atom->kind == Atom::Max) == rises) {
        return holdsFor(a) || holdsFor(b);
      } else {
        return holdsFor(a) && holdsFor(b);
      }
    }
  return false;
}

std::optional<Term> divideTerm(Term term, const Term &divisor) {
  bool overflows =
      term.coefficient == std::numeric_limits<int64_t>::min() && divisor.coefficient == -1;
  if (overflows || term.coefficient % divisor.coefficient != 0)
    return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const auto &wanted : divisor.factors) {
    auto *found = llvm::find_if(term.factors, [&](const auto &atom) {
      return extentOf({1, {atom}}) == extentOf({1, {wanted}});
    });
    if (found == term.factors.end())
      return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

struct Division {
  Extent quotient;
  Extent remainder;
};

Division dividePolynomials(const Extent &a, const Extent &divisor) {
  Division result{0, a};
  for (size_t position = 0; position < result.remainder.terms().size();) {
    std::optional<Term> part = divideTerm(result.remainder.terms()[position], divisor.terms()[0]);
    if (!part) {
      ++position;
      continue;
    }
    result.quotient += extentOf(*part);
    result.remainder = result.remainder - extentOf(*part) * divisor;
  }
  if (std::optional<int64_t> fixed = divisor.constant(); fixed && result.remainder != 0) {
    const Term &last = result.remainder.terms().back();
    int64_t whole = last.factors.empty() ? llvm::divideFloorSigned(last.coefficient, *fixed) : 0;
    result.quotient += whole;
    result.remainder = result.remainder - divisor * whole;
  }
  return result;
}

bool isRemainderOf(const Extent &remainder, const Extent &divisor) {
  return remainder == 0 || (provablyAtMost(0, remainder) && provablyLess(remainder, divisor));
}

/// `max(limit, value)` or `min(limit, value)`, for a constant limit.
struct Clamp {
  Atom::Kind kind;
  Extent limit;
  Extent value;
};

/// Sees `extent` as a clamp, taking in a constant that is added to it.
std::optional<Clamp> asClamp(const Extent &extent) {
  if (extent.isConstant() || !isModest(extent))
    return std::nullopt;
  Extent first = extentOf(extent.terms().front());
  Extent offset = extent - first;
  const Atom *atom = first.asAtom();
  if (!atom || (atom->kind != Atom::Min && atom->kind != Atom::Max) || !offset.isConstant() ||
      !llvm::all_of(atom->operands, isModest))
    return std::nullopt;
  for (size_t side : {0, 1})
    if (atom->operands[side].isConstant())
      return Clamp{atom->kind, atom->operands[side] + offset, atom->operands[1 - side] + offset};
  return std::nullopt;
}

/// The min or max of two extents in no provable order. Two constant limits become one.
Extent extreme(Atom::Kind kind, const Extent &a, const Extent &b) {
  if (a.isConstant() || b.isConstant())
    if (std::optional<Clamp> inner = asClamp(a.isConstant() ? b : a); inner && inner->kind == kind)
      return combine(kind, combine(kind, a.isConstant() ? a : b, inner->limit), inner->value);
  return operation(kind, a, b);
}

Extent divideByConstant(const Extent &a, int64_t divisor) {
  // Dividing inside a clamp lets the strides on both sides of it merge.
  if (std::optional<Clamp> clamp = asClamp(a))
    return combine(clamp->kind, floorDiv(clamp->limit, divisor), floorDiv(clamp->value, divisor));
  // (g * x + y) / (g * d) is x / d, for 0 <= y < g.
  for (const Term &term : a.terms()) {
    int64_t common = std::gcd(term.coefficient % divisor, divisor);
    if (common == 1 || common == divisor)
      continue;
    Division parts = dividePolynomials(a, common);
    if (isRemainderOf(parts.remainder, common))
      return floorDiv(parts.quotient, divisor / common);
  }
  // (x / c + y) / d is (x + c * y) / (c * d), which keeps a chain of strides one level deep.
  for (const Term &term : a.terms()) {
    Extent inner = extentOf(term);
    const Atom *atom = inner.asAtom();
    if (!atom || atom->kind != Atom::FloorDiv)
      continue;
    std::optional<int64_t> first = atom->operands[1].constant();
    if (first && llvm::isInt<32>(*first) && llvm::isInt<32>(divisor) && (a - inner).isConstant())
      return floorDiv(atom->operands[0] + (a - inner) * *first, *first * divisor);
  }
  return operation(Atom::FloorDiv, a, divisor);
}

/// Whether `a` is `b` cut off at 2 or more, as a slice of a table of positions is. Then `a` is 1
/// only where `b` is.
bool isCapped(const Extent &a, const Extent &b) {
  const Atom *atom = a.asAtom();
  if (!atom || atom->kind != Atom::Min)
    return false;
  const Extent &first = atom->operands[0];
  const Extent &second = atom->operands[1];
  return (first == b && provablyAtMost(2, second)) || (second == b && provablyAtMost(2, first));
}

/// Whether `a` has already been broadcast with `b`.
bool absorbs(const Extent &a, const Extent &b) {
  if (a == b || b == 1 || isCapped(b, a))
    return true;
  const Atom *atom = a.asAtom();
  return atom && atom->kind == Atom::Broadcast &&
         (absorbs(atom->operands[0], b) || absorbs(atom->operands[1], b));
}

} // namespace

Interval Atom::computeBounds() const {
  if (kind == Dimension)
    return {0, maxDimension};
  if (kind == Index)
    return {0, operands.empty() ? Bound(std::numeric_limits<int64_t>::max())
                                : std::max<Bound>(boundsOf(operands[0]).high - 1, 0)};
  Interval a = boundsOf(operands[0]);
  Interval b = boundsOf(operands[1]);
  switch (kind) {
  case FloorDiv: {
    Bound least = std::max<Bound>(b.low, 1);
    Bound most = std::max<Bound>(b.high, 1);
    return {std::floor(std::min(a.low / least, a.low / most)),
            std::floor(std::max(a.high / least, a.high / most))};
  }
  case Min:
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  case Max:
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  default:
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
}

bool provablyAtMost(const Extent &a, const Extent &b) {
  if (boundsOf(a).high <= boundsOf(b).low)
    return true;
  return isModest(a) && isModest(b) && provablyNonNegative(b - a);
}

Extent floorDiv(const Extent &a, const Extent &divisor) {
  if (divisor == 0)
    return 0;
  std::optional<int64_t> fixed = divisor.constant();
  if (fixed == std::numeric_limits<int64_t>::min())
    return minOf(maxOf(-a, -1), 0);
  if (fixed && *fixed < 0)
    return floorDiv(-a, -divisor);
  auto [quotient, remainder] = dividePolynomials(a, divisor);
  if (isRemainderOf(remainder, divisor))
    return quotient;
  if (fixed)
    return quotient + divideByConstant(remainder, *fixed);
  // Division that leaves negative terms behind has made nothing simpler.
  if (!provablyAtMost(0, remainder))
    return operation(Atom::FloorDiv, a, divisor);
  return quotient + operation(Atom::FloorDiv, remainder, divisor);
}

Extent ceilDiv(const Extent &a, const Extent &divisor) {
  if (!divisor.isConstant() && floorMod(a, divisor) == 0)
    return floorDiv(a, divisor);
  return floorDiv(a - 1, divisor) + 1;
}

Extent floorMod(const Extent &a, const Extent &divisor) {
  return a - floorDiv(a, divisor) * divisor;
}

Extent roundUp(const Extent &a, int64_t multiple) { return ceilDiv(a, multiple) * multiple; }

Extent minOf(const Extent &a, const Extent &b) {
  if (provablyAtMost(a, b))
    return a;
  return provablyAtMost(b, a) ? b : extreme(Atom::Min, a, b);
}

Extent maxOf(const Extent &a, const Extent &b) {
  if (provablyAtMost(a, b))
    return b;
  return provablyAtMost(b, a) ? a : extreme(Atom::Max, a, b);
}

Extent broadcastOf(const Extent &a, const Extent &b) {
  if (absorbs(a, b))
    return a;
  if (absorbs(b, a))
    return b;
  if (a.isConstant() || b.isConstant())
    return a.isConstant() ? a : b;
  return operation(Atom::Broadcast, a, b);
}

Extent combine(Atom::Kind kind, const Extent &a, const Extent &b) {
  switch (kind) {
  case Atom::FloorDiv:
    return floorDiv(a, b);
  case Atom::Min:
    return minOf(a, b);
  case Atom::Max:
    return maxOf(a, b);
  default:
    return broadcastOf(a, b);
  }
}

} // namespace ingot
