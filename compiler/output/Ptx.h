// From the GPU's kernels in LLVM IR to PTX.
#pragma once

#include "lowering/cuda/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// The text calls no function that it does not hold.
llvm::Expected<std::string> generatePtx(llvm::Module &kernels, const cuda::Target &target);

} // namespace ingot
