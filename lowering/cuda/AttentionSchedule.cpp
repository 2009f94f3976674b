// Attention in one kernel. A block takes some queries of one head through all keys, a tile at a
// time, and rescales its sums whenever a query's largest score rises. No score matrix is stored.
#include "lowering/IndexMaps.h"
#include "lowering/ScalarOps.h"
#include "lowering/cuda/Schedules.h"
#include "lowering/cuda/Staging.h"
#include "lowering/cuda/ThreadTile.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

constexpr int64_t keysAtOnce = 64;
constexpr int64_t staged = 16;
/// The threads that share a query. They are in one warp, and each has one vector of its scores.
constexpr int64_t threadsAcross = 16;
constexpr int64_t scoresEach = keysAtOnce / threadsAcross;

using Values = Emitter::Values;

class Attention {
public:
  Attention(Kernel &k, AttentionOp op)
      : k(k), op(op), f32(k.getF32Type()), shape(shapeOf(op.getType())),
        batch(ArrayRef(shape).drop_back(2)), queries(shape[batch.size()]),
        keys(shapeOf(op.getKey()).back()), depth(shapeOf(op.getQuery()).back()) {}

  void emit() {
    k.launch.flops = product(batch) * queries * keys * (depth + shape.back()) * 2;
    k.launch.description = "attention " + sizeText(shape) + " over " + sizeText(keys) + " keys";
    auto fit = [&](const Extent &extent, int64_t most) {
      return std::clamp<int64_t>(llvm::PowerOf2Ceil(k.typical(extent)), 16, most);
    };
    int64_t rows = fit(queries, 64);
    int64_t columns = fit(shape.back(), 128);
    Shape counts = batch;
    counts.append({ceilDiv(queries, rows), ceilDiv(shape.back(), columns)});
    origin = k.splitIntoBlocks(counts, usualThreads);
    origin[batch.size()] *= rows;
    origin.back() *= columns;

    // The values' tiles take the place of the queries' and the keys'.
    int64_t weightPitch = rows + 4;
    Buffer weights = k.allocateShared(keysAtOnce * weightPitch, f32);
    int64_t tilesStart = k.sharedInUse;
    ThreadTile scoring(k, {rows, keysAtOnce, usualThreads}, threadsAcross);
    ThreadTile summing(k, {rows, columns, usualThreads}, threadsAcross);
    size_t own = scoring.places.rows.size();

    // For each query its largest score and its part of the total weight, and then the sums.
    Values start(own, k.splat(identityOf(BinaryKind::Max, f32), 1));
    start.append(own, k.splat(0, f32, 1));
    start.append(summing.places.zeros(k, f32));
    Values end = k.loop(ceilDiv(keys, keysAtOnce), start, [&](const Extent &part, ValueRange in) {
      Extent firstKey = part * keysAtOnce;
      Values state(in);
      Values scores = multiplyKeys(scoring, rows, firstKey);
      size_t sumsEach = summing.places.columns.size();
      for (size_t row = 0; row < own; ++row) {
        Value score = adjust(scores[row], scoring.places.rows[row],
                             firstKey + scoring.places.columns.front());
        scores[row] = weigh(score, state[row], state[own + row],
                            MutableArrayRef(state).slice((2 * own) + (row * sumsEach), sumsEach));
      }
      for (int64_t key : llvm::seq(scoresEach))
        k.write(weights,
                (scoring.places.columns.front() + key) * weightPitch + scoring.places.rows.front(),
                laneOfEach(scores, key));

      k.sharedInUse = tilesStart;
      StagedOperand value = stage(op.getValue(), false, origin.back(), columns);
      Values sums = pipeline(k, &value, part * (keysAtOnce / staged),
                             k.let(ceilDiv(minOf(keys - firstKey, keysAtOnce), staged)),
                             ArrayRef(state).drop_front(2 * own),
                             [&](const Extent &slot, const Extent &step, ValueRange before) {
                               Buffer left = k.advanced(weights, step * staged * weightPitch);
                               return summing.multiply(left, weightPitch, value.tile(slot),
                                                       value.pitch, staged, before);
                             });
      llvm::copy(sums, state.begin() + (2 * own));
      return state;
    });
    summing.places.finish(
        k, origin, normalize(ArrayRef(end).slice(own, own), ArrayRef(end).drop_front(2 * own)));
  }

private:
  StagedOperand stage(Value map, bool isDepthLast, const Extent &first, int64_t side) {
    Shape indices =
        broadcastIndices(ArrayRef(origin).drop_back(2), ArrayRef(shapeOf(map)).drop_back(2), batch);
    return {k, {map, indices, isDepthLast}, first, {side, staged, f32, /*needsDepthMajor=*/true}};
  }

  Values multiplyKeys(ThreadTile &scoring, int64_t rows, const Extent &firstKey) {
    StagedOperand query = stage(op.getQuery(), true, origin[batch.size()], rows);
    StagedOperand key = stage(op.getKey(), false, firstKey, keysAtOnce);
    return pipeline(k, {&query, &key}, 0, ceilDiv(depth, staged), scoring.places.zeros(k, f32),
                    [&](const Extent &slot, const Extent &, ValueRange before) {
                      Buffer left = query.tile(slot);
                      return scoring.multiply(left, query.pitch, key.tile(slot), key.pitch, staged,
                                              before);
                    });
  }

