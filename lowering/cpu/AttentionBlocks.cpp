// Attention for many queries, computed transposed: each lane belongs to one query. Its softmax then
// needs no sum across lanes, and keys and values are only broadcast, so they need no transposing.
// The keys come a block at a time, with a running maximum and total, so that the scores stay in the
// first cache however long the sequence is.
#include "lowering/ScalarOps.h"
#include "lowering/cpu/Approximations.h"
#include "lowering/cpu/AttentionHead.h"
#include "lowering/cpu/AttentionPanels.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

using namespace mlir;

namespace ingot::cpu {
namespace {

using Test = arith::CmpFPredicate;

bool multipliesInBf16(const AttentionHead &head) {
  return head.op->hasAttr("bf16") && head.element.isF32() && head.lanes == panelWidth &&
         head.k.target.has("+avx512bf16") && floorMod(head.depth, 2) == 0;
}

/// A few keys more than fit the cache cost less than a second block does.
int64_t keysPerBlock(const Extent &keys) {
  constexpr int64_t most = 96;
  std::optional<int64_t> fixed = keys.constant();
  if (!fixed || *fixed == 0)
    return most;
  if (*fixed <= most * 4 / 3)
    return *fixed;
  return llvm::alignTo(llvm::divideCeil(*fixed, llvm::divideCeil(*fixed, most)),
                       PanelProducts::mostRows);
}

/// Some rows of one head's matrix.
struct Rows {
  Shape head;
  Extent first;
};

class BlockedAttention : AttentionHead {
public:
  BlockedAttention(const AttentionHead &head, const Extent &first)
      : AttentionHead(head), products(k, element, multipliesInBf16(head)), first(first),
        share(queriesPerTask(head)), block(keysPerBlock(keys)),
        keysAtOnce(std::max<int64_t>(4 * lanes / panelWidth, 1)),
        // A mask may hold the lowest number, which cannot be scaled.
        inBaseTwo(element.isF32() && !op.getBias() && !op.getKeep()) {}

  void emit() {
    Extent mostPanels = ceilDiv(minOf(queries, share), panelWidth);
    Extent panels = k.let(ceilDiv(minOf(queries - first, share), panelWidth));
    int64_t width = products.tileWidth();
    queryPanels = products.allocate(mostPanels, depth);
    sums = products.allocate(mostPanels, outputs);
    scores = products.allocate(width, block);
    maxima = k.allocateScratch(mostPanels * panelWidth, element);
    totals = k.allocateScratch(mostPanels * panelWidth, element);
    corrections = k.allocateScratch(width * panelWidth, element);

    k.loop(panels, [&](const Extent &panel) { start(panel); });
    k.loop(ceilDiv(keys, block), [&](const Extent &number) {
      firstKey = number * block;
      keyCount =
          floorMod(keys, block) == 0 ? block : k.let(minOf(keys - firstKey, block), block + 1);
      findNextRows();
      Factors keyRows = copyKeys();
      Factors valueColumns = products.copyAlongRows(
          outputs, keyCount, {outputs, block},
          [&](const Extent &column, const Extent &key, const Lanes &group) {
            return matrixAt(op.getValue(), keys, outputs, firstKey + key, column, group);
          });
      k.loop(ceilDiv(panels, width), [&](const Extent &tile) {
        Extent base = tile * width;
        Extent count = k.let(minOf(panels - base, width));
        score(keyRows, base, count);
        k.loop(count, [&](const Extent &slot) { exponentiate(base + slot, slot); });
        addValues(valueColumns, base, count);
      });
    });
    k.loop(panels, [&](const Extent &panel) { finish(panel); });
  }

private:
  Value number(double value, int64_t count = panelWidth) { return k.splat(value, element, count); }
  Value readPanelRow(const Buffer &buffer, const Extent &row) {
    return k.read(buffer, row * panelWidth, panelWidth);
  }
  void writePanelRow(const Buffer &buffer, const Extent &row, Value value) {
    k.write(buffer, row * panelWidth, value);
  }
  [[nodiscard]] bool isOneBlock() const { return keys == block; }

  /// The last query stands in for those past the end.
  Extent queryAt(const Extent &panel, const Extent &lane) {
    Extent query = first + panel * panelWidth + lane;
    return floorMod(queries, panelWidth) == 0 ? query : k.let(minOf(query, queries - 1));
  }

