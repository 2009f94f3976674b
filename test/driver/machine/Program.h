// A module after decoding.
#pragma once

#include "test/driver/machine/Warp.h"

#include <map>
#include <memory>
#include <optional>
#include <string>

namespace standin {

/// What an instruction does to the active lanes of a warp.
struct Operation {
  virtual ~Operation() = default;
  virtual void run(Warp &warp) const = 0;
};
using OperationPtr = std::unique_ptr<const Operation>;

enum class Flow : uint8_t {
  Next,
  Branch,
  IndexedBranch,
  Exit,
  /// Waits for the block, which must arrive at this very instruction.
  AlignedBarrier,
  Barrier,
  /// Waits for the lanes named by `control`, which must all come.
  Collective,
  /// The same, except that lanes which have exited are excused.
  CollectiveOfLive,
};

struct Instruction {
  OperationPtr operation;
  Flow flow = Flow::Next;
  bool guarded = false;
  bool guardNegated = false;
  Register guard;
  /// Of diverged lanes, those whose next instruction has the lowest rank run first.
  uint32_t rank = 0;
  /// A collective's member mask, a barrier's number or a branch's index.
  Register control;
  int line = 0;
  std::vector<uint32_t> targets;
};

using Extent = std::array<uint32_t, 3>;

inline uint64_t volume(Extent extent) { return uint64_t{extent[0]} * extent[1] * extent[2]; }

struct Span {
  uint32_t offset;
  uint32_t size;
};

enum class Special { ThreadIndex, BlockSize, BlockIndex, GridSize, Lane, Warp };

struct SpecialRow {
  uint32_t row;
  Special value;
  int axis;
};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  uint32_t rowCount = 0;
  /// The value of each row that holds a literal.
  std::map<uint32_t, uint32_t> literalRows;
  std::vector<SpecialRow> specialRows;
  std::vector<Span> parameters;
  uint32_t parameterBytes = 0;
  std::vector<Span> sharedVariables;
  uint32_t staticSharedBytes = 0;
  /// Beyond all of `sharedVariables`.
  uint32_t dynamicSharedOffset = 0;
  uint32_t localBytes = 0;
  std::optional<Extent> maximumThreads, requiredThreads;
};

/// Owns the device memory of its variables.
struct Module {
  Module(DeviceMemory &memory, int device) : memory(memory), device(device) {}
  Module(const Module &) = delete;
  ~Module() {
    for (uint64_t address : variables)
      memory.release(address);
  }

  DeviceMemory &memory;
  int device;
  std::vector<uint64_t> variables;
  std::map<std::string, Kernel> kernels;
};

} // namespace standin
