#include "compiler/output/Descriptor.h"

#include "compiler/output/Elements.h"
#include "compiler/output/Features.h"
#include "compiler/output/Version.h"
#include "compiler/output/Weights.h"

#include "llvm/IR/Constants.h"

using namespace llvm;

namespace ingot {
namespace {

/// Builds the structs of runtime/ingot.h and runtime/program.h, whose fields are all eight bytes.
class TableBuilder {
public:
  explicit TableBuilder(Module &module) : module(module), context(module.getContext()) {}

  /// The C struct `Record` with these fields: integers, strings or pointers.
  template <typename Record, typename... Fields>
  Constant *record(const Fields &...fields) {
    static_assert(sizeof(Record) == sizeof...(Fields) * sizeof(int64_t));
    return ConstantStruct::getAnon(context, {field(fields)...});
  }

  /// The address of an array that holds the address of `make(item)` for each item.
  template <typename Range, typename Make>
  Constant *list(const Range &items, Make make) {
    SmallVector<Constant *> addresses;
    for (const auto &item : items)
      addresses.push_back(addressOf(make(item)));
    auto *type = ArrayType::get(PointerType::getUnqual(context), addresses.size());
    return addressOf(ConstantArray::get(type, addresses));
  }

  Constant *characters(StringRef text) { return ConstantDataArray::getString(context, text); }

  GlobalVariable *newGlobal(Constant *value) {
    auto *global = new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                      GlobalValue::PrivateLinkage, value, "table");
    global->setAlignment(module.getDataLayout().getABITypeAlign(value->getType()));
    return global;
  }

  void define(StringRef declared, Constant *value) {
    GlobalVariable *declaration = module.getGlobalVariable(declared);
    GlobalVariable *definition = newGlobal(value);
    definition->takeName(declaration);
    declaration->replaceAllUsesWith(definition);
    declaration->eraseFromParent();
  }

private:
  Constant *addressOf(Constant *value) {
    GlobalVariable *&global = globals[value];
    if (!global)
      global = newGlobal(value);
    return global;
  }

  Constant *field(Constant *pointer) { return pointer; }
  Constant *field(StringRef text) { return addressOf(characters(text)); }
  Constant *field(std::integral auto number) {
    return ConstantInt::getSigned(Type::getInt64Ty(context), static_cast<int64_t>(number));
  }

  Module &module;
  LLVMContext &context;
  DenseMap<Constant *, GlobalVariable *> globals;
};

Constant *describeTensors(TableBuilder &tables, const std::vector<TensorInfo> &tensors) {
  return tables.list(tensors, [&](const TensorInfo &tensor) {
    Constant *axes = tables.list(tensor.axes, [&](const AxisInfo &axis) {
      return tables.record<ingot_axis_info>(axis.text, axis.fixed.value_or(-1),
                                            axis.dimension ? int64_t{*axis.dimension} : -1);
    });
    const ElementFacts &element = factsOf(tensor.element);
    return tables.record<ingot_tensor_info>(tensor.name, element.code, element.bytes,
                                            tensor.ownedByInstance, tensor.axes.size(), axes);
  });
}

Constant *describeEntry(TableBuilder &tables, const EntryInfo &entry) {
  Constant *dimensions = tables.list(entry.dimensions, [&](const DimensionInfo &dimension) {
    return tables.record<ingot_dimension_info>(dimension.name, dimension.min, dimension.opt,
                                               dimension.max);
  });
  Constant *inputs = describeTensors(tables, entry.inputs);
  Constant *outputs = describeTensors(tables, entry.outputs);
  return tables.record<ingot_entry_info>(entry.name, entry.dimensions.size(), dimensions,
                                         entry.inputs.size(), inputs, entry.outputs.size(), outputs,
                                         entry.arenaBytes, entry.scratchBytes, entry.maxArenaBytes,
                                         entry.maxScratchBytes);
}

Constant *describeModel(TableBuilder &tables, Module &module, const Program &program,
                        const cpu::Target &target, StringRef name) {
  GlobalVariable *nameText = tables.newGlobal(tables.characters(name));
  nameText->setSection(nameSection);
  Constant *entries = tables.list(
      program.entries, [&](const EntryInfo &entry) { return describeEntry(tables, entry); });
  Constant *steps = tables.list(program.steps, [&](const StepInfo &step) {
    Constant *nodes =
        tables.list(step.nodes, [&](const std::string &node) { return tables.characters(node); });
    return tables.record<ingot_step_info>(step.entry, step.kernel, step.description,
                                          step.nodes.size(), nodes, step.flops, step.bytes);
  });
  auto runtime = [&](const char *function) {
    return module.getFunction(std::string("ingot_rt_") + function);
  };
  return tables.record<ingot_model>(
      int64_t{INGOT_MODEL_VERSION}, nameText, "Ingot " INGOT_VERSION, target.triple, target.cpu,
      program.weightBytes, program.kernelCount, program.entries.size(), entries,
      program.steps.size(), steps, runtime("create"), runtime("clone"), runtime("destroy"),
      runtime("error"), runtime("shapes"), runtime("reserve"), runtime("run"), runtime("threads"),
      runtime("profile"), program.externalWeights.has_value(),
      program.externalWeights.value_or(ExternalWeights()).fingerprint);
}

Constant *describeProgram(TableBuilder &tables, Module &module, const Program &program,
                          const cpu::Target &target) {
  Constant *entries = tables.list(seq(program.entries.size()), [&](size_t index) {
    return tables.record<ingot_entry_code>(
        module.getFunction("ingot_plan_" + std::to_string(index)),
        module.getFunction("ingot_run_" + std::to_string(index)));
  });
  Constant *parameters =
      tables.list(program.mutableParameters, [&](const MutableParameterInfo &parameter) {
        return tables.record<ingot_mutable_parameter>(parameter.bytes,
                                                      parameter.initialPosition.value_or(-1));
      });
  std::vector<ingot_feature> required = requiredFeatures(target);
  Constant *features = tables.list(required, [&](const ingot_feature &feature) {
    return tables.record<ingot_feature>(feature.name, feature.leaf, feature.subleaf, feature.word,
                                        feature.bit, feature.state);
  });
  Constant *null = ConstantPointerNull::get(PointerType::getUnqual(module.getContext()));
  const std::optional<ExternalWeights> &external = program.externalWeights;
  auto ifExternal = [&](StringRef name) { return external ? module.getFunction(name) : null; };
  return tables.record<ingot_program>(
      entries, external ? null : addWeightsPlaceholder(module), ifExternal("ingot_rt_map_weights"),
      ifExternal("ingot_rt_unmap_weights"), external ? external->fileName : "",
      storedBytes(program), program.mutableParameters.size(), parameters, program.growableBuffers,
      required.size(), features);
}

} // namespace

void defineDescriptor(Module &module, const Program &program, const cpu::Target &target,
                      StringRef name) {
  TableBuilder tables(module);
  tables.define("ingot_rt_model", describeModel(tables, module, program, target, name));
  tables.define("ingot_rt_program", describeProgram(tables, module, program, target));
}

} // namespace ingot