  void start(const Extent &panel) {
    double scale = op.getScale().convertToDouble() * (inBaseTwo ? std::numbers::log2e : 1);
    products.fill(products.panel(queryPanels, panel), depth, depth, /*asWords=*/true,
                  [&](const Extent &lane, const Extent &position, const Lanes &group) -> Value {
                    Value query = matrixAt(op.getQuery(), queries, depth, queryAt(panel, lane),
                                           position, group);
                    return arith::MulFOp::create(k, query, number(scale, group.count));
                  });
    // A finite maximum gives a block that is all -inf the weight 0, and not NaN.
    APFloat lowest = APFloat::getLargest(cast<FloatType>(element).getFloatSemantics(), true);
    writePanelRow(maxima, panel, k.splat(FloatAttr::get(element, lowest), panelWidth));
    // Without keys the result is an empty sum, and not 0 / 0.
    Value isEmpty = emitCast(k, k.valueOf(1 - minOf(keys, 1)), k.getI64Type(), element);
    writePanelRow(totals, panel, k.broadcast(isEmpty, panelWidth));
    if (!isOneBlock())
      k.loop(outputs, [&](const Extent &row) {
        writePanelRow(products.panel(sums, panel), row, number(0));
      });
  }

  Factors copyKeys() {
    auto source = [&](const Extent &key, const Extent &position, const Lanes &group) {
      return matrixAt(op.getKey(), depth, keys, position, firstKey + key, group);
    };
    return keysAreContiguous() ? products.copyAlongDepth(keyCount, block, depth, source)
                               : products.copyAlongRows(keyCount, depth, {block, depth}, source);
  }

  /// Covers `count` panels with `body(first, width)`, in at most two widths.
  void forWidths(const Extent &count, function_ref<void(const Extent &, int64_t)> body) {
    int64_t width = products.tileWidth();
    if (width == 1)
      return body(0, 1);
    Extent panels = ceilDiv(queries, panelWidth);
    if (!provablyLess(panels, width))
      k.loop(floorDiv(count, width), [&](const Extent &) { body(0, width); });
    if (int64_t narrow = floorMod(panels, width).constant().value_or(1); narrow > 0)
      k.loop(floorDiv(floorMod(count, width), narrow),
             [&](const Extent &step) { body(step * narrow, narrow); });
  }

  void score(const Factors &keyRows, const Extent &base, const Extent &count) {
    auto store = [&](const Extent &slot, const Extent &key, int64_t lane, Value value) {
      if (op.getBias() && isShared(op.getBias())) {
        Value bias = maskAt(op.getBias(), 0, minOf(key, keyCount - 1), k.lanes(1));
        value = arith::AddFOp::create(k, value, k.broadcast(bias, lanes));
      }
      k.write(products.panel(scores, slot), key * panelWidth + lane, value);
    };
    Panels right{products.panel(queryPanels, base), queryPanels.capacity};
    forWidths(count, [&](const Extent &firstSlot, int64_t width) {
      products.multiply(keyRows, keyCount, depth, right, firstSlot, width, store);
    });
  }

  /// Where the rows that are copied next start: in the next block or, after the last, in the next
  /// task.
  void findNextRows() {
    auto isPositive = [&](const Extent &value) { return k.let(minOf(maxOf(value, 0), 1)); };
    auto headAfter = [&](const Extent &stays) {
      Shape next = batch;
      if (!next.empty())
        next.back() =
            k.let(minOf(next.back() + 1 - stays, batchShape.back() - 1), batchShape.back());
      return next;
    };
    Extent moreQueries = isPositive(queries - first - share);
    Extent moreKeys = isPositive(keys - firstKey - block);
    nextKeys = {headAfter(maxOf(moreQueries, moreKeys)), k.let(moreKeys * (firstKey + block))};
    nextQueries = {headAfter(moreQueries), k.let(moreQueries * (first + share))};
  }

  /// The rows of a head lie too far apart for the processor to foresee them, and asking for many at
  /// once gains nothing. So they are spread over the steps of the block's exponentials.
  void readAhead(const Extent &panel, const Extent &key) {
    int64_t panels = llvm::divideCeil(std::min(k.typical(queries), share), panelWidth);
    int64_t spacing = std::max<int64_t>(llvm::bit_floor<uint64_t>(panels), keysAtOnce);
    k.when(k.isLess(floorMod(key, spacing), 1), [&] {
      Extent row = k.let(panel * llvm::divideCeil(block, spacing) + floorDiv(key, spacing));
      auto at = [](Shape indices, const Extent &down, const Extent &across) {
        indices.append({down, across});
        return indices;
      };
      size_t axis = batch.size();
      prefetch(op.getKey(), at(nextKeys.head, 0, nextKeys.first + row), axis, depth);
      prefetch(op.getValue(), at(nextKeys.head, nextKeys.first + row, 0), axis + 1, outputs);
      k.when(k.isLess(firstKey + row, minOf(queries - first, share)), [&] {
        prefetch(op.getQuery(), at(nextQueries.head, nextQueries.first + firstKey + row, 0),
                 axis + 1, depth);
        prefetchResult(first + firstKey + row);
      });
    });
  }

