#include "lowering/cpu/WinogradTransforms.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using Values = Emitter::Values;

Value addScaledIntegers(Kernel &k, Value sum, double factor, Value value) {
  auto type = cast<VectorType>(value.getType());
  double size = sum ? std::abs(factor) : factor;
  if (size != 1)
    value = arith::MulIOp::create(k, value,
                                  k.splat(size, type.getElementType(), type.getNumElements()));
  if (!sum)
    return value;
  return factor > 0 ? Value(arith::AddIOp::create(k, sum, value))
                    : arith::SubIOp::create(k, sum, value);
}

/// Divides `value`, a multiple of `divisor` modulo 2^32.
Value divideExactly(Kernel &k, Value value, uint64_t divisor) {
  int shift = llvm::countr_zero(divisor);
  APInt inverse = APInt(32, divisor >> shift).multiplicativeInverse();
  value = addScaledIntegers(k, {}, static_cast<double>(inverse.getSExtValue()), value);

  return arith::ShRSIOp::create(k, value, k.splat(shift, k.getI32Type(), Kernel::widthOf(value)));
}

Value addScaled(Kernel &k, Value sum, double factor, Value value) {
  if (getElementTypeOrSelf(value).isInteger())
    return addScaledIntegers(k, sum, factor, value);
  if (sum && factor == 1)
    return arith::AddFOp::create(k, sum, value);
  if (sum && factor == -1)
    return arith::SubFOp::create(k, sum, value);
  if (factor == 1)
    return value;
  // One register then holds the factors of both signs.
  if (factor < 0)
    value = arith::NegFOp::create(k, value);

  Value size = k.splat(std::abs(factor), k.getF32Type(), Kernel::widthOf(value));
  return sum ? k.multiplyAdd(size, value, sum) : arith::MulFOp::create(k, size, value);
}

/// Starts from a term that needs no multiplication, if there is one.
Value combination(Kernel &k, ArrayRef<double> factors, ArrayRef<Value> values) {
  size_t first = llvm::find(factors, 1) - factors.begin();
  Value sum = first < factors.size() ? values[first] : Value();
  for (auto [position, factor] : llvm::enumerate(factors))
    if (factor != 0 && position != first)
      sum = addScaled(k, sum, factor, values[position]);
  return sum;
}

/// Replaces two columns that differ only in signs by the sum and the difference of their values.
void shareColumns(Kernel &k, Matrix &matrix, Values &values) {
  for (size_t left = 0; left + 1 < values.size(); ++left) {
    auto isAlike = [&](const auto &row) { return std::abs(row[left]) == std::abs(row[left + 1]); };
    if (!llvm::all_of(matrix, isAlike) ||
        llvm::count_if(matrix, [&](const auto &row) { return row[left] != 0; }) < 3)
      continue;
    Value sum = addScaled(k, values[left], 1, values[left + 1]);
    values[left + 1] = addScaled(k, values[left], -1, values[left + 1]);
    values[left] = sum;
    for (auto &row : matrix) {
      bool agree = row[left] == row[left + 1];
      row[left + 1] = agree ? 0 : row[left];
      row[left] = agree ? row[left] : 0;
    }
    ++left;
  }
}

/// Rows `a` and `b` as the sum and the difference of two parts, if they differ only in signs.
Values shareRows(Kernel &k, ArrayRef<double> a, ArrayRef<double> b, ArrayRef<Value> values) {
  SmallVector<double> same(a.size(), 0);
  SmallVector<double> opposite = same;
  double scale = 0;
  for (size_t column : llvm::seq(a.size())) {
    if (std::abs(a[column]) != std::abs(b[column]))
      return {};
    (a[column] == b[column] ? same : opposite)[column] = a[column];
    scale = a[column] == b[column] ? scale : a[column];
  }
  Value even = scale == 0 ? Value() : combination(k, same, values);
  if (!even)
    return {};
  if (getElementTypeOrSelf(even).isInteger())
    scale = 1;
  for (double &factor : opposite)
    factor /= scale;
  Value odd = combination(k, opposite, values);
  return {addScaled(k, even, scale, odd), addScaled(k, even, -scale, odd)};
}

/// Four vectors in each round of the loop, which is mostly all of them.
void forChannels(Kernel &k, int64_t count, Type element,
                 function_ref<void(const Extent &, const Lanes &)> body) {
  int64_t lanes = k.lanesOf(element);
  int64_t round = 4 * lanes;
  auto unrolled = [&](const Extent &first, int64_t size) {
    for (int64_t offset = 0; offset < size; offset += lanes)
      body(first + offset, k.lanes(std::min(lanes, size - offset)));
  };
  k.loop(count / round, [&](const Extent &step) { unrolled(step * round, round); });
  unrolled(count / round * round, count % round);
}

