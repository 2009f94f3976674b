// Depthwise convolution and pooling: vectors along the channels, and a block of neighbouring
// outputs that share their loads. Padding is never stored; taps that fall in it are left out.
#include "lowering/ScalarOps.h"
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Longer rows of taps are loops.
constexpr int64_t mostUnrolledTaps = 9;

class WindowSchedule {
public:
  /// Without a `filter`, the taps are combined by `kind`.
  WindowSchedule(Kernel &k, Operation *op, Window window, Value filter, BinaryKind kind)
      : k(k), input(op->getOperand(0)), filter(filter), kind(kind), window(std::move(window)),
        element(elementOf(input)), inputShape(shapeOf(input)), shape(shapeOf(op->getResult(0))),
        last(this->window.taps.size() - 1) {}

  void emit(StringRef name) {
    Shape taps(window.taps.begin(), window.taps.end());
    k.launch.flops = product(shape) * product(taps) * (filter ? 2 : 1);
    k.launch.description = llvm::formatv("{0} {1} to {2}", name, sizeText(taps), sizeText(shape));
    int64_t cost = k.typical(product(ArrayRef(shape).take_back(2)) * product(taps));
    k.distributePoints(ArrayRef(shape).drop_back(2), cost, [&](const Shape &row) { emitRow(row); });
  }

private:
  void emitRow(const Shape &row) {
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
    int64_t most = Kernel::costOf(k.group.epilogue()) > 12 ? 4 : 8;
    if (inputShape[last + 1].isConstant() && low.isConstant() && width.isConstant() &&
        provablyAtMost(first + width - end, 2 * most))
      return emitKnownRow(row, k.typical(width), first.constant().value_or(0),
                          end.constant().value_or(0), most);

    constexpr int64_t size = 4;
    first = k.let(first);
    Extent blocks = k.let(floorDiv(end - first, size));
    singles(0, first);
    k.loop(blocks, [&](const Extent &block) { emitBlock(row, first + block * size, size, true); });
    singles(first + blocks * size, width);
  }

  /// Blocks at the edges have code of their own, which omits the taps outside.
  void emitKnownRow(const Shape &row, int64_t width, int64_t first, int64_t end, int64_t most) {
    int64_t size = llvm::divideCeil(width, llvm::divideCeil(width, most));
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
  void emitBlock(const Shape &row, const Extent &column, int64_t size, bool unrolled) {
    Shape output = row;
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
      Extent end =
          minOf(ceilDiv(inputShape[axis + 1] - origins[axis], dilation), window.taps[axis]);
      tapCounts.push_back(end - firstTaps[axis]);
    }

    k.forLanes(shape.back(), k.lanesOf(element), [&](const Extent &start, const Lanes &lanes) {
      Emitter::Values empty(size, k.splat(identityOf(kind, element), lanes.count));
      Emitter::Values sums = k.loops(tapCounts, empty, [&](const Shape &steps, ValueRange carried) {
        Shape tap;
        for (auto [first, step] : llvm::zip(firstTaps, steps))
          tap.push_back(first + step);
        return addTaps(row.front(), origins, tap, start + lanes.index, lanes, carried);
      });
      for (auto [position, sum] : llvm::enumerate(sums)) {
        Shape indices = row;
        indices.append({column + static_cast<int64_t>(position), start + lanes.index});
        k.finish(indices, lanes, sum);
      }
    });
  }

  /// Adds one tap to the sums, or a whole row of taps if `tap` stops short of the last axis.
  Emitter::Values addTaps(const Extent &image, const Shape &origins, Shape tap,
                          const Extent &channel, const Lanes &lanes, Emitter::Values sums) {
    int64_t count = tap.size() > last ? 1 : window.taps[last];
    tap.resize(last + 1, 0);
    Shape source{image};
    for (auto [origin, index, dilation] : llvm::zip(origins, tap, window.dilations))
      source.push_back(origin + index * dilation);
    source.push_back(channel);

    Emitter::Values weights;
    for (int64_t step = 0; filter && step < count; ++step) {
      Shape indices = tap;
      indices[last] += step;
      indices.append({0, channel});
      weights.push_back(k.evaluate(filter, indices, lanes));
    }
    // Each input is loaded once, and goes to every output whose window holds it.
    std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>> usesByDistance;
    for (int64_t output : llvm::seq<int64_t>(sums.size()))
      for (int64_t step : llvm::seq(count))
        usesByDistance[(output * window.strides[last]) + (step * window.dilations[last])]
            .emplace_back(output, step);
    for (const auto &[distance, uses] : usesByDistance) {
      Shape indices = source;
      const Extent &position = indices[last + 1] += distance;
      if (provablyLess(position, 0) || provablyAtMost(inputShape[last + 1], position))
        continue;
      Value value = k.evaluate(input, indices, lanes);
      for (auto [output, step] : uses)
        sums[output] = filter ? k.multiplyAdd(value, weights[step], sums[output])
                              : emitBinary(k, kind, element, sums[output], value);
    }
    return sums;
  }

  Kernel &k;
  Value input;
  Value filter;
  BinaryKind kind;
  Window window;
  Type element;
  Shape inputShape;
  Shape shape;
  /// The last spatial axis, counted among the window's.
  size_t last;
};

} // namespace

void scheduleDepthwise(Kernel &k, ConvOp op) {
  Extent groups = static_cast<int64_t>(op.getGroups());
  if (shapeOf(op.getType()).back() == groups && shapeOf(op.getInput()).back() == groups)
    WindowSchedule(k, op, op.window(), op.getFilter(), BinaryKind::Add).emit("depthwise");
}

void schedulePool(Kernel &k, PoolOp op) {
  bool sums = op.getKind() == PoolKind::Sum;
  WindowSchedule(k, op, op.window(), {}, sums ? BinaryKind::Add : BinaryKind::Max)
      .emit(sums ? "sum pool" : "max pool");
}

} // namespace ingot::cpu