  /// Over all keys, this covers a panel's part of the masks.
  void readMasksAhead(const Extent &panel, const Extent &key) {
    for (Value mask : {Value(op.getBias()), Value(op.getKeep())})
      for (int64_t offset = 0; mask && !isShared(mask) && offset < keysAtOnce; ++offset) {
        Extent lane = floorMod(key, panelWidth);
        Shape indices = batch;
        indices.append({first + panel * panelWidth + lane + offset, firstKey + key - lane});
        prefetch(mask, indices, batch.size() + 1, 1);
      }
  }

  void addValues(const Factors &valueColumns, const Extent &base, const Extent &count) {
    auto add = [&](const Extent &slot, const Extent &column, int64_t lane, Value value) {
      Buffer place = k.advanced(products.panel(sums, base + slot), column * panelWidth + lane);
      if (!isOneBlock())
        value = k.multiplyAdd(k.read(place, 0, lanes),
                              k.read(corrections, slot * panelWidth + lane, lanes), value);
      k.write(place, 0, value);
    };
    forWidths(count, [&](const Extent &firstSlot, int64_t width) {
      products.multiply(valueColumns, outputs, keyCount, scores, firstSlot, width, add);
    });
  }

  /// Whether all queries have the same row of `mask`. Such a bias is added as the scores are
  /// stored.
  [[nodiscard]] bool isShared(Value mask) const { return shapeOf(mask)[batchShape.size()] == 1; }

  /// True is 1.
  Value maskAt(Value mask, const Extent &query, const Extent &key, const Lanes &group) {
    return emitCast(k, matrixAt(mask, queries, keys, query, firstKey + key, group), elementOf(mask),
                    element);
  }

  /// Replaces each score by `apply(score, element of mask)`.
  void applyMask(Value mask, const Extent &panel, const Buffer &weights,
                 function_ref<Value(Value, Value)> apply) {
    Buffer transposed;
    if (!isShared(mask)) {
      transposed = products.allocate(1, block).buffer;
      products.fill(transposed, keyCount, block, /*asWords=*/false,
                    [&](const Extent &lane, const Extent &key, const Lanes &group) {
                      return maskAt(mask, queryAt(panel, lane), key, group);
                    });
    }
    k.loop(keyCount, [&](const Extent &key) {
      Value modifier = isShared(mask) ? k.broadcast(maskAt(mask, 0, key, k.lanes(1)), panelWidth)
                                      : readPanelRow(transposed, key);
      writePanelRow(weights, key, apply(readPanelRow(weights, key), modifier));
    });
  }

  void applyMasks(const Extent &panel, const Buffer &weights) {
    if (op.getBias() && !isShared(op.getBias()))
      applyMask(op.getBias(), panel, weights, [&](Value score, Value bias) -> Value {
        return arith::AddFOp::create(k, score, bias);
      });
    if (op.getKeep())
      applyMask(op.getKeep(), panel, weights, [&](Value score, Value keep) {
        return select(Test::OGT, keep, number(0), score, number(op.getFill().convertToDouble()));
      });
  }

  Value select(Test test, Value a, Value b, Value onTrue, Value onFalse) {
    return arith::SelectOp::create(k, arith::CmpFOp::create(k, test, a, b), onTrue, onFalse);
  }

  /// The exponential of `score - max`.
  Value weightOf(Value score, Value max) {
    Value difference = arith::SubFOp::create(k, score, max);
    if (!element.isF32())
      return math::ExpOp::create(k, difference);
    return emitDecay(k, k.target, difference, inBaseTwo ? 1 : std::numbers::log2e_v<float>,
                     multipliesInBf16(*this) ? DecayError::BFloat16 : DecayError::Float32);
  }

  Value repeated(Value row) {
    return k.shuffle(row, row, keysAtOnce * panelWidth,
                     [](int64_t lane) { return lane % panelWidth; });
  }

  /// Combines `start` with what `term(first key, rows)` makes of all rows of `weights`.
  Value reduceKeys(const Buffer &weights, Value start, function_ref<Value(Value, Value)> combine,
                   function_ref<Value(const Extent &, Value)> term) {
    int64_t length = keysAtOnce * panelWidth;
    Value wide =
        k.loop(ceilDiv(keyCount, keysAtOnce), repeated(start),
               [&](const Extent &step, ValueRange carried) {
                 Value rows = k.read(weights, step * length, length);
                 return Emitter::Values{combine(term(step * keysAtOnce, rows), carried[0])};
               })[0];
    return k.foldHalves(wide, panelWidth, combine);
  }

