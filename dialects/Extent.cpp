// Polynomial arithmetic, and the canonical order that makes equal polynomials look alike.
#include "dialects/Extent.h"

#include "dialects/Limits.h"
#include "dialects/Tensors.h"

#include <algorithm>

namespace ingot {
namespace {

using Term = Extent::Term;
using AtomRef = std::shared_ptr<const Atom>;

template <typename T>
int order(const T &a, const T &b) {
  return (b < a) - (a < b);
}

int compareAtoms(const Atom &a, const Atom &b) {
  if (&a == &b)
    return 0;
  if (a.kind != b.kind)
    return order(a.kind, b.kind);
  if (a.kind == Atom::Dimension)
    return a.name.compare(b.name);
  if (a.number != b.number)
    return order(a.number, b.number);
  if (a.operands.size() != b.operands.size())
    return order(a.operands.size(), b.operands.size());
  for (auto [x, y] : llvm::zip(a.operands, b.operands))
    if (int result = Extent::compare(x, y))
      return result;
  return 0;
}

bool atomBefore(const AtomRef &a, const AtomRef &b) { return compareAtoms(*a, *b) < 0; }

/// Graded lexicographic order, which polynomial division relies on to end.
int compareFactors(const Term &a, const Term &b) {
  if (a.factors.size() != b.factors.size())
    return order(b.factors.size(), a.factors.size());
  for (auto [x, y] : llvm::zip(a.factors, b.factors))
    if (int result = compareAtoms(*x, *y))
      return result;
  return 0;
}

// Models compute with sentinels such as INT64_MAX, so coefficients wrap as their integers would.
int64_t wrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
int64_t wrappingMultiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

bool sameSymbol(const Atom &a, const Atom &b) {
  return a.kind == b.kind && a.number == b.number && a.name == b.name;
}

int64_t factorsIn(const Extent &extent) {
  int64_t count = 0;
  for (const Term &term : extent.terms())
    count += std::ssize(term.factors);
  return count;
}

} // namespace

Extent::Extent(int64_t value) {
  if (value != 0)
    sortedTerms.push_back({value, {}});
}

Extent::Extent(Atom atom) {
  atom.bounds = atom.computeBounds();
  sortedTerms.push_back({1, {std::make_shared<const Atom>(std::move(atom))}});
}

Extent::Extent(std::vector<Term> terms) {
  llvm::sort(terms, [](const Term &a, const Term &b) { return compareFactors(a, b) < 0; });
  for (Term &term : terms) {
    if (!sortedTerms.empty() && compareFactors(sortedTerms.back(), term) == 0)
      sortedTerms.back().coefficient =
          wrappingAdd(sortedTerms.back().coefficient, term.coefficient);
    else
      sortedTerms.push_back(std::move(term));
  }
  llvm::erase_if(sortedTerms, [](const Term &term) { return term.coefficient == 0; });
}

Extent Extent::dimension(llvm::StringRef name) {
  return Extent(Atom{.kind = Atom::Dimension, .name = name.str()});
}

Extent Extent::index(unsigned number, std::optional<Extent> limit) {
  Atom atom{.kind = Atom::Index, .number = number};
  if (limit)
    atom.operands.push_back(std::move(*limit));
  return Extent(std::move(atom));
}

std::optional<int64_t> Extent::constant() const {
  if (sortedTerms.empty())
    return 0;
  if (sortedTerms.front().factors.empty())
    return sortedTerms.front().coefficient;
  return std::nullopt;
}

const Atom *Extent::asAtom() const {
  if (sortedTerms.size() != 1 || sortedTerms[0].coefficient != 1 ||
      sortedTerms[0].factors.size() != 1)
    return nullptr;
  return sortedTerms[0].factors[0].get();
}

std::optional<llvm::StringRef> Extent::asDimension() const {
  const Atom *atom = asAtom();
  if (!atom || atom->kind != Atom::Dimension)
    return std::nullopt;
  return llvm::StringRef(atom->name);
}

void Extent::walk(llvm::function_ref<void(const Atom &)> visit) const {
  for (const Term &term : sortedTerms)
    for (const AtomRef &atom : term.factors) {
      visit(*atom);
      if (!atom->isSymbol())
        for (const Extent &operand : atom->operands)
          operand.walk(visit);
    }
}

bool Extent::uses(const Extent &symbol) const {
  const Atom *wanted = symbol.asAtom();
  bool found = false;
  if (wanted)
    walk([&](const Atom &atom) { found |= sameSymbol(atom, *wanted); });
  return found;
}

Extent Extent::substitute(llvm::function_ref<std::optional<Extent>(const Atom &)> replace) const {
  std::vector<Term> sum;
  for (const Term &term : sortedTerms) {
    Extent value = term.coefficient;
    for (const AtomRef &atom : term.factors) {
      std::optional<Extent> factor;
      if (atom->isSymbol()) {
        factor = replace(*atom);
      } else {
        Extent a = atom->operands[0].substitute(replace);
        Extent b = atom->operands[1].substitute(replace);
        if (a != atom->operands[0] || b != atom->operands[1])
          factor = combine(atom->kind, a, b);
      }
      value *= factor ? *factor : Extent(std::vector<Term>{{1, {atom}}});
    }
    llvm::append_range(sum, value.sortedTerms);
  }
  return Extent(std::move(sum));
}

Extent Extent::substitute(const Extent &symbol, const Extent &value) const {
  const Atom *wanted = symbol.asAtom();
  return substitute([&](const Atom &atom) {
    return wanted && sameSymbol(atom, *wanted) ? std::optional(value) : std::nullopt;
  });
}

Extent Extent::at(llvm::ArrayRef<Extent> values) const {
  return substitute([&](const Atom &atom) {
    return atom.kind == Atom::Index ? std::optional(values[atom.number]) : std::nullopt;
  });
}

std::optional<Extent> Extent::strideOf(const Extent &symbol) const {
  if (!uses(symbol))
    return Extent(0);
  Extent start = substitute(symbol, 0);
  Extent stride = substitute(symbol, 1) - start;
  if (start + stride * symbol != *this)
    return std::nullopt;
  return stride;
}

int Extent::compare(const Extent &a, const Extent &b) {
  if (a.sortedTerms.size() != b.sortedTerms.size())
    return order(a.sortedTerms.size(), b.sortedTerms.size());
  for (auto [x, y] : llvm::zip(a.sortedTerms, b.sortedTerms)) {
    if (int result = compareFactors(x, y))
      return result;
    if (x.coefficient != y.coefficient)
      return order(x.coefficient, y.coefficient);
  }
  return 0;
}

Extent operator+(const Extent &a, const Extent &b) {
  if (auto x = a.constant(), y = b.constant(); x && y)
    return wrappingAdd(*x, *y);
  std::vector<Term> terms = a.terms();
  llvm::append_range(terms, b.terms());
  return Extent(std::move(terms));
}

Extent operator-(const Extent &a) { return a * -1; }
Extent operator-(const Extent &a, const Extent &b) { return a + -b; }

Extent operator*(const Extent &a, const Extent &b) {
  if (auto x = a.constant(), y = b.constant(); x && y)
    return wrappingMultiply(*x, *y);
  if ((factorsIn(a) * std::ssize(b.terms())) + (factorsIn(b) * std::ssize(a.terms())) >
      limits::productSymbols)
    throw ShapeError("a product of extents has more than {0} symbols, which is the limit; --dim "
                     "can fix their dimensions",
                     limits::productSymbols);
  std::vector<Term> terms;
  for (const Term &x : a.terms())
    for (const Term &y : b.terms()) {
      Term &term = terms.emplace_back();
      term.coefficient = wrappingMultiply(x.coefficient, y.coefficient);
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), atomBefore);
    }
  return Extent(std::move(terms));
}

