// One schedule for each kind of anchor. Each fills a kernel and says what it does.
#pragma once

#include "lowering/ChainGroups.h"
#include "lowering/cpu/Kernel.h"

namespace ingot::cpu {

void scheduleMap(Kernel &k);
void scheduleContraction(Kernel &k, PackedMatMulOp op);
/// A depthwise convolution or a pool.
void scheduleWindow(Kernel &k, mlir::Operation *op);
void scheduleChain(Kernel &k, const Chain &chain);
void scheduleConcat(Kernel &k, ConcatOp op);
void scheduleReduce(Kernel &k, ReduceOp op);
void scheduleSoftmax(Kernel &k, SoftmaxOp op);
void scheduleLayerNorm(Kernel &k, LayerNormOp op);
void scheduleAttention(Kernel &k, AttentionOp op);
void scheduleCumulate(Kernel &k, CumulateOp op);
void scheduleScatter(Kernel &k, ScatterOp op);
void scheduleArgSort(Kernel &k, ArgSortOp op);
void scheduleSuppress(Kernel &k, SuppressOp op);
void scheduleWinogradConv(Kernel &k, WinogradConvOp op);

/// Adds the kernel for `group` to `module`, or reports why there is none.
mlir::FailureOr<Launch> buildKernel(mlir::ModuleOp module, GroupOp group, unsigned number,
                                    const Target &target, const Tuning &tuning);

} // namespace ingot::cpu
