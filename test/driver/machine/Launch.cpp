// Schedules the lanes and the warps of a block.
#include "test/driver/machine/Launch.h"

#include "test/driver/Failure.h"
#include "test/driver/machine/Access.h"

#include <algorithm>
#include <cfenv>
#include <cstring>

namespace standin {
namespace {

std::string format(Extent extent) {
  return concat("(", extent[0], ", ", extent[1], ", ", extent[2], ")");
}

Extent unflatten(uint64_t index, Extent size) {
  return {static_cast<uint32_t>(index % size[0]), static_cast<uint32_t>(index / size[0] % size[1]),
          static_cast<uint32_t>(index / size[0] / size[1])};
}

/// Keeps the host thread's rounding and flushing modes away from a kernel.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
};

struct ScheduledWarp : Warp {
  uint32_t firstThread = 0;
  Lanes present = 0, live = 0, atBarrier = 0, atCollective = 0;
  /// Where each lane that is not running stands.
  PerLane<uint32_t> next{};

  void park(Lanes lanes, uint32_t position) {
    forEachLane(lanes, [&](int lane) { next[lane] = position; });
  }

  Lanes lanesAt(Lanes among, uint32_t position) const {
    Lanes found = 0;
    forEachLane(among, [&](int lane) { found |= Lanes{next[lane] == position} << lane; });
    return found;
  }
};

class BlockRunner {
public:
  BlockRunner(const Launch &launch, const DeviceMemory &memory, int device);
  void run(Extent index);

private:
  void setSpecialRows(ScheduledWarp &warp, bool blockIndexOnly);
  void runWarp(ScheduledWarp &warp);
  void runLanes(ScheduledWarp &warp, Lanes lanes, uint32_t position, uint32_t rankLimit);
  Lanes absentMembers(const ScheduledWarp &warp, const Instruction &collective, Lanes arrived);
  bool releaseBarrier();
  [[noreturn]] void fault(const ScheduledWarp &warp, uint32_t position, const Failure &failure);

