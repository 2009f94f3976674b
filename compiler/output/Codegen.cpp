#include "compiler/output/Codegen.h"

#include "compiler/LineBreak.h"
#include "compiler/output/HostPieces.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;

namespace ingot {
namespace {

/// Kernels arrive vectorised and unrolled, so this only tidies their addressing. It leaves their
/// loops as they are, and neither reorders nor contracts floating-point arithmetic.
constexpr StringLiteral kernelPipeline = "sroa,early-cse,instcombine<no-verify-fixpoint>,"
                                         "simplifycfg,loop-mssa(loop-rotate,licm),"
                                         "early-cse<memssa>,simplifycfg";

std::unique_ptr<TargetMachine> createMachine(const Triple &triple) {
  TargetOptions options;
  options.FunctionSections = true;
  options.DataSections = true;
  options.UseInitArray = true;
  return std::unique_ptr<TargetMachine>(findBackend(triple).createTargetMachine(
      triple, baselineCpu(triple), "", options, Reloc::PIC_, CodeModel::Small));
}

/// Only the functions of `dedicateTo` have it.
constexpr StringLiteral widthAttribute = "prefer-vector-width";

struct Optimizer {
  explicit Optimizer(TargetMachine *machine) : builder(machine) {
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
  }

  PassBuilder builder;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
};

/// Without a handler, LLVM prints an error and ends the process.
struct ErrorCollector final : DiagnosticHandler {
  explicit ErrorCollector(std::string &errors) : stream(errors) {}

  bool handleDiagnostics(const DiagnosticInfo &diagnostic) override {
    if (diagnostic.getSeverity() == DS_Error) {
      DiagnosticPrinterRawOStream printer(stream);
      diagnostic.print(printer);
      stream << '\n';
    }
    return true;
  }

  raw_string_ostream stream;
};

} // namespace

void runPipeline(Module &module, TargetMachine *machine, StringRef pipeline) {
  Optimizer optimizer(machine);
  ModulePassManager passes;
  cantFail(optimizer.builder.parsePassPipeline(passes, pipeline));
  passes.run(module, optimizer.modules);
}

const Target &findBackend(const Triple &triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
  });
  std::string error;
  return *TargetRegistry::lookupTarget(triple, error);
}

StringRef baselineCpu(const Triple &triple) { return triple.isAArch64() ? "generic" : "x86-64"; }

void dedicateTo(Module &module, const cpu::Target &target) {
  Triple triple(target.triple);
  std::unique_ptr<TargetMachine> machine = createMachine(triple);
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  cutHostCodeIntoPieces(module);

  std::string vectorBits = std::to_string(target.vectorBits);
  for (Function &function : module) {
    function.setDoesNotThrow();
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", target.cpu);
    function.addFnAttr("target-features", target.features);
    function.addFnAttr(widthAttribute, vectorBits);
    function.addFnAttr("min-legal-vector-width", vectorBits);
    // Debuggers and profilers walk the stack through kernels.
    function.setUWTableKind(UWTableKind::Default);
  }
  runPipeline(module, machine.get(), "always-inline,globaldce");
}

bool isDedicated(const Function &function) {
  return !function.isDeclaration() && function.hasFnAttribute(widthAttribute);
}

void optimizeKernels(Module &module) {
  std::unique_ptr<TargetMachine> machine = createMachine(module.getTargetTriple());
  Optimizer optimizer(machine.get());
  FunctionPassManager passes;
  cantFail(optimizer.builder.parsePassPipeline(passes, kernelPipeline));
  for (Function &function : module)
    if (isDedicated(function))
      passes.run(function, optimizer.functions);
}

void removeUnusedGlobals(Module &module) { runPipeline(module, nullptr, "globaldce"); }

Expected<std::string> generateCode(Module &module, CodeGenFileType type) {
  std::unique_ptr<TargetMachine> machine = createMachine(module.getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  return generateCode(module, *machine, type);
}

Expected<std::string> generateCode(Module &module, TargetMachine &machine, CodeGenFileType type) {
  LLVMContext &context = module.getContext();
  std::string errors;
  std::unique_ptr<DiagnosticHandler> previous = context.getDiagnosticHandler();
  context.setDiagnosticHandler(std::make_unique<ErrorCollector>(errors));

  SmallString<0> code;
  raw_svector_ostream stream(code);
  legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);

  context.setDiagnosticHandler(std::move(previous));
  if (!errors.empty())
    return createStringError("code generation failed: " +
                             withLineBreaks(StringRef(errors).rtrim()));
  return std::string(code);
}

} // namespace ingot