  /// Turns a panel of scores into weights, and finds the correction for the sums of earlier blocks.
  void exponentiate(const Extent &panel, const Extent &slot) {
    Buffer weights = products.panel(scores, slot);
    applyMasks(panel, weights);
    k.loop(roundUp(keyCount, keysAtOnce) - keyCount, [&](const Extent &extra) {
      writePanelRow(weights, keyCount + extra, number(-std::numeric_limits<double>::infinity()));
    });

    // A NaN is lost here, but it reaches the total.
    Value earlierMax = readPanelRow(maxima, panel);
    Value max = reduceKeys(
        weights, earlierMax, [&](Value a, Value b) { return select(Test::OGT, a, b, a, b); },
        [](const Extent &, Value rows) { return rows; });
    Value wideMax = repeated(max);
    Value total = reduceKeys(
        weights, number(0),
        [&](Value a, Value b) -> Value { return arith::AddFOp::create(k, a, b); },
        [&](const Extent &key, Value rows) {
          Value value = weightOf(rows, wideMax);
          products.writeWords(weights, key, value);
          readAhead(panel, key);
          readMasksAhead(panel + 1, key);
          return value;
        });
    if (!isOneBlock()) {
      Value correction = weightOf(earlierMax, max);
      total = k.multiplyAdd(readPanelRow(totals, panel), correction, total);
      writePanelRow(maxima, panel, max);
      writePanelRow(corrections, slot, correction);
    }
    writePanelRow(totals, panel, total);
    if (op.getZeroNan())
      dropUndefined(total, weights, slot);
  }

  /// Where the total is NaN, so is every probability, and all count as 0. They are still
  /// multiplied, so that a NaN among the values comes through.
  void dropUndefined(Value total, const Buffer &weights, const Extent &slot) {
    Value isNaN = arith::CmpFOp::create(k, Test::UNO, total, total);
    k.when(vector::ReductionOp::create(k, vector::CombiningKind::OR, isNaN), [&] {
      auto clear = [&](const Buffer &buffer, const Extent &row) {
        writePanelRow(buffer, row,
                      arith::SelectOp::create(k, isNaN, number(0), readPanelRow(buffer, row)));
      };
      clear(corrections, slot);
      k.loop(products.wordsFor(keyCount), [&](const Extent &word) { clear(weights, word); });
    });
  }

  void finish(const Extent &panel) {
    Value total = readPanelRow(totals, panel);
    if (op.getZeroNan())
      total = select(Test::OGT, total, number(0), total, number(1));
    writePanelRow(totals, panel, arith::DivFOp::create(k, number(1), total));
    Extent top = first + panel * panelWidth;
    products.drain(products.panel(sums, panel), outputs, minOf(queries - top, panelWidth),
                   [&](const Extent &lane, const Buffer &row) {
                     finishRow(top + lane, row, k.read(totals, panel * panelWidth + lane, 1));
                   });
  }

  PanelProducts products;
  /// The task's queries start at `first`, and are at most `share`.
  Extent first;
  int64_t share;
  int64_t block;
  /// Enough for four registers, whose long chains of arithmetic then overlap.
  int64_t keysAtOnce;
  bool inBaseTwo;
  /// For all of the task's queries.
  Panels queryPanels;
  Panels sums;
  Buffer maxima;
  Buffer totals;
  /// For one tile's queries, in a slot for each panel.
  Panels scores;
  Buffer corrections;
  /// The block in hand.
  Extent firstKey;
  Extent keyCount;
  Rows nextKeys;
  Rows nextQueries;
};

} // namespace

int64_t queriesPerTask(const AttentionHead &head) {
  // Each task copies the keys and values again, so it takes as many queries as stay in cache with
  // their sums, unless that leaves too few tasks.
  constexpr int64_t enoughTasks = 8;
  constexpr int64_t fewestQueries = 128;
  Kernel &k = head.k;
  int64_t bytes = k.typical(head.depth + head.outputs) * bytesPerElement(head.element);
  int64_t most = std::max(k.target.l2Bytes / 4 / bytes, fewestQueries);
  int64_t queries = k.typical(head.queries);
  int64_t tasks = std::max<int64_t>(
      llvm::divideCeil(queries, most),
      std::min<int64_t>(llvm::divideCeil(enoughTasks, k.typical(product(head.batchShape))),
                        queries / fewestQueries));
  int64_t share = llvm::divideCeil(queries, tasks);
  if (!head.queries.isConstant())
    share = std::max(share, 2 * fewestQueries);
  return llvm::alignTo(share, PanelProducts(k, head.element, false).tileWidth() * panelWidth);
}

void attendInBlocks(const AttentionHead &head, const Extent &first) {
  BlockedAttention(head, first).emit();
}

} // namespace ingot::cpu
