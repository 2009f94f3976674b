#include "compiler/transforms/Startup.h"

using namespace mlir;

namespace ingot {

func::FuncOp findStartup(ModuleOp module) {
  // An entry may have taken the name, and then the startup function's has a number after it.
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPrivate() && !function.isExternal() &&
        function.getName().starts_with(startupName))
      return function;
  return {};
}

SmallVector<Operation *> opsFeeding(ArrayRef<SetParameterOp> writes) {
  llvm::SetVector<Operation *> needed(writes.begin(), writes.end());
  for (size_t next = 0; next < needed.size(); ++next) {
    Operation *op = needed[next];
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (Operation *source = operand.getDefiningOp();
            source && source->getBlock() == op->getBlock())
          needed.insert(source);
    });
  }
  SmallVector<Operation *> ordered = needed.takeVector();
  llvm::sort(ordered, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ordered;
}

} // namespace ingot
