#include "lowering/Settables.h"

#include "lowering/ProgramBuilder.h"
#include "lowering/Signature.h"

using namespace mlir;

namespace ingot {
namespace {

SetVector<GlobalOp> settablesReadBy(func::FuncOp function, SymbolTable &symbols) {
  SetVector<GlobalOp> globals;
  function.walk([&](ParameterOp read) {
    if (auto global = symbols.lookup<GlobalOp>(read.getSymbol());
        global.getKind() == ParameterKind::Settable)
      globals.insert(global);
  });
  return globals;
}

TensorInfo describeSettable(GlobalOp global) {
  auto name = global->getAttrOfType<StringAttr>(publicNameAttribute);
  TensorInfo tensor =
      describeTensor(name ? name.getValue() : global.getSymName(), global.getType());
  if (global->hasAttr(complexAttribute) && !tensor.axes.empty()) {
    tensor.element = tensor.element == ElementKind::F64 ? ElementKind::C128 : ElementKind::C64;
    tensor.axes.pop_back();
  }
  return tensor;
}

int64_t lengthOf(GlobalOp global) { return *bytesOf(global.getType()).constant(); }

} // namespace

SettableSlots::SettableSlots(ModuleOp module, ProgramBuilder &builder) : builder(builder) {
  SymbolTable symbols(module);
  llvm::StringMap<func::FuncOp> derivationOf;
  for (auto function : module.getOps<func::FuncOp>())
    if (auto symbol = function->getAttrOfType<FlatSymbolRefAttr>(derivesAttribute))
      derivationOf[symbol.getValue()] = function;

  std::vector<DerivedInfo> &derived = builder.program.derived;
  auto entries =
      llvm::filter_to_vector(module.getOps<func::FuncOp>(), [](auto f) { return f.isPublic(); });
  for (auto [entry, function] : llvm::enumerate(entries))
    for (GlobalOp global : settablesReadBy(function, symbols)) {
      func::FuncOp derivation = derivationOf.lookup(global.getSymName());
      if (!derivation) {
        addSettable(global, entry).needsFirstValue = true;
        continue;
      }
      DerivedInfo info{{.bytes = lengthOf(global)}};
      SetVector<GlobalOp> sources = settablesReadBy(derivation, symbols);
      for (GlobalOp source : sources) {
        Slot &slot = addSettable(source, entry);
        // A derivation from one source runs only once that has been set.
        slot.needsFirstValue |= sources.size() > 1;
        info.sources.push_back(slot.position);
      }
      Slot slot{true, static_cast<unsigned>(derived.size()), true};
      if (slots.try_emplace(global.getSymName(), slot).second) {
        derived.push_back(info);
        derivations.push_back(derivation);
      }
    }
}

SettableSlots::Slot &SettableSlots::addSettable(GlobalOp global, unsigned entry) {
  std::vector<SettableInfo> &settables = builder.program.settables;
  auto [found, isNew] = slots.try_emplace(
      global.getSymName(), Slot{.position = static_cast<unsigned>(settables.size())});
  if (isNew)
    settables.push_back({{describeSettable(global)}, {.bytes = lengthOf(global)}});
  std::vector<unsigned> &readers = settables[found->second.position].readers;
  if (!llvm::is_contained(readers, entry))
    readers.push_back(entry);
  return found->second;
}

FailureOr<int64_t> SettableSlots::read(StringRef symbol) {
  Program &program = builder.program;
  const Slot &slot = slots.at(symbol);
  if (slot.needsFirstValue) {
    FailureOr<int64_t> position = builder.weightPosition(symbol);
    if (failed(position))
      return failure();
    (slot.isDerived ? program.derived[slot.position].slot : program.settables[slot.position].slot)
        .initialPosition.emplace(*position);
  }
  return slot.position + (slot.isDerived ? std::ssize(program.settables) : 0);
}

LogicalResult SettableSlots::lowerDerivations() {
  Program &program = builder.program;
  size_t entryCount = program.entries.size();
  size_t stepCount = program.steps.size();
  for (auto [function, info] : llvm::zip(derivations, program.derived)) {
    info.function = program.entries.size();
    if (failed(lowerEntry(function, builder)))
      return failure();
    info.arenaBytes = program.entries.back().arenaBytes;
    info.scratchBytes = program.entries.back().scratchBytes;
  }
  // Callers do not see them.
  program.entries.resize(entryCount);
  program.steps.resize(stepCount);
  return success();
}

} // namespace ingot
