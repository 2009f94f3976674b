// Host code whose tensors lie in a GPU's memory. runtime/cuda/table.h has its services.
#include "lowering/RunFunction.h"
#include "runtime/cuda/table.h"

using namespace mlir;

namespace ingot {

void RunFunction::copy(Value to, Value from, const Extent &bytes) {
  if (builder.program.gpu)
    e.callService("ingot_rt_cuda_copy", {}, {to, from, e.valueOf(bytes)});
  else
    e.copy(to, from, bytes);
}

Value RunFunction::download(int64_t copy, Value from, const Extent &bytes) {
  int64_t &copies = builder.program.gpu->hostCopies;
  copies = std::max(copies, copy + 1);
  // The runtime puts the real cause of a failure in the place of this status.
  return unlessNull(e.callService("ingot_rt_cuda_download", e.pointerType(),
                                  {e.int32(copy), from, e.valueOf(bytes)}));
}

Value RunFunction::onHost(Value tensor) {
  if (!builder.program.gpu)
    return addresses.at(tensor);
  // A counted loop then never waits for the GPU.
  if (auto constant = tensor.getDefiningOp<ConstantOp>())
    return e.constantBytes(bytesIn(cast<DenseIntOrFPElementsAttr>(constant.getValue())));
  return download(0, addresses.at(tensor), bytesOf(tensor.getType()));
}

Value RunFunction::constantOnGpu(StringRef bytes) {
  std::string &all = builder.program.gpu->constants;
  all.resize(llvm::alignTo(all.size(), INGOT_CUDA_ALIGNMENT));
  Extent position = std::ssize(all);
  all += bytes;
  return e.advance(e.callService("ingot_rt_cuda_constants", e.pointerType(), {}), position);
}

void RunFunction::launchOnGpu(GroupOp group, const Launch &launch, const Values &tensors) {
  Value step = recordStep(group, launch);
  Value flag = launch.checksIndices ? e.callService("ingot_rt_cuda_flag", e.pointerType(), step)
                                    : LLVM::ZeroOp::create(e, e.pointerType());
  Value blocks = prepareLaunch(group, launch, tensors, flag);
  e.callService("ingot_rt_cuda_launch", {},
                {e.int32(*launch.gpuKernel), launchArguments, blocks, step});
}

void RunFunction::launchWithCopies(GroupOp group, const Launch &launch, const Values &tensors) {
  Values copies;
  Extent copied;
  for (auto [input, address] : llvm::zip(group.getInputs(), tensors)) {
    copies.push_back(download(std::ssize(copies), address, bytesOf(input.getType())));
    copied += bytesOf(input.getType());
  }
  // The kernel may write only a part of its result.
  Extent bytes = bytesOf(group.getType());
  Value earlier = group.getInto() ? tensors.back() : LLVM::ZeroOp::create(e, e.pointerType());
  copies.push_back(download(std::ssize(copies), earlier, bytes));
  launchOnCpu(group, launch, copies);
  e.tryService("ingot_rt_cuda_upload", {tensors.back(), copies.back(), e.valueOf(bytes)});
  copied += bytes * (group.getInto() ? 2 : 1);
  builder.program.steps.back().hostCopyBytes = entry.tuning.typical(copied);
}

} // namespace ingot
