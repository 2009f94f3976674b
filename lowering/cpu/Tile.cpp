#include "lowering/cpu/Tile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Cycles for one element of the depth, on a core that starts two multiply-adds and two loads in a
/// cycle and takes four for each multiply-add. Of two tiles that tie, the one with fewer loads
/// wins; a vector counts for more, since it comes from further away.
double cyclesFor(int64_t rows, int64_t vectors) {
  auto loads = static_cast<double>(rows + vectors);
  return std::max({static_cast<double>(rows * vectors) / 2, loads / 2, 4.0}) +
         ((loads + (0.6 * static_cast<double>(vectors))) / 16);
}

double cyclesFor(TileShape tile, int64_t rows, int64_t vectors) {
  int64_t tiles = llvm::divideCeil(rows, tile.rows);
  auto column = [&](int64_t width) {
    return (static_cast<double>(rows % tiles) * cyclesFor((rows / tiles) + 1, width)) +
           (static_cast<double>(tiles - (rows % tiles)) * cyclesFor(rows / tiles, width));
  };
  int64_t whole = vectors / tile.vectors;
  int64_t rest = vectors % tile.vectors;
  return (static_cast<double>(whole) * column(tile.vectors)) + (rest > 0 ? column(rest) : 0);
}

void emitPrefetches(Kernel &k, const Prefetch &prefetch, const Extent &position, int64_t steps) {
  for (int64_t offset = 0; offset < prefetch.mostPerStep * steps; offset += cacheLine) {
    Value address = k.advance(prefetch.start, position * prefetch.bytesPerStep + offset);
    k.prefetch(address, Cache::Second);
  }
}

void readAheadInPanels(Kernel &k, ArrayRef<Buffer> columns, int64_t lanes, int64_t columnBytes) {
  constexpr int64_t bytesAhead = 2048;
  int64_t vectorsInLine =
      std::max<int64_t>(std::min(cacheLine / columnBytes, panelWidth) / lanes, 1);
  for (size_t vector = 0; vector < columns.size(); vector += vectorsInLine) {
    Value address = k.advance(columns[vector].base, bytesAhead);
    k.prefetch(address, Cache::First);
  }
}

void multiplyPlainly(Kernel &k, ArrayRef<Buffer> rows, ArrayRef<Buffer> columns,
                     MutableArrayRef<Value> sums) {
  int64_t lanes = k.lanesOf(rows.front().element);
  Emitter::Values weights;
  for (const Buffer &column : columns)
    weights.push_back(k.read(column, 0, lanes));
  Value *sum = sums.begin();
  for (const Buffer &row : rows) {
    Value factor = k.broadcast(k.load(row.base, getElementTypeOrSelf(*sum)), lanes);
    for (Value weight : weights) {
      *sum = accumulate(k, factor, weight, *sum);
      ++sum;
    }
  }
}

} // namespace

TileShape chooseTile(const Kernel &k, Type element, const Extent &rows, const Extent &columns,
                     int64_t spareRegisters) {
  // More rows than this run out of address registers.
  constexpr int64_t mostRows = 12;
  constexpr int64_t mostVectors = 8;
  int64_t lanes = k.lanesOf(element);
  int64_t height = rows.isConstant() ? k.typical(rows) : std::max<int64_t>(k.typical(rows), 48);
  int64_t vectors = llvm::divideCeil(k.typical(columns), lanes);
  // Beside the sums there is a row of weights, one broadcast, and without FMA a product.
  int64_t registers =
      k.target.vectorRegisters - spareRegisters - (k.target.hasFma && element.isFloat() ? 1 : 2);

  TileShape best;
  double fewest = std::numeric_limits<double>::infinity();
  for (int64_t width = 1; width <= mostVectors; ++width) {
    // Rows a page apart share a set of the cache, which may have just eight ways.
    int64_t most = width > 2 ? 8 : mostRows;
    TileShape tile{std::min({std::max<int64_t>((registers / width) - 1, 1), most, height}), width};
    bool splitsPanels =
        width * lanes % panelWidth != 0 && (width < vectors || !columns.isConstant());
    if ((width > vectors && columns.isConstant()) || (splitsPanels && !columns.isConstant()))
      continue;
    // Half a panel uses half of each cache line.
    double cycles = cyclesFor(tile, height, vectors) * (splitsPanels ? 1.08 : 1);
    if (cycles < fewest)
      std::tie(best, fewest) = std::pair(tile, cycles);
  }
  return best;
}

bool isPaired(PackedMatMulOp op) { return op->hasAttr(pairedAttribute); }

SmallVector<DepthAxis> depthAxesOf(Kernel &k, PackedMatMulOp op) {
  Shape shape = shapeOf(op.getLhs());
  Shape indices(shape.size(), 0);
  Extent origin = k.locate(op.getLhs(), indices).second;
  SmallVector<DepthAxis> axes;
  for (auto [extent, index] :
       llvm::drop_begin(llvm::zip(shape, indices), shape.size() - op.getDepthRank())) {
    if (extent == 1)
      continue;
    index = 1;
    Extent stride = k.locate(op.getLhs(), indices).second - origin;
    index = 0;
    if (!axes.empty() && axes.back().stride == stride * extent)
      axes.back() = {axes.back().extent * extent, stride};
    else
      axes.push_back({extent, stride});
  }
  if (axes.empty())
    axes.push_back({1, 1});
  return axes;
}

Value pinned(Kernel &k, Value pointer) {
  return k.assemble("", "=r,0", pointer.getType(), pointer);
}

