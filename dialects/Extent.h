// Sizes, offsets and indices as canonical polynomials over a model's dimensions.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

struct Atom;

/// No dimension is ever larger than this, or negative.
constexpr int64_t maxDimension = std::numeric_limits<int32_t>::max();

/// A sum of integer multiples of products of atoms. Extents that compare equal are equal at run
/// time; those that do not may still be.
class Extent {
public:
  struct Term {
    int64_t coefficient = 0;
    /// Sorted. The constant term has none.
    llvm::SmallVector<std::shared_ptr<const Atom>, 2> factors;
  };

  Extent() = default;
  Extent(int64_t value);
  explicit Extent(Atom atom);
  explicit Extent(std::vector<Term> terms);

  static Extent dimension(llvm::StringRef name);
  /// Loop index `number`, never negative. A `limit` that it stays below helps divisions simplify.
  static Extent index(unsigned number, std::optional<Extent> limit = std::nullopt);

  /// Highest degree first, so the constant term is last. Zero has none.
  [[nodiscard]] llvm::ArrayRef<Term> terms() const { return sortedTerms; }
  [[nodiscard]] std::optional<int64_t> constant() const;
  [[nodiscard]] bool isConstant() const { return constant().has_value(); }
  /// The atom, if the extent is exactly one.
  [[nodiscard]] const Atom *asAtom() const;
  [[nodiscard]] std::optional<llvm::StringRef> asDimension() const;

  /// Visits every atom, nested ones too.
  void walk(llvm::function_ref<void(const Atom &)> visit) const;
  /// Whether the dimension or index `symbol` occurs anywhere in this.
  [[nodiscard]] bool uses(const Extent &symbol) const;

  /// Replaces the dimensions and indices that `replace` has a value for, all at once.
  [[nodiscard]] Extent
  substitute(llvm::function_ref<std::optional<Extent>(const Atom &)> replace) const;
  [[nodiscard]] Extent substitute(const Extent &symbol, const Extent &value) const;
  /// Replaces index `k` by `values[k]`.
  [[nodiscard]] Extent at(llvm::ArrayRef<Extent> values) const;
  /// What one step of `symbol` adds, if that is the same for every step.
  [[nodiscard]] std::optional<Extent> strideOf(const Extent &symbol) const;

  [[nodiscard]] std::string str() const;

  friend bool operator==(const Extent &a, const Extent &b) { return compare(a, b) == 0; }
  /// An arbitrary total order, for sorting and for maps. It says nothing about size.
  static int compare(const Extent &a, const Extent &b);
  struct Order {
    bool operator()(const Extent &a, const Extent &b) const { return compare(a, b) < 0; }
  };

private:
  // Unlike std::vector, this survives being moved to itself, as inserting into a Shape may do.
  llvm::SmallVector<Term, 0> sortedTerms;
};

struct Interval {
  /// Wide enough to hold every int64 exactly, and to overflow harmlessly.
  long double low = 0;
  long double high = 0;
};

struct Atom {
  enum Kind : uint8_t { Dimension, Index, FloorDiv, Min, Max, Broadcast };

  Kind kind = Dimension;
  std::string name;
  unsigned number = 0;
  /// Two for an operation; for an index, its limit if it has one.
  std::vector<Extent> operands;
  /// Set when an extent takes the atom in, so that proofs need not go through its operands again.
  Interval bounds;

  [[nodiscard]] Interval computeBounds() const;
  [[nodiscard]] bool isSymbol() const { return kind == Dimension || kind == Index; }
};

using Shape = llvm::SmallVector<Extent, 4>;

Extent operator+(const Extent &a, const Extent &b);
Extent operator-(const Extent &a, const Extent &b);
Extent operator-(const Extent &a);
Extent operator*(const Extent &a, const Extent &b);
inline Extent &operator+=(Extent &a, const Extent &b) { return a = a + b; }
inline Extent &operator*=(Extent &a, const Extent &b) { return a = a * b; }

/// A divisor that is not constant must not be negative. Dividing by zero gives an unspecified
/// value, and never traps.
Extent floorDiv(const Extent &a, const Extent &divisor);
Extent ceilDiv(const Extent &a, const Extent &divisor);
Extent floorMod(const Extent &a, const Extent &divisor);
Extent roundUp(const Extent &a, int64_t multiple);
Extent minOf(const Extent &a, const Extent &b);
Extent maxOf(const Extent &a, const Extent &b);
/// The extent of two axes broadcast together, given that they are equal or one of them is 1.
Extent broadcastOf(const Extent &a, const Extent &b);
/// Applies the operation that `kind` names.
Extent combine(Atom::Kind kind, const Extent &a, const Extent &b);

/// True only if it holds for every value of the dimensions and indices.
bool provablyAtMost(const Extent &a, const Extent &b);
inline bool provablyLess(const Extent &a, const Extent &b) {
  return a.constant() != std::numeric_limits<int64_t>::max() && provablyAtMost(a + 1, b);
}
inline bool provablyDifferent(const Extent &a, const Extent &b) {
  return provablyLess(a, b) || provablyLess(b, a);
}

Extent product(llvm::ArrayRef<Extent> extents);
/// The row-major offset of `indices` in `shape`, and its inverse.
Extent linearize(llvm::ArrayRef<Extent> indices, llvm::ArrayRef<Extent> shape);
Shape delinearize(const Extent &offset, llvm::ArrayRef<Extent> shape);
/// Indices 0, 1, ..., each limited by its extent in `shape`.
Shape indicesOf(llvm::ArrayRef<Extent> shape);

llvm::hash_code hash_value(const Extent &extent);
llvm::hash_code hash_value(const Shape &shape);
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Extent &extent);
/// As `[batch, 3]`.
std::string toString(llvm::ArrayRef<Extent> shape);

} // namespace ingot
