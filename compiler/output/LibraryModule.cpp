#include "compiler/output/LibraryModule.h"

#include "compiler/LineBreak.h"
#include "compiler/output/Codegen.h"
#include "compiler/output/Descriptor.h"
#include "compiler/output/Exports.h"
#include "runtime/Embedded.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace ingot {
namespace {

/// The runtime measures inputs from their dimensions alone.
Error checkInputs(const EntryInfo &entry) {
  for (const TensorInfo &input : entry.inputs)
    for (const AxisInfo &axis : input.axes)
      if (!axis.fixed && !axis.dimension)
        return createStringError("input '" + input.name + "' has the extent " + axis.text +
                                 "; an input's extents are numbers or single dimensions");
  return Error::success();
}

Error verify(const Module &module) {
  std::string faults;
  raw_string_ostream stream(faults);
  if (verifyModule(module, &stream))
    return createStringError("internal error: invalid LLVM IR: " + withLineBreaks(faults));
  return Error::success();
}

MemoryBufferRef runtimeBitcode(const Module &module) {
  return {runtimeFor(module.getTargetTriple().getArchName()).bitcode, "runtime"};
}

void declareRuntime(Module &module) {
  std::unique_ptr<Module> runtime =
      cantFail(getLazyBitcodeModule(runtimeBitcode(module), module.getContext()));
  for (GlobalValue &value : runtime->global_values()) {
    if (value.hasLocalLinkage() || !value.getName().starts_with("ingot_rt_"))
      continue;
    if (auto *function = dyn_cast<Function>(&value))
      module.getOrInsertFunction(value.getName(), function->getFunctionType(),
                                 function->getAttributes());
    else
      module.getOrInsertGlobal(value.getName(), value.getValueType());
    module.getNamedValue(value.getName())->setVisibility(GlobalValue::HiddenVisibility);
  }
}

void showTablesToRuntime(Module &module) {
  for (StringRef name : {"ingot_rt_model", "ingot_rt_program"}) {
    GlobalValue *table = module.getNamedValue(name);
    table->setLinkage(GlobalValue::ExternalLinkage);
    table->setVisibility(GlobalValue::HiddenVisibility);
  }
}

void linkRuntime(Module &module) {
  std::unique_ptr<Module> runtime =
      cantFail(parseBitcodeFile(runtimeBitcode(module), module.getContext()));
  // Calls of compiler builtins appear only during code generation.
  SmallVector<GlobalValue *> builtins;
  for (Function &function : *runtime)
    if (!function.isDeclaration() && function.getName().starts_with("__"))
      builtins.push_back(&function);
  appendToCompilerUsed(*runtime, builtins);

  [[maybe_unused]] bool failed = Linker::linkModules(module, std::move(runtime));
  assert(!failed && "lowering defines none of the runtime's names");
}

void internalize(Module &module) {
  for (GlobalValue &value : module.global_values())
    if (!value.isDeclaration() && value.hasExternalLinkage())
      value.setLinkage(GlobalValue::InternalLinkage);
}

} // namespace

Error completeLibraryModule(Module &module, const Program &program,
                            ArrayRef<cpu::Target> processors, StringRef name, RuntimeForm form) {
  for (const EntryInfo &entry : program.entries)
    if (Error error = checkInputs(entry))
      return error;
  if (Error error = verify(module))
    return error;

  module.setModuleIdentifier(name);
  module.setSourceFileName(name);
  if (form == RuntimeForm::Bitcode)
    linkRuntime(module);
  else
    declareRuntime(module);
  internalize(module);
  defineDescriptor(module, program, processors, name);
  defineExports(module, program, name);
  if (form == RuntimeForm::Precompiled)
    showTablesToRuntime(module);
  removeUnusedGlobals(module);
  return Error::success();
}

} // namespace ingot
