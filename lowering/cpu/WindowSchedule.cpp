#include "lowering/cpu/WindowSchedule.h"

#include "lowering/ChainGroups.h"
#include "lowering/ScalarOps.h"
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Longer rows of taps are loops.
constexpr int64_t mostUnrolledTaps = 9;

} // namespace

WindowRows::WindowRows(Kernel &k, Operation *op)
    : window(*channelwiseWindowOf(op)), inputShape(shapeOf(op->getOperand(0))),
      shape(shapeOf(op->getResult(0))), k(k), input(op->getOperand(0)), element(elementOf(input)),
      last(window.taps.size() - 1) {
  if (auto conv = dyn_cast<ConvOp>(op))
    filter = conv.getFilter();
  else if (cast<PoolOp>(op).getKind() == PoolKind::Max)
    kind = BinaryKind::Max;
}

std::string WindowRows::description() const {
  StringRef pool = kind == BinaryKind::Max ? "max pool" : "sum pool";
  return llvm::formatv("{0} {1} to {2}", filter ? "depthwise" : pool,
                       sizeText(Shape(window.taps.begin(), window.taps.end())), sizeText(shape));
}

Extent WindowRows::flops() const {
  return product(shape) * product(Shape(window.taps.begin(), window.taps.end())) * (filter ? 2 : 1);
}

/// Beside the sums, registers hold a row of weights, an input, and a product if there is no FMA.
int64_t WindowRows::mostInBlock() const {
  constexpr int64_t enough = 14;
  int64_t others = (filter ? window.taps[last] : 1) + (k.target.hasFma ? 1 : 2);
  return std::min(k.target.vectorRegisters - others, k.target.vectorRegisters > 16 ? enough : 10);
}

void WindowRows::emit(const Shape &indices, const PixelRun &run, Read read, TakeVector take) {
  auto evaluate = [&](Shape pixel, const Extent &channel, const Lanes &lanes) {
    pixel.push_back(run.firstChannel + channel + lanes.index);
    return k.evaluate(input, pixel, lanes);
  };
  Row row{indices, run, read ? read : Read(evaluate), take};
  const Extent &width = shape[last + 1];
  auto singles = [&](const Extent &first, const Extent &end) {
    k.loop(end - first, [&](const Extent &step) { emitBlock(row, first + step, 1, false); });
  };
  if (window.taps[last] > mostUnrolledTaps)
    return singles(0, width);

  // The windows of outputs `first` to `end` - 1 lie wholly inside the row.
  const Extent &low = window.low[last];
  int64_t stride = window.strides[last];
  Extent first = minOf(maxOf(ceilDiv(low, stride), 0), width);
  Extent end = floorDiv(inputShape[last + 1] + low - window.span(last), stride) + 1;
  end = maxOf(minOf(end, width), first);
  if (inputShape[last + 1].isConstant() && low.isConstant() && width.isConstant() &&
      provablyAtMost(first + width - end, 2 * mostInBlock()))
    return emitKnownRow(row, k.typical(width), first.constant().value_or(0),
                        end.constant().value_or(0));

  // A single output waits for each of its additions, so few are left to go alone.
  int64_t size = k.typical(width) >= 48 ? std::min<int64_t>(mostInBlock(), 8) : 4;
  first = k.let(first);
  Extent blocks = k.let(floorDiv(end - first, size));
  singles(0, first);
  k.loop(blocks, [&](const Extent &block) { emitBlock(row, first + block * size, size, true); });
  singles(first + blocks * size, width);
}

/// Blocks at the edges have code of their own, which omits the taps outside.
void WindowRows::emitKnownRow(const Row &row, int64_t width, int64_t first, int64_t end) {
  int64_t size = llvm::divideCeil(width, llvm::divideCeil(width, mostInBlock()));
  for (int64_t column = 0; column < width;) {
    int64_t inside = column < first ? 0 : std::max<int64_t>(end - column, 0) / size;
    k.loop(std::max<int64_t>(inside, 1), [&](const Extent &block) {
      emitBlock(row, block * size + column, std::min(size, width - column), true);
    });
    column += std::max<int64_t>(inside, 1) * size;
  }
}

