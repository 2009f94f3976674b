// A library's code for several processors, over one copy of its weights.
#pragma once

#include "lowering/Lowering.h"

namespace ingot {

class Versions {
public:
  /// `processors` has the most capable first. The module is grouped, and becomes the first's code.
  Versions(mlir::ModuleOp module, llvm::ArrayRef<cpu::Target> processors)
      : first(module), processors(processors) {}

  /// The program describes the first's kernels, and asks for memory that suits all.
  mlir::FailureOr<Program> lowerToKernels(const std::optional<cuda::Target> &gpu);
  /// One module with every version, or null.
  std::unique_ptr<llvm::Module> lowerToLLVM(llvm::LLVMContext &context);

private:
  mlir::ModuleOp first;
  llvm::ArrayRef<cpu::Target> processors;
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> others;
};

} // namespace ingot
