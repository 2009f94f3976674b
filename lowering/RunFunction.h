// The code that runs on the calling thread: it finds each tensor its memory, follows branches and
// loops, and launches the kernels.
#pragma once

#include "dialects/HeldStates.h"
#include "lowering/HostEmitter.h"
#include "lowering/MemoryPlan.h"
#include "lowering/ProgramBuilder.h"

namespace ingot {

/// The memory that a call needs for a mutable parameter.
struct StateNeed {
  int64_t number = 0;
  Extent bytes;
  bool isReplaced = false;
};

/// What the `plan` and `run` functions of an entry both work from.
struct Entry {
  mlir::func::FuncOp function;
  EntryInfo info;
  unsigned number = 0;
  Tuning tuning;
  /// Those known before a call begins: the caller's, and `stateDimensions`.
  llvm::StringSet<> dimensions;
  llvm::SmallVector<HeldState> states;
  std::vector<DimensionInfo> stateDimensions;
  /// What `run` leaves for `plan` to do, since those dimensions settle it.
  llvm::SmallVector<RequireOp> earlyChecks;
  Shape scratchSizes;
  std::vector<StateNeed> stateNeeds;
};

/// As they lie in memory.
std::string bytesIn(mlir::DenseIntOrFPElementsAttr value);

class RunFunction {
public:
  RunFunction(Entry &entry, const MemoryPlan &memory, ProgramBuilder &builder);

  mlir::LogicalResult emit();

private:
  using Value = mlir::Value;
  using Values = Emitter::Values;
  using IntegerTest = mlir::arith::CmpIPredicate;

  mlir::LogicalResult emitBlock(mlir::Block &block);
  mlir::LogicalResult emit(GroupOp group);
  mlir::LogicalResult emit(ViewOp view);
  mlir::LogicalResult emit(ConstantOp constant);
  mlir::LogicalResult emit(ParameterOp read);
  mlir::LogicalResult emit(SetParameterOp write);
  mlir::LogicalResult emit(CustomOp op);
  mlir::LogicalResult emit(AppendOp append);
  mlir::LogicalResult emit(RequireOp check);
  mlir::LogicalResult emit(BindDimensionOp op);
  mlir::LogicalResult emit(IfOp op);
  mlir::LogicalResult emit(WhileOp op);
  void emitOutput(Value tensor, unsigned number);

  Value pointerIn(Value array, int64_t position);
  Value growable(Value number, const Extent &bytes, bool keepContents = false);
  Value copyToGrowable(Value number, Value tensor);
  Value allocate(Value tensor, const Extent &bytes);
  Value unlessNull(Value pointer);
  void reserveScratch(const Extent &bytes);
  Value recordStep(GroupOp group, const Launch &launch);
  /// Fills `launchArguments`, and returns the number of tasks. `tensors` ends with the result.
  Value prepareLaunch(GroupOp group, const Launch &launch, Values tensors, Value flag);
  void launchOnCpu(GroupOp group, const Launch &launch, const Values &tensors);

  // RunOnGpu.cpp has what differs where tensors lie on a GPU.
  void copy(Value to, Value from, const Extent &bytes);
  /// An address of `tensor` that the host can read, until the next step.
  Value onHost(Value tensor);
  Value download(int64_t copy, Value from, const Extent &bytes);
  Value constantOnGpu(llvm::StringRef bytes);
  void launchOnGpu(GroupOp group, const Launch &launch, const Values &tensors);
  void launchWithCopies(GroupOp group, const Launch &launch, const Values &tensors);

  enum class StateUse : uint8_t { Read, Replace, Append };
  /// Notes the use, after which the parameter has `bytes`, and returns its number.
  Value useState(llvm::StringRef symbol, StateUse use, const Extent &bytes);
  void readState(ParameterOp read);

  Value isTrue(Value tensor);
  llvm::SmallVector<mlir::Type> crossingTypes(mlir::ValueRange tensors);
  void send(Values &crossing, Value address, Value tensor);
  void checkExtent(Value actual, const Extent &declared, mlir::Location loc);
  void receive(mlir::ValueRange tensors, mlir::ValueRange crossing, mlir::Location loc);
  void checkExtents(llvm::ArrayRef<Extent> actual, llvm::ArrayRef<Extent> declared,
                    mlir::Location loc);
  Value carry(Value tensor, Value result, const Extent &turn, int64_t buffers);
  void startStack(Values &crossing, Value result, int64_t buffer);
  void pushOnStack(Values &crossing, mlir::ValueRange stack, Value tensor, Value result,
                   int64_t buffer);

  Entry &entry;
  const MemoryPlan &memory;
  ProgramBuilder &builder;
  HostEmitter e;
  Values slotOffsets;
  Value badIndex;
  Value launchArguments;
  size_t mostArguments = 0;
  llvm::DenseMap<Value, Value> addresses;
};

} // namespace ingot
