#include "lowering/cpu/PairedProduct.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

constexpr int32_t exponentOne = 1 << 23;
constexpr int32_t infinityBits = 255 * exponentOne;

/// The first element is multiplied plainly and the other two as a pair, so what a depth leaves over
/// is never a whole pair.
void multiplyInPairs(Kernel &k, ArrayRef<Buffer> rows, ArrayRef<Buffer> columns,
                     MutableArrayRef<Value> sums) {
  int64_t lanes = k.lanesOf(k.getF32Type());
  auto weightsAt = [&](int64_t position) {
    return llvm::map_to_vector(columns, [&](const Buffer &column) {
      return k.read(column, position * panelWidth, lanes);
    });
  };
  auto factorAt = [&](const Buffer &row, int64_t position) {
    return k.broadcast(k.load(k.advanced(row, position).base, row.element), lanes);
  };
  Emitter::Values plain = weightsAt(0);
  Value *sum = sums.begin();
  for (const Buffer &row : rows) {
    Value factor = factorAt(row, 0);
    for (Value weight : plain) {
      *sum = accumulate(k, factor, weight, *sum);
      ++sum;
    }
  }
  Emitter::Values first = weightsAt(1);
  Emitter::Values second = weightsAt(2);
  sum = sums.begin();
  for (const Buffer &row : rows) {
    Value a0 = factorAt(row, 1);
    Value a1 = factorAt(row, 2);
    for (auto [b0, b1] : llvm::zip_equal(first, second)) {
      Value left = arith::AddFOp::create(k, a0, b1);
      *sum = accumulate(k, left, arith::AddFOp::create(k, a1, b0), *sum);
      ++sum;
    }
  }
}

/// Combines all lanes into a scalar, by halves.
template <typename Op>
Value foldLanes(Kernel &k, Value vector) {
  for (int64_t half = Kernel::widthOf(vector) / 2; half > 0; half /= 2) {
    Value low = k.firstLanes(vector, half);
    vector = Op::create(k, low, k.pickLanes(vector, half, half));
  }
  return k.scalarOf(vector);
}

} // namespace

PairedProduct::PairedProduct(Kernel &k, int64_t mostRows, int64_t depth, int64_t columns)
    : k(k), lanes(k.lanesOf(k.getF32Type())), depth(depth),
      columns(llvm::alignTo(columns, panelWidth)),
      // An odd number of cache lines spreads the rows of a tile over the sets of the cache.
      rowStride(llvm::alignTo(depth, stepDepth * panelWidth) | panelWidth),
      rows(k.allocateScratch(mostRows * rowStride, k.getF32Type())),
      rowTerms(k.allocateScratch(mostRows, k.getF32Type())),
      rowScales(k.allocateScratch(mostRows, k.getF32Type())) {}

TileShape PairedProduct::chooseTile(const Kernel &k, const Extent &rows) {
  // Two vectors are the fewest that hide the loads, and keep the panels in hand small.
  constexpr int64_t vectors = 2;
  // Beside the sums there is a pair of weights for each vector, a pair of factors, and their sums
  // in flight.
  int64_t height = (k.target.vectorRegisters - (2 * vectors) - 8) / vectors;
  return {rows.isConstant() ? std::min(height, k.typical(rows)) : height, vectors};
}

void PairedProduct::packRow(const Buffer &panels, const Extent &row, const Buffer &source,
                            ArrayRef<DepthAxis> axes, const std::optional<Buffer> &next) {
  Buffer packed = k.advanced(rows, row * rowStride);
  int64_t chunk = stepDepth * lanes;
  if (depth % chunk != 0)
    k.write(packed, depth / chunk * chunk, k.splat(0, rows.element, chunk));

  const DepthAxis &inner = axes.back();
  Shape counts =
      llvm::map_to_vector<4>(axes.drop_back(), [](const DepthAxis &axis) { return axis.extent; });
  k.loops(counts, {}, [&](const Shape &tap, ValueRange) {
    Extent from = 0;
    for (auto [index, axis] : llvm::zip(tap, axes))
      from += index * axis.stride;
    Extent to = linearize(tap, counts) * inner.extent;
    k.forLanes(inner.extent, inner.stride == 1 ? 4 * lanes : 1,
               [&](const Extent &position, const Lanes &group) {
                 for (int64_t line = 0; next && inner.stride == 1 && line < group.count;
                      line += panelWidth)
                   k.prefetch(k.advanced(*next, from + position + line).base, Cache::Second);
                 Value values = k.read(source, from + position * inner.stride, group.count);
                 Value factors = k.read(panels, factorsOffset() + to + position, group.count);
                 k.write(packed, to + position, arith::MulFOp::create(k, values, factors));
               });
    return Emitter::Values();
  });
  balance(row);
}