Extent product(llvm::ArrayRef<Extent> extents) {
  Extent result = 1;
  for (const Extent &extent : extents)
    result *= extent;
  return result;
}

Extent linearize(llvm::ArrayRef<Extent> indices, llvm::ArrayRef<Extent> shape) {
  Extent offset = 0;
  for (auto [index, extent] : llvm::zip_equal(indices, shape))
    offset = offset * extent + index;
  return offset;
}

Shape delinearize(const Extent &offset, llvm::ArrayRef<Extent> shape) {
  Shape indices(shape.size());
  const auto *outermost = llvm::find_if(shape, [](const Extent &extent) { return extent != 1; });
  Extent rest = offset;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (&shape[axis] == outermost) {
      indices[axis] = rest;
      break;
    }
    Extent quotient = floorDiv(rest, shape[axis]);
    indices[axis] = rest - quotient * shape[axis];
    rest = quotient;
  }
  return indices;
}

Shape indicesOf(llvm::ArrayRef<Extent> shape) {
  Shape indices;
  for (auto [axis, extent] : llvm::enumerate(shape))
    indices.push_back(extent == 1 ? Extent(0) : Extent::index(axis, extent));
  return indices;
}

llvm::hash_code hash_value(const Extent &extent) {
  llvm::hash_code hash = 0;
  for (const Term &term : extent.terms())
    hash = llvm::hash_combine(hash, term.coefficient);
  extent.walk([&](const Atom &atom) {
    hash = llvm::hash_combine(hash, atom.kind, atom.name, atom.number);
  });
  return hash;
}

llvm::hash_code hash_value(const Shape &shape) {
  return llvm::hash_combine_range(shape.begin(), shape.end());
}

} // namespace ingot
