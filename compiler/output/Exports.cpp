#include "compiler/output/Exports.h"

#include "compiler/output/Names.h"

#include "llvm/IR/IRBuilder.h"

using namespace llvm;

namespace ingot {
namespace {

/// Writes one exported function, which calls one of the runtime's.
class ExportBuilder {
public:
  ExportBuilder(Module &module, const Twine &name, StringRef runtimeName, size_t pointers)
      : ExportBuilder(module, name, runtimeName,
                      SmallVector<Type *>(pointers, PointerType::getUnqual(module.getContext()))) {}

  ExportBuilder(Module &module, const Twine &name, StringRef runtimeName,
                ArrayRef<Type *> parameters)
      : builder(module.getContext()), callee(module.getFunction(runtimeName)) {
    // A kernel or a static function of the runtime may happen to have this name.
    if (GlobalValue *other = module.getNamedValue(name.str()))
      other->setName(name + ".local");
    auto *type = FunctionType::get(callee->getReturnType(), parameters, false);
    function = Function::Create(type, GlobalValue::ExternalLinkage, name, module);
    function->setDoesNotThrow();
    function->setUWTableKind(UWTableKind::Default);
    builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));
  }

  Value *nextParameter() { return function->getArg(used++); }

  SmallVector<Value *> nextParameters(size_t count) {
    return map_to_vector(seq(count), [&](size_t) { return nextParameter(); });
  }

  /// A struct of dimensions is laid out as the array that the runtime takes.
  Value *nextDims(const EntryInfo &entry) {
    return entry.dimensions.empty() ? ConstantPointerNull::get(builder.getPtrTy())
                                    : nextParameter();
  }

  Value *array(ArrayRef<Value *> pointers) {
    Type *pointer = builder.getPtrTy();
    Value *memory = builder.CreateAlloca(ArrayType::get(pointer, pointers.size()));
    for (auto [index, item] : enumerate(pointers))
      builder.CreateStore(item, advance(memory, index));
    return memory;
  }

  /// The `count` pointers that are left. The last parameter stands for all that are on the stack.
  Value *gatherRest(size_t count) {
    Type *pointer = builder.getPtrTy();
    Value *memory = builder.CreateAlloca(ArrayType::get(pointer, count));
    size_t index = 0;
    while (used + 1 < function->arg_size())
      builder.CreateStore(nextParameter(), advance(memory, index++));
    function->addParamAttr(used, Attribute::getWithByValType(
                                     builder.getContext(), ArrayType::get(pointer, count - index)));
    builder.CreateMemCpy(advance(memory, index), Align(8), nextParameter(), Align(8),
                         (count - index) * 8);
    return memory;
  }

  Value *advance(Value *pointers, size_t count) {
    return builder.CreateConstInBoundsGEP1_64(builder.getPtrTy(), pointers, count);
  }

  Value *integer(size_t number) { return builder.getInt64(number); }

  void returnCall(ArrayRef<Value *> arguments) {
    Value *result = builder.CreateCall(callee, arguments);
    if (result->getType()->isVoidTy())
      builder.CreateRetVoid();
    else
      builder.CreateRet(result);
  }

private:
  IRBuilder<> builder;
  Function *callee;
  Function *function;
  unsigned used = 0;
};

size_t countDims(const EntryInfo &entry) { return entry.dimensions.empty() ? 0 : 1; }

void exportUnchanged(Module &module, const Twine &name, StringRef runtimeName) {
  ArrayRef<Type *> parameters = module.getFunction(runtimeName)->getFunctionType()->params();
  ExportBuilder forward(module, name, runtimeName, parameters);
  forward.returnCall(forward.nextParameters(parameters.size()));
}

void exportRun(Module &module, const Twine &name, const EntryInfo &entry, size_t index) {
  // LLVM takes quadratic time over a long list of parameters. Both ABIs put those after the eighth
  // on the stack in order, just as they would an array that is passed by value.
  constexpr size_t longList = 64;
  constexpr size_t mostInRegisters = 8;
  if (size_t tensors = entry.inputs.size() + entry.outputs.size(); tensors > longList) {
    ExportBuilder run(module, name, "ingot_rt_run", mostInRegisters + 1);
    Value *instance = run.nextParameter();
    Value *dims = run.nextDims(entry);
    Value *all = run.gatherRest(tensors);
    run.returnCall(
        {instance, run.integer(index), dims, all, run.advance(all, entry.inputs.size())});
    return;
  }
  ExportBuilder run(module, name, "ingot_rt_run",
                    1 + countDims(entry) + entry.inputs.size() + entry.outputs.size());
  run.returnCall({run.nextParameter(), run.integer(index), run.nextDims(entry),
                  run.array(run.nextParameters(entry.inputs.size())),
                  run.array(run.nextParameters(entry.outputs.size()))});
}

void exportShapes(Module &module, const Twine &name, const EntryInfo &entry, size_t index) {
  ExportBuilder shapes(module, name, "ingot_rt_shapes", 3 + countDims(entry));
  shapes.returnCall({shapes.nextParameter(), shapes.integer(index), shapes.nextDims(entry),
                     shapes.nextParameter(), shapes.nextParameter()});
}

void exportReserve(Module &module, const Twine &name, const Program &program) {
  ExportBuilder reserve(module, name, "ingot_rt_reserve_all",
                        1 + count_if(program.entries, countDims));
  Value *instance = reserve.nextParameter();
  SmallVector<Value *> dims = map_to_vector(
      program.entries, [&](const EntryInfo &entry) { return reserve.nextDims(entry); });
  reserve.returnCall({instance, reserve.array(dims)});
}

} // namespace

void defineExports(Module &module, const Program &program, StringRef name) {
  for (StringRef function : {"create", "clone", "destroy", "error", "set_parameter", "reset_state",
                             "get_state", "set_state"})
    exportUnchanged(module, name + "_" + function, ("ingot_rt_" + function).str());
  exportUnchanged(module, name + "_model", "ingot_rt_describe");
  exportReserve(module, name + "_reserve", program);
  std::vector<std::string> suffixes = entrySuffixes(program);
  for (auto [index, entry] : enumerate(program.entries)) {
    exportRun(module, name + "_run" + suffixes[index], entry, index);
    exportShapes(module, name + "_shapes" + suffixes[index], entry, index);
  }
}

} // namespace ingot
