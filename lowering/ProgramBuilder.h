// What the entries of one library share: kernels, weights and mutable parameters.
#pragma once

#include "lowering/KernelBuilder.h"
#include "lowering/Program.h"
#include "lowering/Settables.h"
#include "lowering/cpu/Target.h"

namespace ingot {

class ProgramBuilder {
public:
  ProgramBuilder(mlir::ModuleOp source, mlir::ModuleOp lowered, const cpu::Target &target)
      : lowered(lowered), settables(source, *this), symbols(source), target(target) {}

  /// Where the kernels and the host code go.
  mlir::ModuleOp lowered;
  /// The `gpu.module` in it, if there is one.
  mlir::Operation *gpuModule = nullptr;
  Program program;
  SettableSlots settables;

  /// Equal groups share one kernel, as do those that write equal parts of a concat.
  mlir::FailureOr<Launch> kernelFor(GroupOp group, const Tuning &tuning);
  /// Where a parameter that is not mutable lies in the weights. They are laid out in order of use.
  mlir::FailureOr<int64_t> weightPosition(llvm::StringRef symbol);
  int64_t mutableNumber(llvm::StringRef symbol);

private:
  mlir::FailureOr<Launch> findOrBuildKernel(GroupOp group, const Tuning &tuning);
  int64_t place(BytesAttr bytes);

  mlir::SymbolTable symbols;
  const cpu::Target &target;
  llvm::StringMap<Launch> kernels;
  llvm::DenseMap<BytesAttr, int64_t> positions;
  llvm::StringMap<int64_t> mutableNumbers;
};

/// Adds the `plan` and `run` functions of Program.h for one grouped function.
mlir::LogicalResult lowerEntry(mlir::func::FuncOp function, ProgramBuilder &builder);

} // namespace ingot
