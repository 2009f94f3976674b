#include "compiler/output/Ptx.h"

#include "compiler/output/Codegen.h"
#include "runtime/Embedded.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;

namespace ingot {
namespace {

/// Schedules have chosen the vectors. This unrolls their short loops and tidies their addressing.
constexpr StringLiteral pipeline =
    "always-inline,globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "correlated-propagation,loop-mssa(loop-rotate,licm),loop-unroll<O3>,early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg)";

std::unique_ptr<TargetMachine> createMachine(const cuda::Target &target) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // It would read three elements as four, past the end of a caller's tensor.
    cl::getRegisteredOptions()
        .lookup("disable-nvptx-load-store-vectorizer")
        ->addOccurrence(0, "", "true");
  });
  Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, target.name(), "+ptx" + std::to_string(target.ptxVersion),
                                {}, std::nullopt));
}

/// libclc indexes its tables by such conversions, even of a NaN whose result it then drops.
void saturateConversions(Function &function) {
  for (Instruction &conversion : make_early_inc_range(instructions(function))) {
    if (!isa<FPToSIInst, FPToUIInst>(conversion))
      continue;
    IRBuilder<> builder(&conversion);
    conversion.replaceAllUsesWith(builder.CreateIntrinsic(
        conversion.getType(),
        isa<FPToSIInst>(conversion) ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat,
        conversion.getOperand(0)));
    conversion.eraseFromParent();
  }
}

void linkMathematics(Module &kernels) {
  std::unique_ptr<Module> library = cantFail(
      getLazyBitcodeModule(MemoryBufferRef(gpuMathBitcode(), "libclc"), kernels.getContext()));
  library->setTargetTriple(kernels.getTargetTriple());
  library->setDataLayout(kernels.getDataLayout());
  [[maybe_unused]] bool failed =
      Linker::linkModules(kernels, std::move(library), Linker::LinkOnlyNeeded);
  assert(!failed && "kernels define none of its names");
  for (Function &function : kernels) {
    if (function.isDeclaration() || function.getCallingConv() == CallingConv::PTX_Kernel)
      continue;
    saturateConversions(function);
    function.setLinkage(GlobalValue::InternalLinkage);
    function.removeFnAttr("target-features");
    function.removeFnAttr(Attribute::NoInline);
    function.addFnAttr(Attribute::AlwaysInline);
  }
}

} // namespace

Expected<std::string> generatePtx(Module &kernels, const cuda::Target &target) {
  std::unique_ptr<TargetMachine> machine = createMachine(target);
  kernels.setTargetTriple(machine->getTargetTriple());
  kernels.setDataLayout(machine->createDataLayout());
  linkMathematics(kernels);
  runPipeline(kernels, machine.get(), pipeline);
  Expected<std::string> text = generateCode(kernels, *machine, CodeGenFileType::AssemblyFile);
  if (size_t place = text ? text->find(".extern") : std::string::npos; place != std::string::npos)
    return createStringError("internal error: the PTX needs " + text->substr(place, 80));
  return text;
}

} // namespace ingot