void PairedProduct::balance(const Extent &row) {
  Type f32 = k.getF32Type();
  Type i32 = k.getI32Type();
  Buffer packed = k.advanced(rows, row * rowStride);
  int64_t chunk = stepDepth * lanes;
  int64_t chunks = llvm::divideCeil(depth, chunk);
  auto integer = [&](int32_t value) -> Value {
    return arith::ConstantOp::create(k, k.getI32IntegerAttr(value));
  };
  auto number = [&](float value) -> Value {
    return arith::ConstantOp::create(k, k.getF32FloatAttr(value));
  };

  // As integers, magnitudes keep their order, and NaN is above infinity.
  Emitter::Values none{k.splat(0, i32, lanes), k.splat(0, f32, lanes)};
  Emitter::Values sizes = k.loop(chunks, none, [&](const Extent &index, ValueRange carried) {
    Value largest;
    Value total;
    for (int64_t part : llvm::seq(stepDepth)) {
      Value size = math::AbsFOp::create(k, k.read(packed, index * chunk + part * lanes, lanes));
      Value bits = arith::BitcastOp::create(k, Kernel::vectorOf(i32, lanes), size);
      largest = largest ? arith::MaxUIOp::create(k, largest, bits) : bits;
      total = total ? arith::AddFOp::create(k, total, size) : size;
    }
    return Emitter::Values{arith::MaxUIOp::create(k, carried[0], largest),
                           arith::AddFOp::create(k, carried[1], total)};
  });
  Value largest = foldLanes<arith::MaxUIOp>(k, sizes[0]);
  Value total = foldLanes<arith::AddFOp>(k, sizes[1]);
  Value mean = arith::MulFOp::create(k, total, number(1 / static_cast<float>(depth)));

  // The geometric mean of these two is near the root mean square, and needs no square that could
  // overflow. Halving the sum of their bits gives its exponent.
  Value bits = arith::AddIOp::create(k, largest, arith::BitcastOp::create(k, i32, mean));
  bits =
      arith::AndIOp::create(k, arith::ShRUIOp::create(k, bits, integer(1)), integer(infinityBits));
  bits = arith::MinUIOp::create(k, bits, integer(253 * exponentOne));
  k.store(k.advanced(rowScales, row).base, bits);
  Value inverse = arith::SubIOp::create(k, integer(254 * exponentOne), bits);
  inverse = k.broadcast(arith::BitcastOp::create(k, f32, inverse), chunk);

  Value term = k.loop(chunks, none[1], [&](const Extent &index, ValueRange carried) {
    Value scaled = arith::MulFOp::create(k, k.read(packed, index * chunk, chunk), inverse);
    k.write(packed, index * chunk, scaled);
    Value first = k.pickLanes(scaled, 1, lanes, stepDepth);
    return Emitter::Values{
        k.multiplyAdd(first, k.pickLanes(scaled, 2, lanes, stepDepth), carried[0])};
  })[0];
  term = arith::NegFOp::create(k, foldLanes<arith::AddFOp>(k, term));
  Value isFinite =
      arith::CmpIOp::create(k, arith::CmpIPredicate::ult, largest, integer(infinityBits));
  k.store(
      k.advanced(rowTerms, row).base,
      arith::SelectOp::create(k, isFinite, term, number(std::numeric_limits<float>::quiet_NaN())));
}

void PairedProduct::multiply(const Buffer &panels, const Extent &row, const Extent &column,
                             TileShape tile, Prefetch prefetch, const Buffer &sums,
                             const Extent &stride) {
  auto operandsFrom = [&](int64_t first, int64_t count) {
    TileOperands operands{.depth = {{count, 1}}};
    Buffer start = k.advanced(rows, row * rowStride);
    for (int64_t down : llvm::seq(tile.rows))
      operands.rows.push_back(k.advanced(start, (down * rowStride) + first));
    for (int64_t vector : llvm::seq(tile.vectors))
      operands.columns.push_back(
          k.advanced(panels, panelOffset(column + vector * lanes, depth) + first * panelWidth));
    operands.step.unroll = 1;
    return operands;
  };

  vacateRegisters(k);
  Emitter::Values columnTerms;
  for (int64_t vector : llvm::seq(tile.vectors))
    columnTerms.push_back(k.read(panels, termsOffset() + column + vector * lanes, lanes));
  auto anyNaN = [&](Value a, Value b) -> Value {
    Value lanewise = arith::CmpFOp::create(k, arith::CmpFPredicate::UNO, a, b);
    return vector::ReductionOp::create(k, vector::CombiningKind::OR, lanewise);
  };
  Value ownTerms = k.read(rowTerms, row, tile.rows);
  Value isPlain = anyNaN(ownTerms, ownTerms);
  for (size_t vector = 0; vector < columnTerms.size(); vector += 2) {
    Value next = columnTerms[std::min(vector + 1, columnTerms.size() - 1)];
    isPlain = arith::OrIOp::create(k, isPlain, anyNaN(columnTerms[vector], next));
  }

  k.when(isPlain, [&] {
    TileOperands operands = operandsFrom(0, depth);
    storeTile(k, emitTile(k, operands), tile.vectors, sums, stride);
  });
  k.unless(isPlain, [&] {
    int64_t whole = depth / stepDepth * stepDepth;
    TileOperands rest = operandsFrom(whole, depth - whole);
    for (int64_t down : llvm::seq(tile.rows)) {
      Value term = k.broadcast(k.read(rowTerms, row + down, 1), lanes);
      for (Value columnTerm : columnTerms)
        rest.initial.push_back(arith::AddFOp::create(k, term, columnTerm));
    }
    TileOperands operands = operandsFrom(0, whole);
    operands.initial = emitTile(k, rest);
    operands.step = {.emit = multiplyInPairs,
                     .sum = rows.element,
                     .depth = stepDepth,
                     .weights = stepDepth,
                     .unroll = 1};
    operands.prefetch = {prefetch.start, prefetch.bytesPerStep * stepDepth,
                         prefetch.mostPerStep * stepDepth};
    operands.streamsPanels = tile.rows == 1;
    storeTile(k, emitTile(k, operands), tile.vectors, sums, stride);
  });
}

Value PairedProduct::unscale(const Buffer &panels, const Extent &row, const Extent &column,
                             Value sums) {
  int64_t count = Kernel::widthOf(sums);
  sums = arith::MulFOp::create(k, sums, k.read(panels, scalesOffset() + column, count));
  return arith::MulFOp::create(k, sums, k.broadcast(k.read(rowScales, row, 1), count));
}

} // namespace ingot::cpu
