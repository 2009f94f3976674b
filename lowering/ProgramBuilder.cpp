#include "lowering/ProgramBuilder.h"

#include "dialects/ParameterAnalysis.h"
#include "lowering/Lowering.h"
#include "lowering/Signature.h"
#include "lowering/States.h"
#include "lowering/cpu/Schedules.h"
#include "lowering/cuda/Schedules.h"
#include "runtime/cuda/table.h"

using namespace mlir;

namespace ingot {
namespace {

/// Moves each constant and each pure read down to its first use. Some formats list them by name,
/// which must not decide the layout of the weights.
void orderByUse(ModuleOp module) {
  SmallVector<Operation *> users;
  module.walk([&](Operation *op) { users.push_back(op); });
  DenseSet<Operation *> moved;
  for (Operation *user : users)
    for (Value operand : user->getOperands()) {
      Operation *source = operand.getDefiningOp();
      if (isa_and_nonnull<ParameterOp, ConstantOp>(source) && isMemoryEffectFree(source) &&
          moved.insert(source).second)
        source->moveBefore(source->getBlock()->findAncestorOpInBlock(*user));
    }
}

/// The elements that lie before the part that `group` writes, less what is no multiple of `step`.
Extent elementsBeforePart(GroupOp group, int64_t step) {
  if (!group.getInto())
    return 0;
  Extent start = group.getStore().at(Shape(rankOf(group.epilogue()), 0));
  std::vector<Extent::Term> terms = start.terms().vec();
  for (Extent::Term &term : terms)
    term.coefficient -= term.coefficient % step;
  return Extent(std::move(terms));
}

} // namespace

FailureOr<Launch> ProgramBuilder::kernelFor(GroupOp group, const Tuning &tuning) {
  int64_t elementBytes = bytesPerElement(elementOf(group));
  Extent skipped = elementsBeforePart(group, gpuModule ? INGOT_CUDA_ALIGNMENT / elementBytes : 1);
  ExtentAttr store = group.getStoreAttr();
  group.setStore(group.getStore() - skipped);
  FailureOr<Launch> launch = findOrBuildKernel(group, tuning);
  group.setStoreAttr(store);
  if (succeeded(launch))
    launch->resultOffset = skipped * elementBytes;
  return launch;
}

FailureOr<Launch> ProgramBuilder::findOrBuildKernel(GroupOp group, const Tuning &tuning) {
  std::string form;
  llvm::raw_string_ostream stream(form);
  group.print(stream, OpPrintingFlags().useLocalScope().assumeVerified());
  // Entries may tune dimensions of one name differently.
  group->walk([&](Operation *op) {
    forEachDimension(
        op, [&](StringRef name) { stream << ' ' << tuning.typical(Extent::dimension(name)); });
  });
  if (gpuModule)
    for (Value input : group.getInputs())
      stream << ' ' << cuda::alignmentOf(input);
  if (auto found = kernels.find(form); found != kernels.end())
    return found->second;
  unsigned number = program.kernelCount++;
  FailureOr<Launch> launch = gpuModule && cuda::hasKernelFor(group, tuning)
                                 ? cuda::buildKernel(gpuModule, group, number, tuning, *program.gpu)
                                 : cpu::buildKernel(lowered, group, number, target, tuning);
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
    auto name = global->getAttrOfType<StringAttr>(publicNameAttribute);
    MutableParameterInfo info{describeTensor(name ? name.getValue() : symbol, global.getType())};
    for (const Extent &extent : shapeOf(startTypeOf(global)))
      info.startShape.push_back(extent.constant().value_or(-1));
    if (BytesAttr initial = global.getInitialAttr())
      info.initialPosition = place(initial);
    program.mutableParameters.push_back(info);
  }
  return found->second;
}

FailureOr<Program> lowerToKernels(ModuleOp module, const cpu::Target &target,
                                  const std::optional<cuda::Target> &gpu) {
  OwningOpRef<ModuleOp> lowered = ModuleOp::create(module.getLoc());
  orderByUse(module);
  ProgramBuilder builder(module, *lowered, target);
  if (gpu)
    builder.gpuModule = cuda::addGpuModule(*lowered, builder.program.gpu.emplace(GpuProgram{*gpu}));
  declareStates(module, builder);
  for (func::FuncOp entry : module.getOps<func::FuncOp>())
    if (entry.isPublic() && failed(lowerEntry(entry, builder)))
      return failure();
  if (builder.program.entries.empty())
    return module.emitError("the module has no public function to compile");
  if (failed(builder.settables.lowerDerivations()))
    return failure();
  module.getBodyRegion().takeBody(lowered->getBodyRegion());
  return builder.program;
}

} // namespace ingot