/// `size` outputs from `column` on. If `unrolled`, each tap along the row is known to lie inside
/// the input, or has a constant position.
void WindowRows::emitBlock(const Row &row, const Extent &column, int64_t size, bool unrolled) {
  Shape output = row.indices;
  output.push_back(column);
  Shape origins;
  Shape firstTaps;
  Shape tapCounts;
  for (size_t axis = 0; axis <= last; ++axis) {
    origins.push_back(output[axis + 1] * window.strides[axis] - window.low[axis]);
    if (axis == last && unrolled)
      break;
    int64_t dilation = window.dilations[axis];
    firstTaps.push_back(k.let(maxOf(ceilDiv(-origins[axis], dilation), 0)));
    Extent end = minOf(ceilDiv(inputShape[axis + 1] - origins[axis], dilation), window.taps[axis]);
    tapCounts.push_back(end - firstTaps[axis]);
  }

  k.forLanes(row.run.channels, k.lanesOf(element), [&](const Extent &channel, const Lanes &lanes) {
    Emitter::Values empty(size,
                          k.splat(identityOf(kind, element), Kernel::carriedLanes(lanes.count)));
    Emitter::Values sums = k.loops(tapCounts, empty, [&](const Shape &steps, ValueRange carried) {
      Shape tap;
      for (auto [first, step] : llvm::zip(firstTaps, steps))
        tap.push_back(first + step);
      return addTaps(row, origins, tap, channel, lanes, carried);
    });
    for (auto [position, sum] : llvm::enumerate(sums))
      row.take(column + static_cast<int64_t>(position), channel, lanes,
               k.firstLanes(sum, lanes.count));
  });
}

/// Adds one tap to the sums, or a whole row of taps if `tap` stops short of the last axis.
Emitter::Values WindowRows::addTaps(const Row &row, const Shape &origins, Shape tap,
                                    const Extent &channel, const Lanes &lanes,
                                    Emitter::Values sums) {
  int64_t count = tap.size() > last ? 1 : window.taps[last];
  tap.resize(last + 1, 0);
  Shape source{row.indices.front()};
  for (auto [origin, index, dilation] : llvm::zip(origins, tap, window.dilations))
    source.push_back(origin + index * dilation);
  for (Extent &index : MutableArrayRef(source).slice(1, last))
    index = k.let(index);

  Emitter::Values weights;
  for (int64_t step = 0; filter && step < count; ++step) {
    Shape indices = tap;
    indices[last] += step;
    indices.append({0, row.run.firstChannel + channel + lanes.index});
    weights.push_back(k.toCarry(k.evaluate(filter, indices, lanes)));
  }
  // Each input is loaded once, and goes to every output whose window holds it.
  std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>> usesByDistance;
  for (int64_t output : llvm::seq<int64_t>(sums.size()))
    for (int64_t step : llvm::seq(count))
      usesByDistance[(output * window.strides[last]) + (step * window.dilations[last])]
          .emplace_back(output, step);
  for (const auto &[distance, uses] : usesByDistance) {
    Shape pixel = source;
    const Extent &position = pixel[last + 1] += distance;
    if (provablyLess(position, 0) || provablyAtMost(inputShape[last + 1], position))
      continue;
    Value value = k.toCarry(row.read(pixel, channel, lanes));
    for (auto [output, step] : uses)
      sums[output] = filter ? k.multiplyAdd(value, weights[step], sums[output])
                            : emitBinary(k, kind, element, sums[output], value);
  }
  return sums;
}

void scheduleWindow(Kernel &k, Operation *op) {
  if (!channelwiseWindowOf(op))
    return;
  WindowRows rows(k, op);
  k.launch.flops = rows.flops();
  k.launch.description = rows.description();
  ArrayRef<Extent> outer = ArrayRef(rows.shape).drop_back(2);
  PixelRun run{rows.shape[outer.size()], 0, rows.shape.back()};
  Extent taps = product(Shape(rows.window.taps.begin(), rows.window.taps.end()));
  int64_t cost = k.typical(run.pixels * run.channels * (taps + Kernel::costOf(k.group.epilogue())));
  k.distributePoints(outer, cost, [&](const Shape &row) {
    finishRun(
        k, run, k.group.epilogue(), std::nullopt,
        [&](TakeVector take) { rows.emit(row, run, nullptr, take); },
        [&](const Extent &pixel, const Extent &channel, const Lanes &lanes, Value sum) {
          Shape indices = row;
          indices.append({pixel, channel + lanes.index});
          k.finish(indices, lanes, sum);
        });
  });
}

} // namespace ingot::cpu
