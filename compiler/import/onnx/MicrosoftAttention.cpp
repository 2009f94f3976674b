// ONNX Runtime's forms of attention.
#include "compiler/import/onnx/Heads.h"
#include "compiler/import/onnx/Microsoft.h"
#include "compiler/import/onnx/Operands.h"
#include "compiler/import/onnx/Quantization.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

using enum CompareKind;

/// A vector with one integer for each batch entry, laid out for the scores.
Value perBatch(Node &n, Value x) { return n.along(n.cast(x, n.builder.getI64Type()), 0, 4); }

/// Which keys count. A vector holds where each sequence ends, and then perhaps where each starts.
Value unmaskedKeys(Node &n, const Scores &scores, Value mask) {
  if (!elementOf(mask).isInteger() || rankOf(mask) < 1 || rankOf(mask) > 3)
    throw ModelError("the mask must hold integers and have rank 1 to 3, but is {0} of shape {1}",
                     elementName(elementOf(mask)), toString(shapeOf(mask)));
  if (rankOf(mask) > 1) {
    Value rows = rankOf(mask) == 2 ? n.insertAxis(mask, 1) : mask;
    return n.insertAxis(n.compare(Gt, rows, n.like(mask, 0)), 1);
  }
  Extent batch = scores.shape()[0];
  Extent length = shapeOf(mask)[0];
  auto part = [&](const Extent &start) { return perBatch(n, n.sliceAxis(mask, 0, start, batch)); };
  if (length == batch)
    return n.compare(Lt, scores.keyPositions(), part(0));
  n.requireEqual((length - batch) * (length - batch * 2), 0,
                 "a mask of rank 1 needs one or two values for each batch entry; the misfit and 0");
  // Without starts this reads the ends again, and makes them 0.
  Value starts = n.mul(part(length - batch), n.size(minOf(length - batch, 1)));
  return n.binary(BinaryKind::And, n.compare(Lt, scores.keyPositions(), part(0)),
                  n.compare(Ge, scores.keyPositions(), starts));
}

/// Attention and MultiHeadAttention lower a masked score by a finite amount, so that a row which
/// is wholly masked is not NaN. `key` and `value` include the past.
Value attendWithMask(Node &n, Value query, Value key, Value value, Value mask, Value bias,
                     const Extent &past) {
  Scores scores(n, query, key, scoreScale(n, query, /*zeroIsAbsent=*/true));
  double penalty = n.real("mask_filter_value", -10000);
  Type f32 = n.builder.getF32Type();
  if (mask)
    scores.add(n.select(unmaskedKeys(n, scores, mask), n.scalar(0, f32), n.scalar(penalty, f32)));
  if (bias)
    scores.add(bias);
  if (n.flag("unidirectional")) {
    n.requireEqual(scores.shape()[3] - past, scores.shape()[2],
                   "with 'unidirectional', the numbers of new keys and of queries");
    scores.keepCausal(n.size(past));
  }
  return mergeHeads(n, scores.attend(value));
}

/// Where the queries, keys and values lie side by side along the last axis of `x`.
std::array<Value, 3> splitThree(Node &n, Value x, ArrayRef<Extent> widths) {
  int64_t axis = rankOf(x) - 1;
  n.requireEqual(shapeOf(x).back(), widths[0] + widths[1] + widths[2],
                 "the packed width and those of the queries, keys and values together");
  return {n.sliceAxis(x, axis, 0, widths[0]), n.sliceAxis(x, axis, widths[0], widths[1]),
          n.sliceAxis(x, axis, widths[0] + widths[1], widths[2])};
}

