// The code that runs on the calling thread: it finds each tensor its memory, follows branches and
// loops, and launches the kernels.
#pragma once

#include "lowering/HostEmitter.h"
#include "lowering/MemoryPlan.h"
#include "lowering/ProgramBuilder.h"

namespace ingot {

/// What the `plan` and `run` functions of an entry both work from.
struct Entry {
  mlir::func::FuncOp function;
  EntryInfo info;
  unsigned number = 0;
  Tuning tuning;
  llvm::StringSet<> dimensions;
  /// What `run` leaves for `plan` to do, since the caller's dimensions settle it.
  llvm::SmallVector<RequireOp> earlyChecks;
  Shape scratchSizes;
};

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
  mlir::LogicalResult emit(RequireOp check);
  mlir::LogicalResult emit(BindDimensionOp op);
  mlir::LogicalResult emit(IfOp op);
  mlir::LogicalResult emit(WhileOp op);
  void emitOutput(Value tensor, unsigned number);

  Value pointerIn(Value array, int64_t position);
  Value growable(Value number, const Extent &bytes, bool keepContents = false);
  Value copyToGrowable(Value number, Value tensor);
  Value allocate(Value tensor, const Extent &bytes);
  Value mutableParameter(llvm::StringRef symbol);
  void reserveScratch(const Extent &bytes);
  Value recordStep(GroupOp group, const cpu::Launch &launch);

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
