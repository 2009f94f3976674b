#include "lowering/ProgramBuilder.h"

#include "lowering/Lowering.h"
#include "lowering/Signature.h"
#include "lowering/cpu/Schedules.h"

using namespace mlir;

namespace ingot {

FailureOr<cpu::Launch> ProgramBuilder::kernelFor(GroupOp group, const Tuning &tuning) {
  std::string form;
  llvm::raw_string_ostream stream(form);
  group.print(stream, OpPrintingFlags().useLocalScope().assumeVerified());
  if (auto found = kernels.find(form); found != kernels.end())
    return found->second;
  FailureOr<cpu::Launch> launch =
      cpu::buildKernel(lowered, group, program.kernelCount++, target, tuning);
  if (succeeded(launch))
    kernels[form] = *launch;
  return launch;
}

int64_t ProgramBuilder::place(BytesAttr bytes) {
  auto position = static_cast<int64_t>(llvm::alignTo(program.weightBytes, 64));
  auto [found, isNew] = positions.try_emplace(bytes, position);
  if (isNew) {
    program.weights.push_back(
        {bytes.getFile().str(), bytes.getOffset(), bytes.getLength(), position});
    program.weightBytes = position + bytes.getLength();
  }
  return found->second;
}

FailureOr<int64_t> ProgramBuilder::weightPosition(StringRef symbol) {
  auto global = symbols.lookup<GlobalOp>(symbol);
  if (!global.getInitialAttr())
    return global.emitError() << "the parameter '" << symbol << "' has no value";
  return place(global.getInitialAttr());
}

int64_t ProgramBuilder::mutableNumber(StringRef symbol) {
  auto [found, isNew] = mutableNumbers.try_emplace(symbol, program.mutableParameters.size());
  if (isNew) {
    auto global = symbols.lookup<GlobalOp>(symbol);
    MutableParameterInfo info{describeTensor(symbol, global.getType(), {}),
                              bytesOf(global.getType()).constant().value_or(0)};
    if (BytesAttr initial = global.getInitialAttr())
      info.initialPosition = place(initial);
    program.mutableParameters.push_back(info);
  }
  return found->second;
}

FailureOr<Program> lowerToKernels(ModuleOp module, const cpu::Target &target) {
  OwningOpRef<ModuleOp> lowered = ModuleOp::create(module.getLoc());
  ProgramBuilder builder(module, *lowered, target);
  for (func::FuncOp entry : module.getOps<func::FuncOp>())
    if (entry.isPublic() && failed(lowerEntry(entry, builder)))
      return failure();
  if (builder.program.entries.empty())
    return module.emitError("the module has no public function to compile");
  module.getBodyRegion().takeBody(lowered->getBodyRegion());
  return builder.program;
}

} // namespace ingot
