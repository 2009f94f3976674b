// One schedule for each kind of anchor. Each fills a kernel and says what it does.
#pragma once

#include "lowering/cuda/Kernel.h"

namespace ingot::cuda {

/// On a float32 `matmul`: tensor cores compute it, with its operands rounded to this type.
constexpr llvm::StringLiteral operandsAttribute = "rounded_to";

void scheduleMap(Kernel &k);
void scheduleConcat(Kernel &k, ConcatOp op);
/// The kernel that runtime/cuda/table.h describes.
void scheduleCopy(Kernel &k);
void scheduleProduct(Kernel &k, MatMulOp op);
void scheduleAttention(Kernel &k, AttentionOp op);
/// A depthwise convolution or a pool.
void scheduleWindow(Kernel &k, mlir::Operation *op);
void scheduleReduce(Kernel &k, ReduceOp op);
void scheduleSoftmax(Kernel &k, SoftmaxOp op);
void scheduleLayerNorm(Kernel &k, LayerNormOp op);
void scheduleCumulate(Kernel &k, CumulateOp op);
/// These two have a thread go through many elements, so they suit only some sizes.
bool suitsGpu(ScatterOp op, const Tuning &tuning);
bool suitsGpu(ArgSortOp op);
void scheduleScatter(Kernel &k, ScatterOp op);
void scheduleArgSort(Kernel &k, ArgSortOp op);

/// Adds a `gpu.module` with the kernel that copies.
mlir::Operation *addGpuModule(mlir::ModuleOp module, GpuProgram &program);
/// A group that has none runs on the host.
bool hasKernelFor(GroupOp group, const Tuning &tuning);
Launch buildKernel(mlir::Operation *gpuModule, GroupOp group, unsigned number, const Tuning &tuning,
                   GpuProgram &program);

} // namespace ingot::cuda
