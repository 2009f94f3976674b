// The conversions that host code and the kernels of every target share.
#pragma once

#include "mlir/IR/PatternMatch.h"

namespace mlir {
class LLVMTypeConverter;
} // namespace mlir

namespace ingot {

/// Takes all under `root` to the `llvm` and `nvvm` dialects. `patterns` are the target's own.
mlir::LogicalResult convertToLLVM(mlir::Operation *root, mlir::LLVMTypeConverter &types,
                                  mlir::RewritePatternSet patterns);

namespace cuda {
void registerGpuDialects(mlir::DialectRegistry &registry);
/// For a pass, which may not load them itself.
void loadGpuDialects(mlir::MLIRContext &context);
} // namespace cuda

} // namespace ingot
