#include "compiler/output/Parts.h"

#include "compiler/output/Codegen.h"
#include "compiler/output/Link.h"
#include "runtime/Embedded.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Support/thread.h"

#include <atomic>

using namespace llvm;

namespace ingot {
namespace {

/// A part costs about as much to set up as a tenth of this many instructions does to compile.
constexpr size_t leastInstructionsInPart = 3000;
constexpr size_t mostParts = 12;
/// LLVM recurses deeply, and a new thread's default may be small.
constexpr unsigned stackBytes = 8 << 20;

/// The part that each kernel belongs to. Part 0 has all else: the runtime and the tables.
struct Partition {
  StringMap<size_t> partOfKernel;
  size_t count = 1;
};

/// Gives the largest kernel that is left to the smallest part.
Partition partition(Module &module) {
  std::vector<std::pair<size_t, StringRef>> kernels;
  size_t total = 0;
  for (Function &function : module)
    if (isDedicated(function))
      total += kernels.emplace_back(function.getInstructionCount(), function.getName()).first;
  std::vector<size_t> sizes(std::min({total / leastInstructionsInPart, kernels.size(), mostParts}));
  Partition result{.count = 1 + sizes.size()};
  if (sizes.empty())
    return result;
  llvm::sort(kernels, std::greater<>());
  for (auto [size, name] : kernels) {
    auto smallest = llvm::min_element(sizes);
    *smallest += size;
    result.partOfKernel[name] = 1 + (smallest - sizes.begin());
  }
  return result;
}

Expected<std::string> generateWhole(Module &module) {
  optimizeKernels(module);
  return generateCode(module, CodeGenFileType::ObjectFile);
}

/// Kernels use no variables but constants, and each part keeps its own copy of those that it needs.
Expected<std::string> generatePart(StringRef bitcode, StringRef name, const Partition &partition,
                                   size_t part) {
  LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<Module> module =
      cantFail(getLazyBitcodeModule(MemoryBufferRef(bitcode, name), context));
  for (Function &function : *module)
    if (!function.isDeclaration() && partition.partOfKernel.lookup(function.getName()) != part)
      function.deleteBody();
  cantFail(module->materializeAll());
  if (GlobalVariable *builtins = module->getNamedGlobal("llvm.compiler.used"); builtins && part > 0)
    builtins->eraseFromParent();
  for (GlobalVariable &table : module->globals())
    if (part > 0 && table.hasInitializer() && table.hasHiddenVisibility())
      table.setLinkage(GlobalValue::InternalLinkage);
  removeUnusedGlobals(*module);
  return generateWhole(*module);
}

void forEachInParallel(size_t count, unsigned jobs, function_ref<void(size_t)> body) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t index = next++; index < count; index = next++)
      body(index);
  };
  size_t threads = std::min<size_t>(hardware_concurrency(jobs).compute_thread_count(), count);
  std::vector<llvm::thread> helpers;
  for (size_t i = 1; i < threads; ++i)
    helpers.emplace_back(std::optional(stackBytes), work);
  work();
  for (llvm::thread &helper : helpers)
    helper.join();
}

} // namespace

Expected<std::string> generateObject(Module &module, RuntimeForm form, unsigned jobs) {
  Partition parts = partition(module);
  if (parts.count == 1 && form == RuntimeForm::Bitcode)
    return generateWhole(module);

  StringSet<> exported;
  for (Function &function : module) {
    if (function.hasLocalLinkage()) {
      function.setLinkage(GlobalValue::ExternalLinkage);
      function.setVisibility(GlobalValue::HiddenVisibility);
    } else if (!function.isDeclaration()) {
      exported.insert(function.getName());
    }
  }
  // A context serves one thread, so each part is read into its own.
  std::string bitcode;
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(module, stream);

  std::vector<std::string> objects(parts.count);
  std::vector<std::string> faults(parts.count);
  forEachInParallel(parts.count, jobs, [&](size_t part) {
    faults[part] =
        toString(generatePart(bitcode, module.getName(), parts, part).moveInto(objects[part]));
  });
  for (const std::string &fault : faults)
    if (!fault.empty())
      return createStringError(fault);
  if (form == RuntimeForm::Precompiled)
    objects.emplace_back(runtimeFor(module.getTargetTriple().getArchName()).object);
  return joinParts(objects, [&](StringRef name) { return exported.contains(name); });
}

} // namespace ingot