/// What follows the projection in Attention and QAttention. `past` stacks keys on values.
Value selfAttention(Node &n, Value projected, Value mask, Value past, Value bias) {
  requireDefault(n, "do_rotary");
  requireDefault(n, "past_present_share_buffer");
  n.ignore({"rotary_embedding_dim"});
  Shape widths(3, floorDiv(shapeOf(projected).back(), 3));
  if (n.has("qkv_hidden_sizes"))
    widths = llvm::to_vector_of<Extent, 4>(n.integers("qkv_hidden_sizes"));
  if (widths.size() != 3)
    throw ModelError("'qkv_hidden_sizes' has {0} values, but needs 3", widths.size());
  if (past && (rankOf(past) != 5 || provablyDifferent(shapeOf(past)[0], 2)))
    throw ModelError("the past has the shape {0}, but needs [2, batch, heads, length, size]",
                     toString(shapeOf(past)));

  auto [query, key, value] = splitThree(n, projected, widths);
  int64_t heads = countAttribute(n, "num_heads");
  key = splitHeads(n, key, heads);
  value = splitHeads(n, value, heads);
  if (past || n.needs(1)) {
    // The past stays whole, so that a state can be appended to.
    Value present = n.concat({n.insertAxis(key, 0), n.insertAxis(value, 0)}, 0);
    if (past) {
      Shape shape = replaceAxis(shapeOf(present), 3, shapeOf(past)[3]);
      present = n.concat({withShape(n, past, shape, "the past"), present}, 3);
      key = n.dropAxes(n.sliceAxis(present, 0, 0, 1), 0);
      value = n.dropAxes(n.sliceAxis(present, 0, 1, 1), 0);
    }
    if (n.needs(1))
      n.setOutput(1, present);
  }
  return attendWithMask(n, splitHeads(n, query, heads), key, value, mask, bias,
                        past ? shapeOf(past)[3] : 0);
}

Value attention(Node &n) {
  Value projected = n.matmul(n.widen(n.inputOfRank(0, 3, 3)), n.widen(n.inputOfRank(1, 2, 2)));
  projected = n.cast(withBias(n, projected, 2), elementOf(n.floatInput(0)));
  return selfAttention(n, projected, n.optionalInput(3), n.optionalInput(4), n.optionalInput(5));
}

Value quantizedAttention(Node &n) {
  Quantized sums = multiply(n, {n.inputOfRank(0, 3, 3), n.floatInput(3), n.optionalInput(6)},
                            {n.inputOfRank(1, 2, 2), n.floatInput(4), n.optionalInput(7)});
  Value projected = n.cast(withBias(n, sums.real(n), 2), elementOf(n.input(3)));
  return selfAttention(n, projected, n.optionalInput(5), n.optionalInput(8), {});
}

/// Keys and values of rank 4 come from a cache: they are split into heads and have their bias.
Value multiHeadAttention(Node &n) {
  int64_t heads = countAttribute(n, "num_heads");
  std::array<Value, 3> parts{n.inputOfRank(0, 3, 3), n.inputOfRank(1, 3, 4),
                             n.inputOfRank(2, 3, 4)};
  std::array<Value, 3> biases;
  if (n.optionalInput(3))
    biases = splitThree(n, n.inputOfRank(3, 1, 1), llvm::map_to_vector(parts, [&](Value x) {
                          return shapeOf(x).back() * (rankOf(x) == 4 ? heads : 1);
                        }));
  for (auto [part, bias] : llvm::zip(parts, biases))
    if (rankOf(part) == 3)
      part = splitHeads(n, bias ? n.add(part, bias) : part, heads);
  Value past = n.optionalInput(6);
  Value key = afterPast(n, past, parts[1]);
  Value value = afterPast(n, n.optionalInput(7), parts[2]);
  n.setOutput(1, key);
  n.setOutput(2, value);
  return attendWithMask(n, parts[0], key, value, n.optionalInput(4), n.optionalInput(5),
                        past ? shapeOf(past)[2] : 0);
}

/// The rows of the table in the input `number` for `positions`.
Value angles(Node &n, size_t number, Value positions) {
  return n.take(n.inputOfRank(number, 2, 2), 0, positions);
}