/// Asks for what the epilogue reads and writes at `at`, where that is new for each pixel.
void prefetchEpilogue(Kernel &k, const Shape &at) {
  auto ask = [&](const Buffer &tensor, const Extent &offset) {
    if (offset.strideOf(Extent::index(3)) == Extent(1) &&
        (offset.uses(Extent::index(1)) || offset.uses(Extent::index(2))))
      k.prefetch(k.advanced(tensor, offset.at(at)).base, Cache::Second);
  };
  ask(k.result(), k.group.getStore());
  for (LoadOp load : k.group.epilogue().getBody()->getOps<LoadOp>())
    if (!load.getShift())
      ask(k.input(load.getTensor()), load.getOffset());
}

} // namespace

Values applyMatrix(Kernel &k, Matrix matrix, Values values) {
  shareColumns(k, matrix, values);
  Values results;
  while (results.size() < matrix.size()) {
    size_t row = results.size();
    if (row + 1 < matrix.size())
      results.append(shareRows(k, matrix[row], matrix[row + 1], values));
    if (results.size() == row)
      results.push_back(combination(k, matrix[row], values));
  }
  return results;
}

WinogradTransforms::WinogradTransforms(Kernel &k, WinogradConvOp op, int64_t mostOutputs)
    : k(k), op(op), plan(WinogradPlan::of(op)), vertical(plan.matricesOf(plan.rows)),
      horizontal(plan.matricesOf(plan.across())), input(shapeOf(op.getInput())),
      result(shapeOf(op.getType())), operand(elementOf(op.getInput())), sum(elementOf(op)),
      mostOutputs(mostOutputs),
      gathered(k.allocateScratch(input[3] * plan.rows.span() * plan.columns.span(), operand)),
      outputs(k.allocateScratch(plan.rows.tile * plan.columns.tile * mostOutputs, sum)) {}

Shape WinogradTransforms::originOf(const Extent &tile) {
  Shape at = delinearize(
      k.let(tile), {result[0], plan.rows.tilesFor(result[1]), plan.columns.tilesFor(result[2])});
  return {k.let(at[0]), k.let(plan.rows.firstOutput(k.let(at[1]))),
          k.let(plan.columns.firstOutput(k.let(at[2])))};
}

void WinogradTransforms::gatherPatch(const Extent &image, const Extent &top, const Extent &left) {
  int64_t channels = op.getInput().getType().getDimSize(3);
  k.loop(plan.rows.span(), [&](const Extent &down) {
    Extent row = top + down * plan.rows.dilation;
    Value isRowInside = k.isInside(row, input[1]);
    k.loop(plan.columns.span(), [&](const Extent &across) {
      Extent column = left + across * plan.columns.dilation;
      Value isInside = arith::AndIOp::create(k, isRowInside, k.isInside(column, input[2]));
      Buffer pixel = k.advanced(gathered, (down * plan.columns.span() + across) * input[3]);
      k.when(isInside, [&] {
        Shape at{image, k.let(row), k.let(column), 0};
        forChannels(k, channels, operand, [&](const Extent &channel, const Lanes &group) {
          at.back() = channel + group.index;
          k.write(pixel, channel, k.evaluate(op.getInput(), at, group));
        });
      });
      k.when(arith::CmpIOp::create(k, arith::CmpIPredicate::eq, isInside,
                                   arith::ConstantOp::create(k, k.getBoolAttr(false))),
             [&] {
               forChannels(k, channels, operand, [&](const Extent &channel, const Lanes &group) {
                 k.write(pixel, channel, k.splat(0, operand, group.count));
               });
             });
    });
  });
}

/// A tile reads its inputs where they lie, unless it reaches over the border.
WinogradTransforms::Patch WinogradTransforms::patchAt(const Extent &image, const Extent &top,
                                                      const Extent &left) {
  Patch copy{gathered, input[3] * plan.columns.span(), input[3]};
  Block *formula = op.getInput().getDefiningOp<MapOp>().getBody();
  Shape any = llvm::map_to_vector<4>(
      input, [&](const Extent &extent) { return extent == 1 ? Extent(0) : k.placeholder(extent); });
  if (!isa<LoadOp>(formula->front()) || formula->getOperations().size() != 2 ||
      k.locate(op.getInput(), any).second != linearize(any, input)) {
    gatherPatch(image, top, left);
    return copy;
  }

  auto fits = [&](const Extent &first, const WinogradAxis &axis, const Extent &extent) {
    return k.isInside(first, maxOf(extent - (axis.span() - 1) * axis.dilation, 0));
  };
  Value fitsDown = fits(top, plan.rows, input[1]);
  Value isWhole = arith::AndIOp::create(k, fitsDown, fits(left, plan.columns, input[2]));
  k.unless(isWhole, [&] { gatherPatch(image, top, left); });
  auto either = [&](const Extent &inPlace, const Extent &inCopy) {
    Value whole = k.valueOf(inPlace);
    return inPlace == inCopy
               ? inCopy
               : k.indexFor(arith::SelectOp::create(k, isWhole, whole, k.valueOf(inCopy)));
  };
  Buffer start =
      k.advanced(k.locate(op.getInput(), any).first, linearize({image, top, left, 0}, input));
  start.base = LLVM::SelectOp::create(k, isWhole, start.base, gathered.base);
  return {start, either(input[2] * input[3] * plan.rows.dilation, copy.rowStride),
          either(input[3] * plan.columns.dilation, copy.columnStride)};
}

