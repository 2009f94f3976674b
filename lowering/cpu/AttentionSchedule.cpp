// Attention, head by head. A decoder's step has too few queries to fill a vector, and takes them
// one at a time past the keys and values where those are. More queries go through AttentionBlocks.
#include "lowering/IndexMaps.h"
#include "lowering/cpu/AttentionHead.h"
#include "lowering/cpu/Row.h"
#include "lowering/cpu/Schedules.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

constexpr int64_t fewQueries = 4;

void prefetchRow(Kernel &k, const Buffer &start, const Extent &length) {
  constexpr int64_t cacheLine = 64;
  constexpr int64_t mostLines = 16;
  int64_t bytes = k.typical(length) * bytesPerElement(start.element);
  for (int64_t offset = 0; offset < std::min(bytes, mostLines * cacheLine); offset += cacheLine)
    LLVM::Prefetch::create(k, k.advance(start.base, offset), /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

class QueryByQuery : AttentionHead {
public:
  explicit QueryByQuery(const AttentionHead &head) : AttentionHead(head) {}

  void emit() {
    Buffer query = k.allocateScratch(depth, element);
    Row scores{k, k.allocateScratch(keys, element), keys};
    Buffer sums = k.allocateScratch(outputs, element);
    k.loop(queries, [&](const Extent &row) {
      k.forLanes(depth, lanes, [&](const Extent &column, const Lanes &group) {
        k.write(query, column,
                matrixAt(op.getQuery(), queries, depth, row, column + group.index, group));
      });
      score(query, scores.buffer);
      Value scale = exponentiate(scores, row);
      multiply(scores.buffer, op.getValue(), keys, outputs, sums);
      finishRow(row, sums, scale);
    });
  }

private:
  /// One row times this head's matrix of `operand`.
  void multiply(const Buffer &left, Value operand, const Extent &rows, const Extent &columns,
                const Buffer &result) {
    k.forLanes(columns, widthAlong(k, element, columns),
               [&](const Extent &column, const Lanes &group) {
                 auto addRow = [&](const Extent &row, ValueRange sum) {
                   Value factor = k.broadcast(k.read(left, row, 1), group.count);
                   Value right = matrixAt(operand, rows, columns, row, column + group.index, group);
                   return Emitter::Values{k.multiplyAdd(factor, right, sum[0])};
                 };
                 k.write(result, column, k.loop(rows, k.splat(0, element, group.count), addRow)[0]);
               });
  }

  void score(const Buffer &query, const Buffer &scores) {
    if (!keysAreContiguous())
      return multiply(query, op.getKey(), depth, keys, scores);
    k.loop(keys, [&](const Extent &key) {
      auto term = [&](const Extent &position, const Lanes &group) -> Value {
        return arith::MulFOp::create(
            k, k.read(query, position, group.count),
            matrixAt(op.getKey(), depth, keys, position + group.index, key, group));
      };
      k.write(scores, key, Row{k, query, depth}.sum(term));
    });
  }

  /// Turns a row of scores into exponentials, and returns what makes them probabilities.
  Value exponentiate(const Row &row, const Extent &query) {
    Value max = row.fillAndFindMax([&](const Extent &key, const Lanes &group) {
      auto number = [&](const APFloat &value) {
        return k.splat(value.convertToDouble(), element, group.count);
      };
      auto modifier = [&](Value map) {
        return matrixAt(map, queries, keys, query, key + group.index, group);
      };
      Value score = row.read(key, group);
      if (op.getBias())
        score = k.multiplyAdd(score, number(op.getScale()), modifier(op.getBias()));
      else
        score = arith::MulFOp::create(k, score, number(op.getScale()));
      if (op.getKeep())
        score = arith::SelectOp::create(k, modifier(op.getKeep()), score, number(op.getFill()));
      return score;
    });
    Value total = row.sumExponentials(max, /*keep=*/true);
    Value one = k.splat(1, element, 1);
    // The sum is at least 1 unless there are no keys, when the result is an empty sum.
    Value isUsable = arith::CmpFOp::create(
        k, op.getZeroNan() ? arith::CmpFPredicate::OGE : arith::CmpFPredicate::UGE, total, one);
    if (op.getZeroNan()) {
      Value isNaN = arith::CmpFOp::create(k, arith::CmpFPredicate::UNO, total, total);
      k.when(vector::ExtractOp::create(k, isNaN, 0), [&] {
        k.loop(keys, [&](const Extent &key) { k.write(row.buffer, key, k.splat(0, element, 1)); });
      });
    }
    return arith::SelectOp::create(k, isUsable, arith::DivFOp::create(k, one, total), one);
  }
};

} // namespace

int64_t widthAlong(const Kernel &k, Type element, const Extent &length) {
  return k.lanesOf(element) * (length.isConstant() ? 4 : 1);
}

AttentionHead::AttentionHead(Kernel &k, AttentionOp op)
    : k(k), op(op), element(elementOf(op)), lanes(k.lanesOf(element)),
      batchShape(ArrayRef(shapeOf(op.getType())).drop_back(2)),
      queries(shapeOf(op.getQuery())[batchShape.size()]), depth(shapeOf(op.getQuery()).back()),
      keys(shapeOf(op.getKey()).back()), outputs(shapeOf(op.getType()).back()) {}

Value AttentionHead::matrixAt(Value operand, const Extent &rows, const Extent &columns,
                              const Extent &row, const Extent &column, const Lanes &group) const {
  Shape indices = batch;
  indices.append({row, column});
  Shape shape = batchShape;
  shape.append({rows, columns});
  return k.evaluate(operand, broadcastIndices(indices, shapeOf(operand), shape), group);
}

void AttentionHead::prefetch(Value operand, Shape indices, size_t axis,
                             const Extent &length) const {
  for (auto [index, extent] : llvm::zip(indices, shapeOf(operand)))
    if (extent == 1)
      index = 0;
  for (LoadOp load : operand.getDefiningOp<MapOp>().getBody()->getOps<LoadOp>())
    if (!load.getShift() && load.getOffset().strideOf(Extent::index(axis)) == Extent(1))
      prefetchRow(k, k.advanced(k.input(load.getTensor()), load.getOffset().at(indices)), length);
}

void AttentionHead::prefetchResult(const Extent &query) const {
  Shape indices = batch;
  indices.append({query, 0});
  prefetchRow(k, k.advanced(k.result(), k.group.getStore().at(indices)), outputs);
}

bool AttentionHead::keysAreContiguous() const {
  Extent along = Extent::index(batchShape.size());
  return llvm::any_of(op.getKey().getDefiningOp<MapOp>().getBody()->getOps<LoadOp>(),
                      [&](LoadOp load) { return load.getOffset().strideOf(along) == Extent(1); });
}

void AttentionHead::finishRow(const Extent &query, const Buffer &sums, Value scale) const {
  k.forLanes(outputs, widthAlong(k, element, outputs),
             [&](const Extent &column, const Lanes &group) {
               Shape indices = batch;
               indices.append({query, column + group.index});
               k.finish(indices, group,
                        arith::MulFOp::create(k, k.read(sums, column, group.count),
                                              k.broadcast(scale, group.count)));
             });
}

void scheduleAttention(Kernel &k, AttentionOp op) {
  AttentionHead head(k, op);
  const Extent &queries = head.queries;
  k.launch.flops = product(head.batchShape) * queries * head.keys * (head.depth + head.outputs) * 2;
  k.launch.description = llvm::formatv("attention {0} of {1}", sizeText(product(head.batchShape)),
                                       sizeText({queries, head.keys, head.depth}));
  int64_t share = queriesPerTask(head);
  Shape counts = head.batchShape;
  counts.push_back(ceilDiv(queries, share));
  head.batch = k.splitIntoTasks(counts);
  Extent first = head.batch.pop_back_val() * share;

  if (provablyAtMost(queries, fewQueries))
    return QueryByQuery(head).emit();
  if (provablyLess(fewQueries, queries))
    return attendInBlocks(head, first);
  k.when(k.isLess(queries, fewQueries + 1), [&] { QueryByQuery(head).emit(); });
  k.when(k.isLess(fewQueries, queries), [&] { attendInBlocks(head, first); });
}

} // namespace ingot::cpu
