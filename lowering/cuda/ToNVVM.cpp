// From the `gpu.module` to LLVM IR, by upstream conversions.
#include "lowering/Lowering.h"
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
  Type type = getElementTypeOrSelf(op->getResult(0));
  std::string symbol = llvm::formatv("_Z{0}{1}{2}", name.size(), name,
                                     std::string(op->getNumOperands(), type.isF32() ? 'f' : 'd'));
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(symbol);
  if (!function) {
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    function = LLVM::LLVMFuncOp::create(
        top, module.getLoc(), symbol,
        LLVM::LLVMFunctionType::get(type, SmallVector<Type>(op->getNumOperands(), type)));
  }
  auto vector = dyn_cast<VectorType>(op->getResult(0).getType());
  if (!vector)
    return LLVM::CallOp::create(b, function, op->getOperands()).getResult();
  auto lanes = llvm::map_to_vector(llvm::seq(vector.getNumElements()), [&](int64_t lane) -> Value {
    auto arguments = llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
      return vector::ExtractOp::create(b, operand, lane);
    });
    return LLVM::CallOp::create(b, function, arguments).getResult();
  });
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
