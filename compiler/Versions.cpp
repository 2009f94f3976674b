#include "compiler/Versions.h"

#include "compiler/output/Codegen.h"
#include "compiler/output/Descriptor.h"

#include "llvm/Linker/Linker.h"

namespace ingot {

/// All else follows from the grouped module, which the versions share.
static void makeRoomFor(const Program &other, Program &program) {
  assert(other.weightBytes == program.weightBytes &&
         other.growableBuffers == program.growableBuffers);
  for (auto [own, theirs] : llvm::zip_equal(program.entries, other.entries)) {
    own.scratchBytes = std::max(own.scratchBytes, theirs.scratchBytes);
    own.maxScratchBytes = std::max(own.maxScratchBytes, theirs.maxScratchBytes);
    if (own.maxArenaBytes < 0 || theirs.maxArenaBytes < 0)
      own.maxArenaBytes = own.maxScratchBytes = -1;
  }
  for (auto [own, theirs] : llvm::zip_equal(program.derived, other.derived))
    own.scratchBytes = std::max(own.scratchBytes, theirs.scratchBytes);
}

mlir::FailureOr<Program> Versions::lowerToKernels(const std::optional<cuda::Target> &gpu) {
  assert(!gpu || processors.size() == 1);
  while (others.size() + 1 < processors.size())
    others.emplace_back(first.clone());
  mlir::FailureOr<Program> program = ingot::lowerToKernels(first, processors.front(), gpu);
  if (failed(program))
    return mlir::failure();
  for (auto [module, processor] : llvm::zip_equal(others, processors.drop_front())) {
    mlir::FailureOr<Program> other = ingot::lowerToKernels(*module, processor);
    if (failed(other))
      return mlir::failure();
    makeRoomFor(*other, *program);
  }
  return program;
}

std::unique_ptr<llvm::Module> Versions::lowerToLLVM(llvm::LLVMContext &context) {
  std::unique_ptr<llvm::Module> library = ingot::lowerToLLVM(first, processors.front(), context);
  if (!library)
    return nullptr;
  dedicateTo(*library, processors.front());
  for (auto [number, module, processor] : llvm::enumerate(others, processors.drop_front())) {
    std::unique_ptr<llvm::Module> code = ingot::lowerToLLVM(*module, processor, context);
    if (!code)
      return nullptr;
    dedicateTo(*code, processor);
    for (llvm::Function &function : *code)
      if (!function.isDeclaration())
        function.setName(nameInVersion(function.getName(), number + 1));
    [[maybe_unused]] bool clashes = llvm::Linker::linkModules(*library, std::move(code));
    assert(!clashes && "each version has names of its own");
  }
  return library;
}

} // namespace ingot