  const Launch &launch;
  const Kernel &kernel;
  Block block;
  Extent blockIndex{};
  std::unique_ptr<Row[]> rows;
  std::vector<ScheduledWarp> warps;
};

BlockRunner::BlockRunner(const Launch &launch, const DeviceMemory &memory, int device)
    : launch(launch), kernel(*launch.kernel), block{memory, device, launch.parameters} {
  std::vector<Span> variables = kernel.sharedVariables;
  variables.push_back({kernel.dynamicSharedOffset, launch.dynamicSharedBytes});
  // Whole units of the widest access, so that an aligned one which starts inside ends inside.
  block.shared.resize((kernel.dynamicSharedOffset + launch.dynamicSharedBytes + 15) / 16 * 16);
  block.sharedUse.assign(block.shared.size(), OutsideVariables);
  for (Span variable : variables)
    std::fill_n(block.sharedUse.begin() + variable.offset, variable.size, 0);

  uint32_t threads = volume(launch.block);
  warps.resize((threads + warpSize - 1) / warpSize);
  rows = std::make_unique_for_overwrite<Row[]>(warps.size() * kernel.rowCount);
  std::memset(rows.get(), poison, warps.size() * kernel.rowCount * sizeof(Row));
  for (uint32_t index = 0; index < warps.size(); ++index) {
    ScheduledWarp &warp = warps[index];
    warp.block = &block;
    warp.rows = rows.get() + index * kernel.rowCount;
    warp.firstThread = index * warpSize;
    warp.present = allLanes >> (warpSize - std::min<int>(warpSize, threads - warp.firstThread));
    warp.localBytes = kernel.localBytes;
    warp.local.resize(warpSize * kernel.localBytes);
    for (auto [row, value] : kernel.literalRows)
      warp.rows[row].fill(value);
    setSpecialRows(warp, false);
  }
}

void BlockRunner::setSpecialRows(ScheduledWarp &warp, bool blockIndexOnly) {
  for (auto [row, value, axis] : kernel.specialRows) {
    Row &to = warp.rows[row];
    if (value == Special::BlockIndex)
      to.fill(blockIndex[axis]);
    else if (blockIndexOnly)
      continue;
    else if (value == Special::BlockSize || value == Special::GridSize)
      to.fill((value == Special::BlockSize ? launch.block : launch.grid)[axis]);
    else if (value == Special::Warp)
      to.fill(warp.firstThread / warpSize);
    else
      for (int lane = 0; lane < warpSize; ++lane)
        to[lane] =
            value == Special::Lane ? lane : unflatten(warp.firstThread + lane, launch.block)[axis];
  }
}

void BlockRunner::run(Extent index) {
  blockIndex = index;
  std::ranges::fill(block.shared, poison);
  for (ScheduledWarp &warp : warps) {
    setSpecialRows(warp, true);
    warp.live = warp.present;
    warp.next.fill(0);
    warp.pendingCopies.clear();
    std::ranges::fill(warp.local, poison);
  }
  do {
    for (uint8_t &use : block.sharedUse)
      use &= OutsideVariables;
    for (ScheduledWarp &warp : warps) {
      runWarp(warp);
      constexpr uint8_t now = ReadNow | WrittenNow;
      for (uint8_t &use : block.sharedUse)
        use = (use & ~now) | (use & now) << 2;
    }
  } while (releaseBarrier());
}

/// Returns when every lane has exited or waits at a barrier.
void BlockRunner::runWarp(ScheduledWarp &warp) {
  while (Lanes ready = warp.live & ~warp.atBarrier & ~warp.atCollective) {
    uint32_t position = 0, lowest = UINT32_MAX, secondLowest = UINT32_MAX;
    forEachLane(ready, [&](int lane) {
      uint32_t rank = kernel.code[warp.next[lane]].rank;
      if (rank < lowest) {
        secondLowest = lowest;
        lowest = rank;
        position = warp.next[lane];
      } else if (rank > lowest) {
        secondLowest = std::min(secondLowest, rank);
      }
    });
    runLanes(warp, warp.lanesAt(ready, position), position, secondLowest);
  }
  if (warp.atCollective) {
    int lane = std::countr_zero(warp.atCollective);
    uint32_t position = warp.next[lane];
    Lanes arrived = warp.lanesAt(warp.atCollective, position);
    Lanes absent = absentMembers(warp, kernel.code[position], arrived);
    fault(
        warp, position,
        {Status::IllegalInstruction, concat("missing lanes ", hex(absent), " never arrive"), lane});
  }
}

Lanes BlockRunner::absentMembers(const ScheduledWarp &warp, const Instruction &collective,
                                 Lanes arrived) {
  Lanes members = 0;
  forEachLane(arrived, [&](int lane) {
    auto mask = warp.read<Lanes>(collective.control, lane);
    if (!(mask >> lane & 1))
      failLane(lane, Status::IllegalInstruction, "the lane is not in its member mask ", hex(mask));
    members |= mask;
  });
  return members & ~arrived & (collective.flow == Flow::Collective ? allLanes : warp.live);
}

/// Runs lanes that stand together until they part, wait, or should give way to others.
void BlockRunner::runLanes(ScheduledWarp &warp, Lanes lanes, uint32_t position,
                           uint32_t rankLimit) {
  const Instruction *code = kernel.code.data();
  try {
    while (code[position].rank < rankLimit) {
      const Instruction &instruction = code[position];
      Lanes active = lanes;
      if (instruction.guarded)
        active &= warp.lanesWhere(instruction.guard) ^ (instruction.guardNegated ? allLanes : 0);
      if (!active) {
        ++position;
        continue;
      }
      if (instruction.flow == Flow::Next) [[likely]] {
        warp.active = active;
        instruction.operation->run(warp);
        ++position;
        continue;
      }
      if (instruction.flow == Flow::Branch && active == lanes) {
        position = instruction.targets[0];
        continue;
      }
      warp.park(lanes & ~active, position + 1);
      switch (instruction.flow) {
      case Flow::Branch:
        return warp.park(active, instruction.targets[0]);
      case Flow::IndexedBranch:
        return forEachLane(active, [&](int lane) {
          auto index = warp.read<uint32_t>(instruction.control, lane);
          if (index >= instruction.targets.size())
            failLane(lane, Status::IllegalInstruction, "there is no branch target ", index);
          warp.next[lane] = instruction.targets[index];
        });
      case Flow::Exit:
        warp.live &= ~active;
        // Lanes that waited for these may now be complete.
        warp.atCollective = 0;
        return;
      case Flow::AlignedBarrier:
      case Flow::Barrier:
        warp.atBarrier |= active;
        return warp.park(active, position);
      default:
        break;
      }
      active |= warp.lanesAt(warp.atCollective, position);
      if (absentMembers(warp, instruction, active)) {
        warp.atCollective |= active;
        return warp.park(active, position);
      }
      warp.atCollective &= ~active;
      warp.active = active;
      instruction.operation->run(warp);
      ++position;
      if (active != lanes)
        return warp.park(active, position);
    }
    warp.park(lanes, position);
  } catch (const Failure &failure) {
    fault(warp, position, failure);
  }
}

/// Lets the waiting threads go on; false if all have exited.
bool BlockRunner::releaseBarrier() {
  const Instruction *first = nullptr;
  uint32_t firstNumber = 0;
  for (ScheduledWarp &warp : warps) {
    forEachLane(warp.atBarrier, [&](int lane) {
      const Instruction &barrier = kernel.code[warp.next[lane]];
      auto number = warp.read<uint32_t>(barrier.control, lane);
      auto diverge = [&](const std::string &how) {
        fault(warp, warp.next[lane], {Status::LaunchFailed, "barrier divergence: " + how, lane});
      };
      if (!first) {
        first = &barrier;
        firstNumber = number;
      }
      bool aligned = barrier.flow == Flow::AlignedBarrier;
      if (number != firstNumber || (aligned && first != &barrier))
        diverge(concat("other threads wait at line ", first->line));
      if (aligned && warp.atBarrier != warp.present)
        diverge(concat("lanes ", hex(warp.present & ~warp.atBarrier), " have exited"));
      ++warp.next[lane];
    });
    warp.atBarrier = 0;
  }
  return first != nullptr;
}

void BlockRunner::fault(const ScheduledWarp &warp, uint32_t position, const Failure &failure) {
  fail(failure.status, "kernel ", kernel.name, ", line ", kernel.code[position].line, ", block ",
       format(blockIndex), ", thread ",
       format(unflatten(warp.firstThread + failure.lane, launch.block)), ": ", failure.text);
}

} // namespace

void Launch::checkLimits() const {
  auto require = [&](bool holds, const char *limit) {
    if (!holds)
      fail(Status::InvalidValue, "kernel ", kernel->name, " with grid ", format(grid), ", block ",
           format(block), " and ", dynamicSharedBytes, " dynamic shared bytes is outside ", limit);
  };
  for (int axis = 0; axis < 3; ++axis) {
    require(grid[axis] >= 1 && grid[axis] <= maximumGrid[axis], "the limits of a grid");
    require(block[axis] >= 1 && block[axis] <= maximumBlock[axis], "the limits of a block");
  }
  require(volume(block) <= maximumThreadsPerBlock, "the limits of a block");
  require(volume(block) <= volume(kernel->maximumThreads.value_or(block)), "its .maxntid");
  require(block == kernel->requiredThreads.value_or(block), "its .reqntid");
  require(dynamicSharedBytes <= maximumSharedBytes - kernel->staticSharedBytes,
          "the limit of shared memory");
}

void Launch::run(const DeviceMemory &memory, int device) const {
  DefaultFloatEnvironment environment;
  BlockRunner runner(*this, memory, device);
  for (uint64_t index = 0; index < volume(grid); ++index)
    runner.run(unflatten(index, grid));
}

} // namespace standin