  Value laneOfEach(ValueRange vectors, int64_t lane) {
    auto elements = llvm::map_to_vector(
        vectors, [&](Value vector) -> Value { return vector::ExtractOp::create(k, vector, lane); });
    return vector::FromElementsOp::create(k, Kernel::vectorOf(f32, std::ssize(elements)), elements);
  }

  /// Scales and masks the products of one query, from the key `first` on.
  Value adjust(Value products, const Extent &row, const Extent &first) {
    Shape all = shape;
    all.back() = keys;
    Shape indices = origin;
    indices[batch.size()] = k.clamp(origin[batch.size()] + row, queries);
    auto read = [&](Value map) {
      return k.evaluate(map, broadcastIndices(indices, shapeOf(map), all), k.lanes(1));
    };
    Values scores;
    for (int64_t lane : llvm::seq(scoresEach)) {
      indices.back() = k.clamp(first + lane, keys);
      Value scale = k.splat(op.getScale().convertToDouble(), f32, 1);
      Value score = arith::MulFOp::create(k, k.lane(products, lane), scale);
      if (op.getBias())
        score = arith::AddFOp::create(k, score, read(op.getBias()));
      if (op.getKeep()) {
        Value fill = k.splat(op.getFill().convertToDouble(), f32, 1);
        score = arith::SelectOp::create(k, read(op.getKeep()), score, fill);
      }
      scores.push_back(
          k.fillUnlessLess(first + lane, keys, score, identityOf(BinaryKind::Max, f32)));
    }
    return laneOfEach(scores, 0);
  }

  Value foldLanes(BinaryKind kind, Value total, Value vector) {
    for (int64_t lane : llvm::seq(scoresEach))
      total = emitBinary(k, kind, f32, total, k.lane(vector, lane));
    return total;
  }

  Value foldThreads(BinaryKind kind, Value own) {
    for (int64_t mask = 1; mask < threadsAcross; mask *= 2)
      own = emitBinary(k, kind, f32, own, k.shuffleAcross(own, mask));
    return own;
  }

  /// The weights for one query's `scores`. What it has summed so far is brought to their scale.
  Value weigh(Value scores, Value &largest, Value &total, MutableArrayRef<Value> sums) {
    Value raised = foldThreads(BinaryKind::Max, foldLanes(BinaryKind::Max, largest, scores));
    // While every score so far is masked, their weights must be 0 and not NaN.
    Value isMasked = arith::CmpFOp::create(k, arith::CmpFPredicate::OEQ, raised,
                                           k.splat(identityOf(BinaryKind::Max, f32), 1));
    Value base = arith::SelectOp::create(k, isMasked, k.splat(0, f32, 1), raised);
    auto weightOf = [&](Value x) -> Value {
      int64_t width = Kernel::widthOf(x);
      Value weight = math::ExpOp::create(k, arith::SubFOp::create(k, x, k.broadcast(base, width)));
      if (!op.getZeroNan())
        return weight;
      // After a NaN or an infinity all weights count as 0, but still meet a NaN among the values.
      Value isDefined = arith::CmpFOp::create(k, arith::CmpFPredicate::OLT, k.scalarOf(raised),
                                              emitNumber(k, f32, HUGE_VAL));
      return arith::SelectOp::create(k, isDefined, weight, k.splat(0, f32, width));
    };
    Value decay = weightOf(std::exchange(largest, raised));
    Value weights = weightOf(scores);
    total = foldLanes(BinaryKind::Add, arith::MulFOp::create(k, total, decay), weights);
    for (Value &sum : sums)
      sum = arith::MulFOp::create(k, sum, k.broadcast(decay, Kernel::widthOf(sum)));
    return weights;
  }

  Values normalize(ArrayRef<Value> totals, ArrayRef<Value> sums) {
    size_t sumsEach = sums.size() / totals.size();
    Values results;
    for (Value part : totals) {
      Value total = foldThreads(BinaryKind::Add, part);
      Value one = k.splat(1, f32, 1);
      Value hasWeights = op.getZeroNan() ? arith::CmpFOp::create(k, arith::CmpFPredicate::OGT,
                                                                 total, k.splat(0, f32, 1))
                                         : k.isLess(0, keys);
      Value scale =
          arith::SelectOp::create(k, hasWeights, arith::DivFOp::create(k, one, total), one);
      for (Value sum : sums.slice(results.size(), sumsEach))
        results.push_back(arith::MulFOp::create(k, sum, k.broadcast(scale, Kernel::widthOf(sum))));
    }
    return results;
  }

  Kernel &k;
  AttentionOp op;
  Type f32;
  Shape shape;
  Shape batch;
  Extent queries;
  Extent keys;
  Extent depth;
  /// The first element of the running block's part of the result.
  Shape origin;
};

} // namespace

void scheduleAttention(Kernel &k, AttentionOp op) { Attention(k, op).emit(); }

} // namespace ingot::cuda
