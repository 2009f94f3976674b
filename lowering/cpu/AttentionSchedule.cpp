// Attention, head by head. A decoder's step has too few queries to fill a vector, and takes them
// one at a time past the keys and values where those are. More queries go through AttentionBlocks.
#include "lowering/cpu/AttentionHead.h"
#include "lowering/cpu/Row.h"
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

constexpr int64_t fewQueries = 4;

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
      k.when(k.scalarOf(isNaN), [&] {
        k.loop(keys, [&](const Extent &key) { k.write(row.buffer, key, k.splat(0, element, 1)); });
      });
    }
    return arith::SelectOp::create(k, isUsable, arith::DivFOp::create(k, one, total), one);
  }
};

} // namespace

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
