// Lowers one entry: its memory plan, its `run` function, and the `plan` function that guards it.
#include "lowering/Bounds.h"
#include "lowering/RunFunction.h"
#include "lowering/Signature.h"
#include "lowering/States.h"
#include "runtime/ingot.h"

#include <set>

using namespace mlir;

namespace ingot {
namespace {

void emitPlanFunction(Entry &entry, const MemoryPlan &memory, ProgramBuilder &builder) {
  HostEmitter e(builder.lowered, "ingot_plan_" + Twine(entry.number), 3, entry.info.dimensions);
  Value isReserving = planStateDimensions(e, entry, builder);
  e.watchForOverflow();
  Emitter::Values plan{e.layOutArena(memory.slots()).back(), e.largestOf(entry.scratchSizes)};
  for (Type type : entry.function.getArgumentTypes())
    e.valueOf(bytesOf(type));
  for (auto [type, output] : llvm::zip(entry.function.getResultTypes(), entry.info.outputs)) {
    Shape shape = shapeOf(type);
    for (const Extent &extent : ArrayRef(shape).take_front(output.axes.size()))
      plan.push_back(e.valueOf(usesOnly(extent, entry.dimensions) ? extent : -1));
    if (usesOnly(shape, entry.dimensions))
      e.valueOf(bytesOf(type));
  }
  for (const StateNeed &need : entry.stateNeeds)
    e.valueOf(need.bytes);
  Shape all;
  for (const DimensionInfo &dimension : describeKnownDimensions(entry.function))
    all.push_back(Extent::dimension(dimension.name));
  if (!all.empty())
    e.failIf(e.overflowed(), INGOT_INVALID_SHAPE, e.getLoc(), "a tensor's size overflows", all);

  std::set<Extent, Extent::Order> checked;
  for (RequireOp check : entry.earlyChecks) {
    if (!checked.insert(check.getZero()).second)
      continue;
    // `reserve` is given the largest extents of many calls, which need not suit one state.
    bool involvesState = llvm::any_of(entry.stateDimensions, [&](const DimensionInfo &x) {
      return check.getZero().uses(Extent::dimension(x.name));
    });
    e.require(check.getZero(), check.getLoc(), check.getMessage(),
              involvesState ? isReserving : Value());
  }
  reserveStates(e, entry);
  for (auto [position, value] : llvm::enumerate(plan))
    e.store(e.advance(e.argument(2), position * 8), value);
  e.returnSuccess();
}

int64_t largestTypical(ArrayRef<Extent> sizes, const Tuning &tuning) {
  int64_t largest = 0;
  for (const Extent &size : sizes)
    largest = std::max(largest, tuning.typical(roundUp(size, 64)));
  return largest;
}

/// Leaves both unknown if either has no bound.
void boundMemory(EntryInfo &info, ArrayRef<DimensionInfo> dimensions, ArrayRef<Shape> slots,
                 ArrayRef<Extent> scratchSizes) {
  bool isBounded = true;
  auto largest = [&](ArrayRef<Extent> sizes) {
    int64_t result = 0;
    for (const Extent &size : sizes) {
      std::optional<int64_t> bound = upperBound(roundUp(size, 64), dimensions);
      isBounded &= bound.has_value();
      result = std::max(result, bound.value_or(0));
    }
    return result;
  };
  int64_t arena = 0;
  for (const Shape &sizes : slots)
    if (llvm::AddOverflow(arena, largest(sizes), arena))
      return;
  int64_t scratch = largest(scratchSizes);
  if (isBounded)
    std::tie(info.maxArenaBytes, info.maxScratchBytes) = std::pair(arena, scratch);
}

} // namespace

LogicalResult lowerEntry(func::FuncOp function, ProgramBuilder &builder) {
  FailureOr<EntryInfo> info = describeEntry(function);
  if (failed(info))
    return failure();
  std::vector<DimensionInfo> known = describeKnownDimensions(function);
  Entry entry{function, *info, static_cast<unsigned>(builder.program.entries.size()),
              Tuning(known)};
  entry.dimensions = namesOf(known);
  entry.states = heldStatesOf(function).value_or(SmallVector<HeldState>());
  entry.stateDimensions = ArrayRef(known).drop_front(info->dimensions.size());
  // A GPU kernel may start all its loads before any store only if they cannot overlap.
  MemoryPlan memory(function, entry.dimensions, entry.tuning, builder.program.growableBuffers,
                    /*mayOverwrite=*/!builder.program.gpu);
  if (failed(RunFunction(entry, memory, builder).emit()))
    return failure();
  emitPlanFunction(entry, memory, builder);

  for (const Shape &sizes : memory.slots())
    entry.info.arenaBytes += largestTypical(sizes, entry.tuning);
  entry.info.scratchBytes = largestTypical(entry.scratchSizes, entry.tuning);
  boundMemory(entry.info, known, memory.slots(), entry.scratchSizes);
  builder.program.entries.push_back(entry.info);
  return success();
}

} // namespace ingot
