#include "lowering/cpu/Schedules.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

LogicalResult scheduleAnchor(Kernel &k, Operation *anchor) {
  llvm::TypeSwitch<Operation *>(anchor)
      .Case([&](PackedMatMulOp op) { scheduleContraction(k, op); })
      .Case<ConvOp, PoolOp>([&](Operation *op) { scheduleWindow(k, op); })
      .Case([&](ConcatOp op) { scheduleConcat(k, op); })
      .Case([&](ReduceOp op) { scheduleReduce(k, op); })
      .Case([&](SoftmaxOp op) { scheduleSoftmax(k, op); })
      .Case([&](LayerNormOp op) { scheduleLayerNorm(k, op); })
      .Case([&](AttentionOp op) { scheduleAttention(k, op); })
      .Case([&](CumulateOp op) { scheduleCumulate(k, op); })
      .Case([&](ScatterOp op) { scheduleScatter(k, op); })
      .Case([&](ArgSortOp op) { scheduleArgSort(k, op); })
      .Case([&](SuppressOp op) { scheduleSuppress(k, op); })
      .Case([&](WinogradConvOp op) { scheduleWinogradConv(k, op); });
  if (k.launch.description.empty())
    return anchor->emitOpError(
        "has no CPU kernel in this form; ingot-prepare-for-cpu gives it one");
  return success();
}

} // namespace

FailureOr<Launch> buildKernel(ModuleOp module, GroupOp group, unsigned number, const Target &target,
                              const Tuning &tuning) {
  Operation *anchor = group.anchor();
  std::string name = kernelName(group, number);
  auto b = OpBuilder::atBlockEnd(module.getBody());
  Type pointer = LLVM::LLVMPointerType::get(b.getContext());
  auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                          {pointer, b.getI64Type(), pointer});
  auto function =
      LLVM::LLVMFuncOp::create(b, b.getUnknownLoc(), name, type, LLVM::Linkage::Internal);
  function.addEntryBlock(b);

  Kernel k(group, function, target, tuning);
  if (!anchor)
    scheduleMap(k);
  else if (std::optional<Chain> chain = Chain::of(group))
    scheduleChain(k, *chain);
  else if (failed(scheduleAnchor(k, anchor)))
    return failure();
  LLVM::ReturnOp::create(k, ValueRange());
  return k.launch;
}

} // namespace ingot::cpu
