// The lowering phases as passes for `ingot-opt`.
#include "lowering/Lowering.h"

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
    return "Replaces grouped functions by CPU kernels and host code";
  }

  void runOnOperation() override {
    if (failed(lowerToKernels(getOperation(), cpu::Target::describe(triple, "", features))))
      signalPassFailure();
  }

  Option<std::string> triple{*this, "triple", llvm::cl::init("x86_64-pc-linux-gnu")};
  Option<std::string> features{*this, "features", llvm::cl::init("+avx,+avx2,+fma")};
};

} // namespace

void registerLoweringPasses() {
  registerPass([] { return createPrepareForCpuPass(); });
  registerPass(createFormGroupsPass);
  PassRegistration<LowerToKernelsPass>();
}

} // namespace ingot