Value rotaryEmbedding(Node &n) {
  requireDefault(n, "is_packed_batching");
  if (double scale = n.real("scale", 1); scale != 1)
    throw ModelError("attribute 'scale' is {0}, but only 1 is supported", scale);
  Value x = n.inputOfRank(0, 3, 4);
  bool hasHeadCount = n.integer("num_heads", 0) != 0;
  if (rankOf(x) == 3) {
    Extent headSize = shapeOf(n.inputOfRank(2, 2, 2))[1] * 2;
    if (!hasHeadCount && (n.integer("rotary_embedding_dim", 0) != 0 || headSize == 0))
      throw ModelError("attribute 'num_heads' is needed to tell the size of a head");
    x = splitHeads(
        n, x, hasHeadCount ? countAttribute(n, "num_heads") : floorDiv(shapeOf(x)[2], headSize));
  }
  Value positions = n.inputOfRank(1, 0, 2);
  if (rankOf(positions) < 2)
    positions = n.add(n.iota(shapeOf(x)[2]), n.onlyElement(positions));
  Value y = rotate(n, x, angles(n, 2, positions), angles(n, 3, positions), rotatedPairs(n, x),
                   n.flag("interleaved"));
  return rankOf(n.input(0)) == 4 ? y : mergeHeads(n, y);
}

/// How much of GroupQueryAttention's cache is in use. That differs between batch entries, and the
/// cache may have room to spare.
struct CacheUse {
  /// The longest sequence.
  Extent total;
  /// For each batch entry, with and without the new tokens.
  Value length;
  Value past;
};

CacheUse cacheUse(Node &n, const Extent &batch, const Extent &tokens) {
  Shape total = n.knownExtents(6, "total_sequence_length");
  if (total.size() != 1)
    throw ModelError("input 'total_sequence_length' has {0} values, but needs 1", total.size());
  Value length = n.add(perBatch(n, n.reshape(n.input(5), batch)), n.size(1));
  // In the first call, the shorter sequences are padded at their end.
  Value isFirstCall = n.compare(Eq, n.size(total[0]), n.size(tokens));
  return {total[0], length, n.select(isFirstCall, n.size(0), n.sub(length, n.size(tokens)))};
}

/// What is in use of `past`, then `x`, then zeros.
Value extendCache(Node &n, Value past, Value x, const CacheUse &use) {
  Value all = afterPast(n, past, x);
  Extent tokens = shapeOf(x)[2];
  Extent room = past ? shapeOf(past)[2] : 0;
  Shape shape = replaceAxis(shapeOf(x), 2, maxOf(use.total, room));
  Value place = n.positions(shape, 2);
  Value token = n.sub(place, use.past);
  Value isFilled = n.compare(Lt, token, n.size(tokens));
  Value source = n.select(n.compare(Lt, token, n.size(0)), place, n.add(token, n.size(room)));
  source = n.select(isFilled, source, n.size(0));

  // Lengths that do not suit the cache fail the call, as an index out of range.
  for (Value misfit : {n.compare(Lt, use.past, n.size(0)), n.compare(Gt, use.past, n.size(room)),
                       n.compare(Gt, use.length, n.size(shape[2]))})
    source = n.select(misfit, n.size(room + tokens), source);
  return n.select(isFilled, n.gather(all, source, {0, 1, -1, 3}, shape), n.like(x, 0));
}

/// A sink is one more score in each row, which takes its share and has no value.
Value softmaxWithSink(Node &n, const Scores &scores, Value sink) {
  Value rows = scores.value();
  Value column = n.broadcast(n.cast(sink, elementOf(rows)), replaceAxis(scores.shape(), 3, {1}));
  return n.sliceAxis(n.softmax(n.concat({rows, column}, 3)), 3, 0, scores.shape()[3]);
}