void vacateRegisters(Kernel &k) {
  bool isArm = llvm::Triple(k.target.triple).isAArch64();
  SmallVector<std::string> clobbers;
  for (int number : llvm::seq(isArm || k.target.has("+avx512f") ? 32 : 16))
    clobbers.push_back((isArm ? "~{q" : "~{xmm") + std::to_string(number) + "}");
  LLVM::InlineAsmOp::create(k, TypeRange(), ValueRange(), "", llvm::join(clobbers, ","),
                            /*has_side_effects=*/true, /*is_align_stack=*/false,
                            LLVM::TailCallKind::None, nullptr, nullptr);
}

Value accumulate(Kernel &k, Value a, Value b, Value sum) {
  // LLVM would often overwrite a factor instead. The sums then wander through the registers, and
  // the loop spills some to bring them back.
  const Target &target = k.target;
  int64_t widest = target.has("+avx512f") ? 512 : 256;
  if (!target.has("+fma") || target.vectorBits != widest ||
      sum.getType() != Kernel::vectorOf(k.getF32Type(), widest / 32))
    return k.multiplyAdd(a, b, sum);
  return k.assemble("vfmadd231ps $2, $1, $0", "=v,v,v,0", sum.getType(), {a, b, sum});
}

Extent panelOffset(const Extent &column, const Extent &depth) {
  return floorDiv(column, panelWidth) * depth * panelWidth + floorMod(column, panelWidth);
}

Emitter::Values emitTile(Kernel &k, const TileOperands &operands) {
  TileStep step = operands.step;
  if (!step.emit) {
    step.emit = multiplyPlainly;
    step.sum = operands.rows.front().element;
  }
  Type element = step.sum;
  int64_t lanes = k.lanesOf(element);
  ArrayRef<DepthAxis> outer = ArrayRef(operands.depth).drop_back();
  DepthAxis inner{floorDiv(operands.depth.back().extent, step.depth),
                  operands.depth.back().stride * step.depth};
  Shape counts = llvm::map_to_vector<4>(outer, [](const DepthAxis &axis) { return axis.extent; });
  Emitter::Values zeros(operands.rows.size() * operands.columns.size(), k.splat(0, element, lanes));

  // Unrolling pays for the loop and the prefetch. A divisor of the depth leaves no remainder.
  int64_t unroll = zeros.size() > 16 ? 2 : 4;
  if (floorMod(inner.extent, unroll) != 0 && floorMod(inner.extent, 3) == 0)
    unroll = 3;
  if (step.depth > 4)
    unroll = 1;
  if (step.unroll > 0)
    unroll = step.unroll;

  // Rounding error grows with the length of a chain of additions, so a long sum is cut into runs.
  constexpr int64_t longestRun = 128;
  bool inRuns = element.isFloat() && operands.rows.front().element == element &&
                !provablyLess(inner.extent, longestRun / 2) &&
                !provablyAtMost(product(counts) * inner.extent, 2 * longestRun);
  int64_t roundsInRun = longestRun / unroll;

  if (operands.initial.empty() && 2 * std::ssize(zeros) > k.target.vectorRegisters)
    vacateRegisters(k);
  const Emitter::Values &initial = operands.initial.empty() ? zeros : operands.initial;
  return k.loops(counts, initial, [&](const Shape &tap, ValueRange carried) {
    Extent tapOffset = 0;
    for (auto [index, axis] : llvm::zip(tap, outer))
      tapOffset += index * axis.stride;
    Extent tapStart = linearize(tap, counts) * inner.extent;

    auto steps = [&](const Extent &first, int64_t count, Emitter::Values sums) {
      emitPrefetches(k, operands.prefetch, tapStart + first, count);
      emitPrefetches(k, operands.nextRows, tapStart + first, count);
      for (int64_t offset : llvm::seq(count)) {
        auto advanced = [&](ArrayRef<Buffer> starts, const Extent &elements) {
          return llvm::map_to_vector(
              starts, [&](const Buffer &start) { return k.advanced(start, elements); });
        };
        Extent position = first + offset;
        auto columns =
            advanced(operands.columns, (tapStart + position) * panelWidth * step.weights);
        if (operands.streamsPanels)
          readAheadInPanels(k, columns, lanes,
                            step.weights * bytesPerElement(columns.front().element));
        step.emit(k, advanced(operands.rows, tapOffset + position * inner.stride), columns, sums);
      }
      return sums;
    };
    Extent whole = floorDiv(inner.extent, unroll);
    auto rounds = [&](const Extent &first, const Extent &count, ValueRange start) {
      return k.loop(count, start, [&](const Extent &round, ValueRange values) {
        return steps((first + round) * unroll, unroll, values);
      });
    };
    auto addRun = [&](const Extent &run, ValueRange totals) {
      Extent first = run * roundsInRun;
      Emitter::Values sums = rounds(first, minOf(whole - first, roundsInRun), zeros);
      for (auto [sum, total] : llvm::zip_equal(sums, totals))
        sum = arith::AddFOp::create(k, total, sum);
      return sums;
    };
    Emitter::Values sums =
        inRuns ? k.loop(ceilDiv(whole, roundsInRun), carried, addRun) : rounds(0, whole, carried);
    return k.loop(inner.extent - whole * unroll, sums, [&](const Extent &round, ValueRange values) {
      return steps(whole * unroll + round, 1, values);
    });
  });
}

void storeTile(Kernel &k, ValueRange sums, int64_t vectors, const Buffer &destination,
               const Extent &stride) {
  int64_t lanes = k.lanesOf(destination.element);
  for (int64_t position : llvm::seq<int64_t>(sums.size()))
    k.write(destination, stride * (position / vectors) + position % vectors * lanes,
            sums[position]);
}

} // namespace ingot::cpu
