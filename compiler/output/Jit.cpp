#include "compiler/output/Jit.h"

#include "compiler/output/Codegen.h"
#include "compiler/output/LibraryModule.h"
#include "compiler/output/Parts.h"
#include "compiler/output/Weights.h"
#include "runtime/ingot.h"

#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace llvm;

namespace ingot {
namespace {

Expected<std::unique_ptr<MemoryBuffer>> compileObject(Module &module, const Program &program,
                                                      const cpu::Target &target, unsigned jobs) {
  constexpr RuntimeForm form = RuntimeForm::Precompiled;
  dedicateTo(module, target);
  if (Error error = completeLibraryModule(module, program, target, "jit", form))
    return error;
  Expected<std::string> code = generateObject(module, form, jobs);
  if (!code)
    return code.takeError();
  std::string object;
  raw_string_ostream stream(object);
  if (Error error = writeObjectWithWeights(std::move(*code), program, stream))
    return error;
  return MemoryBuffer::getMemBufferCopy(object);
}

Error runFirstEntry(const ingot_model &model, ArrayRef<const void *> inputs,
                    ArrayRef<void *> outputs, unsigned jobs) {
  ingot_instance *instance = nullptr;
  ingot_options options{.size = sizeof options, .threads = jobs};
  ingot_status status = model.create(&options, &instance);
  if (status == INGOT_OK)
    status = model.run(instance, 0, nullptr, inputs.data(), outputs.data());
  std::string message = model.error(instance);
  model.destroy(instance);
  return status == INGOT_OK ? Error::success() : createStringError(Twine(message));
}

} // namespace

Error runOnce(std::unique_ptr<Module> module, const Program &program, const cpu::Target &target,
              ArrayRef<const void *> inputs, ArrayRef<void *> outputs, unsigned jobs) {
  assert(inputs.size() == program.entries.front().inputs.size());
  assert(outputs.size() == program.entries.front().outputs.size());
  // Weights lie at any alignment in a model's file. Kernels accept that; the C interface would not.
  Program unaligned = program;
  for (TensorInfo &input : unaligned.entries.front().inputs)
    input.element = ElementKind::U8;
  Expected<std::unique_ptr<MemoryBuffer>> object = compileObject(*module, unaligned, target, jobs);
  if (!object)
    return object.takeError();

  Expected<std::unique_ptr<orc::LLJIT>> jit = orc::LLJITBuilder().create();
  if (!jit)
    return jit.takeError();
  if (Error error = (*jit)->addObjectFile(std::move(*object)))
    return error;
  Expected<orc::ExecutorAddr> describe = (*jit)->lookup("jit_model");
  if (!describe)
    return describe.takeError();
  return runFirstEntry(*describe->toPtr<const ingot_model *()>()(), inputs, outputs, jobs);
}

} // namespace ingot