std::array<Value, 3> groupedOperands(Node &n) {
  int64_t heads = countAttribute(n, "num_heads");
  int64_t sharedHeads = countAttribute(n, "kv_num_heads");
  std::array<Value, 3> parts{n.inputOfRank(0, 3, 3)};
  if (n.optionalInput(1)) {
    parts = {parts[0], n.inputOfRank(1, 3, 3), n.inputOfRank(2, 3, 3)};
  } else {
    Extent size = floorDiv(shapeOf(parts[0])[2], heads + (2 * sharedHeads));
    parts = splitThree(n, parts[0], {size * heads, size * sharedHeads, size * sharedHeads});
  }
  Value query = splitHeads(n, parts[0], heads);
  Shape shared = replaceAxis(shapeOf(query), 1, {sharedHeads});
  return {query, withShape(n, splitHeads(n, parts[1], sharedHeads), shared, "the keys"),
          withShape(n, splitHeads(n, parts[2], sharedHeads), shared, "the values")};
}

Value groupQueryAttention(Node &n) {
  requireDefault(n, "causal", 1);
  requireDefault(n, "qk_output");
  requireDefault(n, "sliding_window_cache");
  n.choice("k_quant_type", {"NONE"});
  n.choice("v_quant_type", {"NONE"});
  // This concerns only inputs that are refused.
  n.ignore({"qk_norm_epsilon"});
  auto [query, key, value] = groupedOperands(n);
  Shape shape = shapeOf(query);
  CacheUse use = cacheUse(n, shape[0], shape[2]);
  Value positions = n.add(n.positions(shape, 2), use.past);

  bool interleaved = n.flag("rotary_interleaved");
  for (size_t usedOnlyToRotate : {7, 8, 9})
    n.optionalInput(usedOnlyToRotate);
  if (n.flag("do_rotary")) {
    Value turns = n.optionalInput(9) ? n.inputOfRank(9, 2, 2) : n.dropAxes(positions, {1, 3});
    Value cosine = angles(n, 7, turns);
    Value sine = angles(n, 8, turns);
    for (Value *x : {&query, &key})
      *x = rotate(n, *x, cosine, sine, shapeOf(cosine).back(), interleaved);
  }
  key = extendCache(n, n.optionalInput(3), key, use);
  value = extendCache(n, n.optionalInput(4), value, use);
  n.setOutput(1, key);
  n.setOutput(2, value);

  Scores scores(n, query, n.sliceAxis(key, 2, 0, use.total),
                scoreScale(n, query, /*zeroIsAbsent=*/true));
  scores.cap();
  if (Value bias = n.optionalInput(10))
    scores.add(bias);
  scores.keepCausal(use.past);
  scores.keepOnly(n.compare(Lt, scores.keyPositions(), use.length));
  Value windowStart;
  if (n.integer("local_window_size", -1) != -1) {
    windowStart = n.sub(positions, n.size(countAttribute(n, "local_window_size") - 1));
    scores.keepOnly(n.compare(Ge, scores.keyPositions(), windowStart));
  }
  Value sink = n.integer("smooth_softmax", -1) == 1 ? n.like(query, 0) : Value();
  if (Value perHead = n.optionalInput(11))
    sink = n.along(perHead, 1, 4);
  value = n.sliceAxis(value, 2, 0, use.total);
  Value y = sink ? scores.weigh(softmaxWithSink(n, scores, sink), value) : scores.attend(value);
  // A window that holds only padding gives zeros.
  if (windowStart)
    y = n.select(n.compare(Lt, windowStart, use.length), y, n.like(y, 0));
  return mergeHeads(n, y);
}

} // namespace

void addMicrosoftAttention(OperatorTable &table) {
  table.add("com.microsoft.Attention", 1, attention);
  table.add("com.microsoft.GroupQueryAttention", 1, groupQueryAttention);
  table.add("com.microsoft.MultiHeadAttention", 1, multiHeadAttention);
  table.add("com.microsoft.QAttention", 1, quantizedAttention);
  table.add("com.microsoft.RotaryEmbedding", 1, rotaryEmbedding);
}

} // namespace ingot::onnx
