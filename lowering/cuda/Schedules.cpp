#include "lowering/cuda/Schedules.h"

#include "dialects/ParameterAnalysis.h"
#include "lowering/ChainGroups.h"
#include "lowering/ToLLVM.h"
#include "runtime/cuda/table.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingot::cuda {

Operation *addGpuModule(ModuleOp module, GpuProgram &program) {
  loadGpuDialects(*module.getContext());
  auto b = OpBuilder::atBlockEnd(module.getBody());
  auto gpuModule = gpu::GPUModuleOp::create(b, b.getUnknownLoc(), "kernels");
  Tuning tuning({});
  Kernel k(gpuModule, {}, "ingot_copy", tuning);
  scheduleCopy(k);
  program.kernels.push_back(k.close());
  return gpuModule;
}

bool hasKernelFor(GroupOp group, const Tuning &tuning) {
  llvm::StringSet<> dimensions;
  group->walk([&](Operation *op) {
    forEachDimension(op, [&](StringRef name) { dimensions.insert(name); });
  });
  if (group.getInputs().size() + 2 + dimensions.size() > INGOT_CUDA_MOST_ARGUMENTS ||
      Chain::of(group))
    return false;
  Operation *anchor = group.anchor();
  return !anchor || llvm::TypeSwitch<Operation *, bool>(anchor)
                        .Case<MatMulOp, ConcatOp, ReduceOp, SoftmaxOp, LayerNormOp, CumulateOp>(
                            [](Operation *) { return true; })
                        .Case([&](ScatterOp op) { return suitsGpu(op, tuning); })
                        .Case([](ArgSortOp op) { return suitsGpu(op); })
                        .Case([](AttentionOp op) { return elementOf(op).isF32(); })
                        .Default([](Operation *op) { return channelwiseWindowOf(op).has_value(); });
}

Launch buildKernel(Operation *gpuModule, GroupOp group, unsigned number, const Tuning &tuning,
                   GpuProgram &program) {
  Kernel k(gpuModule, group, kernelName(group, number), tuning);
  if (Operation *anchor = group.anchor())
    llvm::TypeSwitch<Operation *>(anchor)
        .Case([&](MatMulOp op) { scheduleProduct(k, op); })
        .Case([&](AttentionOp op) { scheduleAttention(k, op); })
        .Case([&](ConcatOp op) { scheduleConcat(k, op); })
        .Case([&](ReduceOp op) { scheduleReduce(k, op); })
        .Case([&](SoftmaxOp op) { scheduleSoftmax(k, op); })
        .Case([&](LayerNormOp op) { scheduleLayerNorm(k, op); })
        .Case([&](CumulateOp op) { scheduleCumulate(k, op); })
        .Case([&](ScatterOp op) { scheduleScatter(k, op); })
        .Case([&](ArgSortOp op) { scheduleArgSort(k, op); })
        .Default([&](Operation *op) { scheduleWindow(k, op); });
  else
    scheduleMap(k);
  k.launch.gpuKernel = program.kernels.size();
  program.kernels.push_back(k.close());
  return k.launch;
}

} // namespace ingot::cuda
