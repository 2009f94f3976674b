// From kernels and host code to LLVM IR, by upstream conversions.
#include "lowering/ToLLVM.h"

#include "dialects/Ops.h"
#include "lowering/Lowering.h"
#include "lowering/cpu/VectorMath.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace ingot {

LogicalResult convertToLLVM(Operation *root, LLVMTypeConverter &types, RewritePatternSet patterns) {
  MLIRContext *context = root->getContext();
  context->loadDialect<cf::ControlFlowDialect, ub::UBDialect>();
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget legal(*context);
  legal.setOpAction(root->getName(), ConversionTarget::LegalizationAction::Legal);
  legal.addLegalDialect("nvvm");
  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyFullConversion(root, legal, std::move(patterns), config);
}

std::unique_ptr<llvm::Module> lowerToLLVM(ModuleOp module, const cpu::Target &target,
                                          llvm::LLVMContext &llvmContext) {
  cpu::expandMath(module, target);
  LLVMTypeConverter types(module.getContext());
  if (failed(convertToLLVM(module, types, RewritePatternSet(module.getContext()))))
    return nullptr;

  std::unique_ptr<llvm::Module> result = translateModuleToLLVMIR(module, llvmContext, "ingot");
  if (result)
    result->setTargetTriple(llvm::Triple(target.triple));
  return result;
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<IngotDialect, arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
                  LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect, ub::UBDialect,
                  vector::VectorDialect>();
  // Lowering runs outside a pass manager too, where nothing else would load these.
  registry.addExtension(+[](MLIRContext *context, IngotDialect *) {
    context->loadDialect<LLVM::LLVMDialect, scf::SCFDialect, vector::VectorDialect>();
  });
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  cuda::registerGpuDialects(registry);
}

} // namespace ingot
