#include "lowering/cpu/AttentionPanels.h"

#include "lowering/cpu/AttentionHead.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// An odd number of cache lines, so that a walk down the rows uses every set of the cache.
Extent strideFor(const Extent &length) {
  return (floorDiv(ceilDiv(length, panelWidth), 2) * 2 + 1) * panelWidth;
}

void multiplyPairs(Kernel &k, ArrayRef<Buffer> rows, ArrayRef<Buffer> columns,
                   MutableArrayRef<Value> sums) {
  auto asPairs = [&](Value words) -> Value {
    return vector::BitCastOp::create(k, Kernel::vectorOf(k.getBF16Type(), 2 * panelWidth), words);
  };
  Emitter::Values weights;
  for (const Buffer &column : columns)
    weights.push_back(asPairs(k.read(column, 0, panelWidth)));
  Value *sum = sums.begin();
  for (const Buffer &row : rows) {
    Value factor = asPairs(k.broadcast(k.load(row.base, row.element), panelWidth));
    for (Value weight : weights) {
      *sum = k.callIntrinsic("llvm.x86.avx512bf16.dpbf16ps.512", sum->getType(),
                             {*sum, weight, factor});
      ++sum;
    }
  }
}

} // namespace

int64_t PanelProducts::tileWidth() const {
  return std::max<int64_t>(k.target.vectorRegisters / 8 * lanes / panelWidth, 1);
}

Panels PanelProducts::allocate(const Extent &count, const Extent &rows) {
  Extent capacity = rows + panelWidth + 1;
  return {k.allocateScratch(count * capacity * panelWidth, element), capacity};
}

Buffer PanelProducts::panel(const Panels &panels, const Extent &index) {
  return k.advanced(panels.buffer, index * panels.capacity * panelWidth);
}

Value PanelProducts::toBf16(Value elements) {
  return arith::TruncFOp::create(k, Kernel::vectorOf(k.getBF16Type(), Kernel::widthOf(elements)),
                                 elements);
}

void PanelProducts::writeRow(const Buffer &row, const Extent &position, Value elements,
                             bool asWords) {
  if (asWords && inBf16)
    k.write({row.base, k.getBF16Type()}, position, toBf16(elements));
  else
    k.write(row, position, elements);
}

void PanelProducts::writeWords(const Buffer &panel, const Extent &first, Value rows) {
  if (!inBf16)
    return k.write(panel, first * panelWidth, rows);
  Value narrow = toBf16(rows);
  k.write({panel.base, k.getBF16Type()}, first * panelWidth,
          k.shuffle(narrow, narrow, Kernel::widthOf(rows), [](int64_t lane) {
            int64_t inPair = lane % (2 * panelWidth);
            return lane - inPair + (inPair % 2 * panelWidth) + (inPair / 2);
          }));
}

void PanelProducts::transposeBlock(const Buffer &from, const Extent &fromStride, const Buffer &to,
                                   const Extent &toStride) {
  Emitter::Values rows;
  for (int64_t row : llvm::seq(lanes))
    rows.push_back(k.read(from, fromStride * row, lanes));
  rows = k.transposeSquare(rows);
  for (int64_t row : llvm::seq(lanes))
    k.write(to, toStride * row, rows[row]);
}

void PanelProducts::fill(const Buffer &panel, const Extent &length, const Extent &longest,
                         bool asWords, Source source) {
  Extent stride = roundUp(longest, panelWidth);
  Buffer rows = k.allocateScratch(stride * lanes, element);
  k.loop(panelWidth / lanes, [&](const Extent &part) {
    k.loop(lanes, [&](const Extent &row) {
      k.forLanes(length, widthAlong(k, element, length),
                 [&](const Extent &position, const Lanes &group) {
                   writeRow(k.advanced(rows, row * stride), position,
                            source(part * lanes + row, position + group.index, group), asWords);
                 });
    });
    k.loop(ceilDiv(asWords ? wordsFor(length) : length, lanes), [&](const Extent &block) {
      transposeBlock(k.advanced(rows, block * lanes), stride,
                     k.advanced(panel, (block * panelWidth + part) * lanes), panelWidth);
    });
  });
}

