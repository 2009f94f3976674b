// Products for attention, whose right sides are panels with a query in each lane, and the copies
// that feed them.
#pragma once

#include "lowering/cpu/Tile.h"

namespace ingot::cpu {

/// `[panel][capacity][16]`, in scratch.
struct Panels {
  Buffer buffer;
  Extent capacity;
};

/// The left side of a product, in scratch.
struct Factors {
  Buffer buffer;
  Extent rowStride;
  Extent wordStride;
};

/// Operands are stored in words of the sums' type. A word is one element of the depth or, for
/// products in bf16, two.
class PanelProducts {
public:
  using Value = mlir::Value;
  using Source = llvm::function_ref<Value(const Extent &, const Extent &, const Lanes &)>;
  /// Takes the sums of a row, for the lanes of a panel that start at `lane`.
  using Sink =
      llvm::function_ref<void(const Extent &panel, const Extent &row, int64_t lane, Value sums)>;

  /// No tile is taller, so a product may compute fewer than this many rows too many.
  static constexpr int64_t mostRows = 12;

  PanelProducts(Kernel &k, mlir::Type element, bool inBf16)
      : k(k), element(element), lanes(k.lanesOf(element)), inBf16(inBf16) {}

  /// How many panels the best tile spans.
  [[nodiscard]] int64_t tileWidth() const;
  [[nodiscard]] Extent wordsFor(const Extent &depth) const {
    return inBf16 ? ceilDiv(depth, 2) : depth;
  }

  /// With room for the rows that products and transpositions go past `rows`.
  Panels allocate(const Extent &count, const Extent &rows);
  Buffer panel(const Panels &panels, const Extent &index);

  /// Fills a panel with the transpose of `source(query, position)`, in words if `asWords`. No
  /// `length` exceeds `longest`.
  void fill(const Buffer &panel, const Extent &length, const Extent &longest, bool asWords,
            Source source);
  /// Gives `use` each of the first `count` queries of a panel, as a row.
  void drain(const Buffer &panel, const Extent &length, const Extent &count,
             llvm::function_ref<void(const Extent &, const Buffer &)> use);
  /// Stores whole rows of a panel, an even number in bf16, from row `first` on.
  void writeWords(const Buffer &panel, const Extent &first, Value rows);

  /// Copies `source(row, position)` with vectors along the depth, which is even in bf16.
  Factors copyAlongDepth(const Extent &rows, const Extent &mostRowsCopied, const Extent &depth,
                         Source source);
  /// The same with vectors along the rows. `most` bounds the rows and the depth.
  Factors copyAlongRows(const Extent &rows, const Extent &depth, std::array<Extent, 2> most,
                        Source source);

  /// Multiplies by `width` panels from `first` on.
  void multiply(const Factors &left, const Extent &rows, const Extent &depth, const Panels &right,
                const Extent &first, int64_t width, Sink sink);

private:
  void writeRow(const Buffer &row, const Extent &position, Value elements, bool asWords);
  Value toBf16(Value elements);
  void transposeBlock(const Buffer &from, const Extent &fromStride, const Buffer &to,
                      const Extent &toStride);

  Kernel &k;
  mlir::Type element;
  int64_t lanes;
  bool inBf16;
};

} // namespace ingot::cpu