void WinogradTransforms::transform(const Matrix &down, const Matrix &across,
                                   function_ref<Value(int64_t, int64_t)> load,
                                   function_ref<void(int64_t, int64_t, Value)> store) {
  SmallVector<Values> rows(down.size());
  for (int64_t column : llvm::seq<int64_t>(across.front().size())) {
    Values values;
    for (int64_t row : llvm::seq<int64_t>(down.front().size()))
      values.push_back(load(row, column));
    for (auto [row, value] : llvm::zip_equal(rows, applyMatrix(k, down, values)))
      row.push_back(value);
  }
  for (auto [row, values] : llvm::enumerate(rows))
    for (auto [column, value] : llvm::enumerate(applyMatrix(k, across, values)))
      store(row, column, value);
}

void WinogradTransforms::transformInput(const Extent &tile, Place planes) {
  Shape origin = originOf(tile);
  Patch patch = patchAt(origin[0], origin[1] * plan.rows.stride - op.getLow()[0],
                        origin[2] * plan.columns.stride - op.getLow()[1]);
  Extent depth = input[3] * plan.tapsInDepth();
  int64_t lanes = k.lanesOf(operand);
  k.loop(ceilDiv(depth, lanes), [&](const Extent &step) {
    // A last vector that is not whole overlaps the one before it.
    Extent channel = step * lanes;
    if (floorMod(depth, lanes) != 0)
      channel = k.let(minOf(channel, depth - lanes));
    Buffer start = k.advanced(patch.start, channel);
    transform(
        vertical.input, horizontal.input,
        [&](int64_t row, int64_t column) {
          Buffer line = k.advanced(start, patch.rowStride * row);
          int64_t advance = plan.columns.tile * plan.columns.stride;
          // The columns that the next tile adds.
          if (column >= plan.columns.span() - advance)
            k.prefetch(k.advanced(line, patch.columnStride * (column + advance)).base,
                       Cache::Second);
          return k.read(line, patch.columnStride * column, lanes);
        },
        [&](int64_t row, int64_t column, Value value) {
          k.write(planes((row * plan.across().planes()) + column, channel), 0, value);
        });
  });
}

void WinogradTransforms::transformOutput(const Extent &tile, const Extent &first, int64_t count,
                                         Place planes) {
  int64_t lanes = k.lanesOf(sum);
  auto placeOf = [&](const Extent &row, const Extent &column) {
    return (row * plan.columns.tile + column) * mostOutputs;
  };
  k.loop(ceilDiv(count, lanes), [&](const Extent &step) {
    transform(
        vertical.output, horizontal.output,
        [&](int64_t row, int64_t column) {
          return k.read(planes((row * plan.across().planes()) + column, step * lanes), 0, lanes);
        },
        [&](int64_t row, int64_t column, Value value) {
          if (plan.exact)
            value = divideExactly(k, value, plan.multiple());
          k.write(outputs, placeOf(row, column) + step * lanes, value);
        });
  });

  // Looping over the stored tile leaves one copy of the epilogue, and needs no guards.
  Shape origin = originOf(tile);
  auto inside = [&](const WinogradAxis &axis, const Extent &start, const Extent &extent) {
    if (floorMod(extent, axis.tile * axis.dilation) == 0)
      return Extent(axis.tile);
    return minOf(ceilDiv(extent - start, axis.dilation), axis.tile);
  };
  k.loop(inside(plan.rows, origin[1], result[1]), [&](const Extent &row) {
    k.loop(inside(plan.columns, origin[2], result[2]), [&](const Extent &column) {
      auto finish = [&](const Extent &channel, const Lanes &group) {
        Shape at{origin[0], origin[1] + row * plan.rows.dilation,
                 origin[2] + column * plan.columns.dilation, first + channel};
        Shape ahead = at;
        ahead[2] += plan.columns.tile * plan.columns.dilation;
        prefetchEpilogue(k, ahead);
        at.back() += group.index;
        k.finish(at, group, k.read(outputs, placeOf(row, column) + channel, group.count));
      };
      if (Kernel::isLongEpilogue(k.group.epilogue()))
        k.forLanes(count, lanes, finish);
      else
        forChannels(k, count, sum, finish);
    });
  });
}

} // namespace ingot::cpu