void PanelProducts::drain(const Buffer &panel, const Extent &length, const Extent &count,
                          function_ref<void(const Extent &, const Buffer &)> use) {
  Extent stride = roundUp(length, panelWidth);
  Buffer rows = k.allocateScratch(stride * panelWidth, element);
  k.loop(panelWidth / lanes, [&](const Extent &part) {
    k.loop(ceilDiv(length, lanes), [&](const Extent &block) {
      transposeBlock(k.advanced(panel, (block * panelWidth + part) * lanes), panelWidth,
                     k.advanced(rows, (part * stride + block) * lanes), stride);
    });
  });
  k.loop(count, [&](const Extent &row) { use(row, k.advanced(rows, row * stride)); });
}

Factors PanelProducts::copyAlongDepth(const Extent &rows, const Extent &mostRowsCopied,
                                      const Extent &depth, Source source) {
  Extent stride = roundUp(wordsFor(depth), lanes);
  Buffer copy = k.allocateScratch((mostRowsCopied + mostRows) * stride, element);
  k.loop(rows, [&](const Extent &row) {
    k.forLanes(depth, widthAlong(k, element, depth),
               [&](const Extent &position, const Lanes &group) {
                 writeRow(k.advanced(copy, row * stride), position,
                          source(row, position + group.index, group),
                          /*asWords=*/true);
               });
  });
  return {copy, stride, 1};
}

Factors PanelProducts::copyAlongRows(const Extent &rows, const Extent &depth,
                                     std::array<Extent, 2> most, Source source) {
  Extent stride = strideFor(most[0]);
  Buffer copy = k.allocateScratch(wordsFor(most[1]) * stride + mostRows, element);
  k.loop(wordsFor(depth), [&](const Extent &word) {
    k.forLanes(rows, widthAlong(k, element, rows), [&](const Extent &row, const Lanes &group) {
      auto at = [&](const Extent &position) { return source(row + group.index, position, group); };
      Buffer place = k.advanced(copy, word * stride + row);
      if (!inBf16)
        return k.write(place, 0, at(word));
      Value even = toBf16(at(word * 2));
      Value next = at(k.let(minOf(word * 2 + 1, depth - 1)));
      Value odd = toBf16(k.zeroUnless(k.isLess(word * 2 + 1, depth), next));
      k.write({place.base, k.getBF16Type()}, 0,
              k.shuffle(even, odd, 2 * group.count,
                        [&](int64_t lane) { return (lane % 2 * group.count) + (lane / 2); }));
    });
  });
  return {copy, 1, stride};
}

void PanelProducts::multiply(const Factors &left, const Extent &rows, const Extent &depth,
                             const Panels &right, const Extent &first, int64_t width, Sink sink) {
  int64_t vectorsInPanel = panelWidth / lanes;
  int64_t vectors = width * vectorsInPanel;
  auto tiles = [&](const Extent &count, const Extent &start, int64_t height) {
    k.loop(count, [&](const Extent &tile) {
      Extent top = start + tile * height;

      TileOperands operands{.depth = {{wordsFor(depth), left.wordStride}}};
      if (inBf16)
        operands.step = {multiplyPairs, element};
      for (int64_t row : llvm::seq(height))
        operands.rows.push_back(k.advanced(left.buffer, (top + row) * left.rowStride));
      for (int64_t vector : llvm::seq(vectors))
        operands.columns.push_back(k.advanced(panel(right, first + vector / vectorsInPanel),
                                              vector % vectorsInPanel * lanes));
      Emitter::Values sums = emitTile(k, operands);
      for (int64_t row : llvm::seq(height))
        for (int64_t vector : llvm::seq(vectors))
          sink(first + vector / vectorsInPanel, top + row, vector % vectorsInPanel * lanes,
               sums[(row * vectors) + vector]);
    });
  };
  // Beside the sums there is a row of each panel, one broadcast, and without FMA a product.
  int64_t registers = k.target.vectorRegisters - (k.target.hasFma ? 1 : 2);
  int64_t height = std::clamp<int64_t>((registers / vectors) - 1, 1, mostRows);
  std::optional<int64_t> fixed = rows.constant();
  if (!fixed || *fixed == 0)
    return tiles(ceilDiv(rows, height), 0, height);
  int64_t count = llvm::divideCeil(*fixed, height);
  int64_t low = *fixed / count;
  int64_t tall = *fixed % count;
  tiles(tall, 0, low + 1);
  tiles(count - tall, tall * (low + 1), low);
}

} // namespace ingot::cpu
