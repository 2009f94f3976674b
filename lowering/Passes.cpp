// The lowering phases as passes for `ingot-opt`.
#include "lowering/Lowering.h"
#include "lowering/ToLLVM.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace ingot {
namespace {

struct LowerToKernelsPass final : PassWrapper<LowerToKernelsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerToKernelsPass)

  LowerToKernelsPass() = default;
  LowerToKernelsPass(const LowerToKernelsPass &other) : PassWrapper(other) {}

  [[nodiscard]] StringRef getArgument() const override { return "ingot-lower-to-kernels"; }
  [[nodiscard]] StringRef getDescription() const override {
    return "Replaces grouped functions by kernels and host code";
  }

  LogicalResult initialize(MLIRContext *context) override {
    if (onGpu)
      cuda::loadGpuDialects(*context);
    return success();
  }

  void runOnOperation() override {
    std::optional<cuda::Target> gpu = onGpu ? cuda::Target::named("sm_80") : std::nullopt;
    if (failed(lowerToKernels(getOperation(), cpu::Target::describe(triple, "", features), gpu)))
      signalPassFailure();
  }

  Option<bool> onGpu{*this, "cuda"};
  Option<std::string> triple{*this, "triple", llvm::cl::init("x86_64-pc-linux-gnu")};
  Option<std::string> features{*this, "features", llvm::cl::init("+avx,+avx2,+fma")};
};

} // namespace

void registerLoweringPasses() {
  registerPass([] { return createPrepareForCpuPass(); });
  registerPass([] { return createPrepareForCudaPass(); });
  registerPass(createFormGroupsPass);
  PassRegistration<LowerToKernelsPass>();
}

} // namespace ingot
