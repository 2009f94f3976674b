// Groups with no anchor: loops over the map, with vectors along its last axis. A map that
// transposes reads its vectors along another axis, and shuffles them.
#include "lowering/MapAxes.h"
#include "lowering/cpu/Schedules.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

Type widestElementOf(GroupOp group) {
  Type widest = elementOf(group);
  for (Value input : group.getInputs())
    if (elementOf(input).isF64())
      widest = elementOf(input);
  return widest;
}

/// The first lane of each of `parts`, then the second of each, and so on.
Value interleave(Kernel &k, Emitter::Values parts, int64_t lanes) {
  auto count = static_cast<int64_t>(parts.size());
  parts.resize(llvm::PowerOf2Ceil(count), parts.back());
  for (int64_t width = 2 * lanes; parts.size() > 2; width *= 2) {
    for (size_t pair = 0; pair < parts.size() / 2; ++pair)
      parts[pair] = vector::ShuffleOp::create(k, parts[2 * pair], parts[(2 * pair) + 1],
                                              llvm::to_vector(llvm::seq(width)));
    parts.truncate(parts.size() / 2);
  }
  return k.shuffle(parts[0], parts[1], count * lanes,
                   [&](int64_t lane) { return (lane % count * lanes) + (lane / count); });
}

class MapLoops : MapAxes {
public:
  explicit MapLoops(Kernel &k)
      : MapAxes(k.group), k(k), map(k.group.epilogue()),
        width(k.lanesOf(widestElementOf(k.group))) {}

  void emit() {
    k.launch.description = "map " + sizeText(shape);
    if (std::optional<size_t> along = loopThatReadsVectors()) {
      constexpr int64_t mostInterleaved = 4;
      if (provablyAtMost(counts.back(), mostInterleaved) && counts.back().isConstant() &&
          strideOf(k.group.getStore(), *along) == counts.back())
        return emitInterleaved(*along);
      if (k.typical(counts.back()) >= width)
        return emitTransposed(*along);
    }
    k.distribute(counts, 2 * Kernel::costOf(map), 4 * panelWidth, [&](const Run &run) {
      k.forLanes(run.count, width, [&](const Extent &position, const Lanes &lanes) {
        k.finish(indicesAt(run.at(position + lanes.index)), lanes);
      });
    });
  }

private:
  /// For a short map that would gather each lane: the loop along which its loads are contiguous.
  std::optional<size_t> loopThatReadsVectors() {
    constexpr int64_t longest = 24;
    constexpr int64_t fewestElements = 4096;
    size_t last = counts.size() - 1;
    Block &body = *map.getBody();
    auto isFunction = [](Operation &op) { return isa<math::MathDialect>(op.getDialect()); };
    if (last == 0 || bytesPerElement(elementOf(map)) != 4 ||
        strideOf(k.group.getStore(), last) != Extent(1) ||
        k.typical(product(counts)) < fewestElements || !llvm::hasNItemsOrLess(body, longest) ||
        llvm::any_of(body, isFunction))
      return std::nullopt;
    auto gathersAlong = [&](size_t loop) {
      return llvm::any_of(body.getOps<LoadOp>(), [&](LoadOp load) {
        std::optional<Extent> stride = strideOf(load.getOffset(), loop);
        return load.getShift() || (stride != Extent(0) && stride != Extent(1));
      });
    };
    if (gathersAlong(last))
      for (size_t loop : llvm::reverse(llvm::seq(last)))
        if (!gathersAlong(loop) && k.typical(counts[loop]) >= width)
          return loop;
    return std::nullopt;
  }

  /// Runs `body` for each vector along the loop `along`, with the counters of all but the last
  /// loop.
  void forVectorsAlong(size_t along, function_ref<void(const Shape &, const Lanes &)> body) {
    Shape outer(ArrayRef(counts).drop_back());
    outer.erase(outer.begin() + along);
    outer.push_back(counts[along]);
    k.distribute(outer, 4 * k.typical(counts.back()), panelWidth, [&](const Run &run) {
      k.forLanes(run.count, width, [&](const Extent &position, const Lanes &lanes) {
        Shape counters = run.outer;
        counters.insert(counters.begin() + along, run.begin + position + lanes.index);
        body(counters, lanes);
      });
    });
  }

  /// The last axis is so short that the rows of a whole vector are stored as one.
  void emitInterleaved(size_t along) {
    forVectorsAlong(along, [&](const Shape &counters, const Lanes &lanes) {
      Emitter::Values columns;
      for (int64_t column : llvm::seq(k.typical(counts.back())))
        columns.push_back(k.evaluate(map, indicesAt(counters, column), lanes));
      Extent offset = k.group.getStore().at(indicesAt(counters, 0));
      k.write(k.result(), offset.substitute(lanes.index, 0), interleave(k, columns, lanes.count));
    });
  }

  void emitTransposed(size_t along) {
    forVectorsAlong(along, [&](const Shape &counters, const Lanes &down) {
      auto inRow = [&](const Extent &row, const Extent &position) {
        Shape moved = counters;
        moved[along] = moved[along].substitute(down.index, row);
        return indicesAt(moved, position);
      };
      k.forLanes(counts.back(), width, [&](const Extent &position, const Lanes &across) {
        if (down.count < width || across.count < width)
          return k.loop(down.count, [&](const Extent &row) {
            k.finish(down.count == 1 ? indicesAt(counters, position + across.index)
                                     : inRow(row, position + across.index),
                     across);
          });
        Emitter::Values columns;
        for (int64_t column : llvm::seq(width))
          columns.push_back(k.evaluate(map, indicesAt(counters, position + column), down));
        for (auto [row, elements] : llvm::enumerate(k.transposeSquare(columns)))
          k.write(k.result(), k.group.getStore().at(inRow(static_cast<int64_t>(row), position)),
                  elements);
      });
    });
  }

  Kernel &k;
  MapOp map;
  int64_t width;
};

} // namespace

void scheduleMap(Kernel &k) { MapLoops(k).emit(); }

} // namespace ingot::cpu
