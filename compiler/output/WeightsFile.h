// Weights in a file of their own, in the format of runtime/weights_file.h.
#pragma once

#include "lowering/Program.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// Equal for two compiles only if each one's code reads the other's weights rightly. It covers the
/// lowered code, since kernels decide the packing and may hold small constants themselves.
uint64_t fingerprintLayout(mlir::ModuleOp lowered, const Program &program);

llvm::Error writeWeightsFile(const Program &program, uint64_t fingerprint, llvm::raw_ostream &out);

} // namespace ingot
