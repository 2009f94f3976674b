// From the `gpu.module` to LLVM IR, by upstream conversions.
#include "lowering/Emitter.h"
#include "lowering/Lowering.h"
#include "lowering/ScalarOps.h"
#include "lowering/ToLLVM.h"
#include "lowering/cpu/VectorMath.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"

using namespace mlir;

namespace ingot {
namespace {

/// The OpenCL function that stands for `op`, if one has to. LLVM's own `frem` is not exact on a
/// GPU.
std::optional<StringRef> libraryFunctionOf(Operation *op) {
  if (isa<arith::RemFOp>(op))
    return "fmod";
  if (isa<math::PowFOp>(op))
    return "pow";
  if (isa<math::SinOp, math::CosOp, math::TanOp, math::AsinOp, math::AcosOp, math::AtanOp,
          math::SinhOp, math::CoshOp, math::AsinhOp, math::AcoshOp, math::AtanhOp>(op) ||
      (isa<math::ExpOp, math::LogOp, math::ErfOp, math::TanhOp>(op) &&
       !getElementTypeOrSelf(op->getResult(0)).isF32()))
    return op->getName().stripDialect();
  return std::nullopt;
}

Value callForEachLane(gpu::GPUModuleOp module, Operation *op, StringRef name) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type given = getElementTypeOrSelf(op->getResult(0));
  // libclc's remainder of floats is wrong for denormal numbers. That of doubles is exact for them.
  Type type = isa<arith::RemFOp>(op) ? b.getF64Type() : given;
  std::string symbol = llvm::formatv("_Z{0}{1}{2}", name.size(), name,
                                     std::string(op->getNumOperands(), type.isF32() ? 'f' : 'd'));
  auto function =
      declareFunction(module, symbol, type, SmallVector<Type>(op->getNumOperands(), type));
  auto vector = dyn_cast<VectorType>(op->getResult(0).getType());
  auto call = [&](int64_t lane) {
    auto arguments = llvm::map_to_vector(op->getOperands(), [&](Value x) {
      return emitCast(b, vector ? vector::ExtractOp::create(b, x, lane) : x, given, type);
    });
    // Its power of doubles overflows on the way with a vast exponent. This one gives the same.
    if (isa<math::PowFOp>(op) && type.isF64())
      for (auto [kind, bound] : {std::pair(BinaryKind::Min, 0x1p80), {BinaryKind::Max, -0x1p80}})
        arguments[1] = emitBinary(b, kind, type, arguments[1], emitNumber(b, type, bound));
    return emitCast(b, LLVM::CallOp::create(b, function, arguments).getResult(), type, given);
  };
  if (!vector)
    return call(0);
  auto lanes = llvm::map_to_vector(llvm::seq(vector.getNumElements()), call);
  return vector::FromElementsOp::create(b, vector, lanes);
}

} // namespace

void cuda::registerGpuDialects(DialectRegistry &registry) {
  registerGPUDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

void cuda::loadGpuDialects(MLIRContext &context) {
  context.loadDialect<gpu::GPUDialect, NVVM::NVVMDialect>();
}

std::unique_ptr<llvm::Module> lowerGpuKernelsToLLVM(ModuleOp module,
                                                    llvm::LLVMContext &llvmContext) {
  gpu::GPUModuleOp kernels = *module.getOps<gpu::GPUModuleOp>().begin();
  kernels->remove();
  OwningOpRef<gpu::GPUModuleOp> owner(kernels);
  kernels.walk([&](Operation *op) {
    if (std::optional<StringRef> name = libraryFunctionOf(op)) {
      op->getResult(0).replaceAllUsesWith(callForEachLane(kernels, op, *name));
      op->erase();
    }
  });
  // The common functions are the CPU's own formulas, with the same errors.
  cpu::expandMath(kernels, {.hasFma = true});

  LLVMTypeConverter types(module.getContext());
  configureGpuToNVVMTypeConverter(types);
  RewritePatternSet patterns(module.getContext());
  // At the lowest benefit, its calls of NVIDIA's libdevice give way to LLVM's intrinsics.
  populateGpuToNVVMConversionPatterns(types, patterns, /*benefit=*/0);
  if (failed(convertToLLVM(kernels, types, std::move(patterns))))
    return nullptr;
  return translateModuleToLLVMIR(kernels, llvmContext, "kernels");
}

} // namespace ingot
