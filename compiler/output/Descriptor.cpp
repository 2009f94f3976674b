#include "compiler/output/Descriptor.h"

#include "compiler/output/Elements.h"
#include "compiler/output/Features.h"
#include "compiler/output/TableBuilder.h"
#include "compiler/output/Targets.h"
#include "compiler/output/Version.h"
#include "compiler/output/Weights.h"
#include "runtime/cuda/table.h"
#include "runtime/custom.h"
#include "runtime/setters.h"
#include "runtime/state.h"

using namespace llvm;

namespace ingot {
namespace {

Constant *describeTensor(TableBuilder &tables, const TensorInfo &tensor) {
  Constant *axes = tables.list(tensor.axes, [&](const AxisInfo &axis) {
    return tables.record<ingot_axis_info>(axis.text, axis.fixed.value_or(-1),
                                          axis.dimension ? int64_t{*axis.dimension} : -1);
  });
  const ElementFacts &element = factsOf(tensor.element);
  return tables.record<ingot_tensor_info>(tensor.name, element.code, element.bytes,
                                          tensor.ownedByInstance, tensor.axes.size(), axes);
}

Constant *describeTensor(TableBuilder &tables, const NamedTensorInfo &named) {
  return describeTensor(tables, named.tensor);
}

template <typename Info>
Constant *describeTensors(TableBuilder &tables, const std::vector<Info> &tensors) {
  return tables.list(tensors, [&](const Info &info) { return describeTensor(tables, info); });
}

Constant *describeDimensions(TableBuilder &tables, const std::vector<DimensionInfo> &dimensions) {
  return tables.list(dimensions, [&](const DimensionInfo &dimension) {
    return tables.record<ingot_dimension_info>(dimension.name, dimension.min, dimension.opt,
                                               dimension.max);
  });
}

Constant *describeEntry(TableBuilder &tables, const EntryInfo &entry) {
  Constant *dimensions = describeDimensions(tables, entry.dimensions);
  Constant *inputs = describeTensors(tables, entry.inputs);
  Constant *outputs = describeTensors(tables, entry.outputs);
  return tables.record<ingot_entry_info>(entry.name, entry.dimensions.size(), dimensions,
                                         entry.inputs.size(), inputs, entry.outputs.size(), outputs,
                                         entry.arenaBytes, entry.scratchBytes, entry.maxArenaBytes,
                                         entry.maxScratchBytes);
}

Constant *describeModel(TableBuilder &tables, const Program &program,
                        ArrayRef<cpu::Target> processors, StringRef name) {
  GlobalVariable *nameText = tables.newGlobal(tables.characters(name));
  nameText->setSection(nameSection);
  Constant *entries = tables.list(
      program.entries, [&](const EntryInfo &entry) { return describeEntry(tables, entry); });
  Constant *steps = tables.list(program.steps, [&](const StepInfo &step) {
    Constant *nodes =
        tables.list(step.nodes, [&](const std::string &node) { return tables.characters(node); });
    return tables.record<ingot_step_info>(step.entry, step.kernel, step.description,
                                          step.nodes.size(), nodes, step.flops, step.bytes,
                                          step.hostCopyBytes.value_or(-1));
  });
  Constant *parameters = describeTensors(tables, program.settables);
  Constant *states = describeTensors(tables, program.states);
  Constant *stateDimensions = describeDimensions(tables, program.stateDimensions);
  auto runtime = [&](StringRef function) { return tables.symbol("ingot_rt_" + function); };
  return tables.record<ingot_model>(
      int64_t{INGOT_MODEL_VERSION}, nameText, "Ingot " INGOT_VERSION, processors.front().triple,
      namesOf(processors), program.weightBytes, program.kernelCount, program.entries.size(),
      entries, program.steps.size(), steps, runtime("create"), runtime("clone"), runtime("destroy"),
      runtime("error"), runtime("shapes"), runtime("reserve"), runtime("run"), runtime("threads"),
      runtime("profile"), program.externalWeights.has_value(),
      program.externalWeights.value_or(ExternalWeights()).fingerprint, program.settables.size(),
      parameters, program.states.size(), states, program.stateDimensions.size(), stateDimensions,
      runtime("set_parameter"), runtime("reset_state"), runtime("get_state"), runtime("set_state"),
      runtime("trace"), program.gpu ? program.gpu->target.name() : "", runtime("chosen_cpu"),
      !program.customNodes.empty() || program.mutableParameters.size() > program.states.size());
}

/// The address of the `ingot_setters_table`, or null if the library needs none.
Constant *describeSetters(TableBuilder &tables, const Program &program) {
  std::vector<SlotInfo> all = slotsOf(program);
  if (all.empty())
    return tables.null();
  Constant *slots = tables.list(all, [&](const SlotInfo &slot) {
    return tables.record<ingot_setter_slot>(slot.bytes, slot.initialPosition.value_or(-1));
  });
  Constant *derivations = tables.list(program.derived, [&](const DerivedInfo &derived) {
    Constant *sources =
        tables.list(derived.sources, [&](unsigned slot) { return tables.record<int64_t>(slot); });
    return tables.record<ingot_derivation>(derived.function, derived.arenaBytes,
                                           derived.scratchBytes, derived.sources.size(), sources);
  });
  return tables.addressOf(tables.record<ingot_setters_table>(all.size(), slots, derivations));
}

/// The address of the `ingot_state_table`, or null if the library needs none.
Constant *describeState(TableBuilder &tables, const Program &program) {
  if (program.mutableParameters.empty())
    return tables.null();
  Constant *parameters =
      tables.list(program.mutableParameters, [&](const MutableParameterInfo &parameter) {
        Constant *shape = ConstantDataArray::get(tables.null()->getContext(), parameter.startShape);
        return tables.record<ingot_mutable_parameter>(
            tables.addressOf(describeTensor(tables, parameter.tensor)),
            parameter.initialPosition.value_or(-1), tables.addressOf(shape));
      });
  return tables.addressOf(
      tables.record<ingot_state_table>(program.mutableParameters.size(), parameters));
}

Constant *describeAttribute(TableBuilder &tables, LLVMContext &context,
                            const CustomAttributeInfo &attribute) {
  auto numbers = [&](const auto &items) {
    return items.empty() ? tables.null() : tables.addressOf(ConstantDataArray::get(context, items));
  };
  std::vector<int64_t> lengths;
  lengths.reserve(attribute.strings.size());
  for (const std::string &text : attribute.strings)
    lengths.push_back(std::ssize(text));
  Constant *strings = tables.list(attribute.strings, [&](auto &x) { return tables.characters(x); });
  Constant *tensor = tables.null();
  if (const std::optional<CustomTensorInfo> &given = attribute.tensor)
    tensor = tables.addressOf(
        tables.record<ingot_op_tensor>(factsOf(given->element).code, given->shape.size(),
                                       numbers(given->shape), numbers(given->words)));
  Constant *integers = numbers(attribute.integers);
  Constant *floats = numbers(attribute.floats);
  Constant *stringBytes = numbers(lengths);
  return tables.record<ingot_op_attribute>(
      attribute.name, attribute.floats.size(), integers, floats, lengths.size(),
      lengths.empty() ? tables.null() : strings, stringBytes, tensor);
}

/// The address of the `ingot_custom_table`, or null if the library needs none.
Constant *describeCustom(TableBuilder &tables, Module &module, const Program &program) {
  if (program.customNodes.empty())
    return tables.null();
  LLVMContext &context = module.getContext();
  Constant *nodes = tables.list(program.customNodes, [&](const CustomNodeInfo &node) {
    Constant *attributes = tables.list(
        node.attributes, [&](auto &x) { return describeAttribute(tables, context, x); });
    Constant *view = tables.addressOf(tables.record<ingot_op_node>(
        node.name, node.inputCount, node.outputCount, node.attributes.size(), attributes));
    Constant *op = module.getOrInsertGlobal(node.symbol, Type::getInt64Ty(context));
    return tables.record<ingot_custom_node>(op, node.op, view);
  });
  return tables.addressOf(tables.record<ingot_custom_table>(program.customNodes.size(), nodes));
}

/// The address of the `ingot_cuda_table`, or null in a library for the CPU.
Constant *describeGpu(TableBuilder &tables, const std::optional<GpuProgram> &gpu) {
  if (!gpu)
    return tables.null();
  Constant *kernels = tables.list(gpu->kernels, [&](const GpuKernelInfo &kernel) {
    return tables.record<ingot_cuda_kernel>(kernel.name, kernel.threads, kernel.argumentCount);
  });
  return tables.addressOf(tables.record<ingot_cuda_table>(
      gpu->ptx, gpu->target.architecture, gpu->target.leastDriver, gpu->kernels.size(), kernels,
      gpu->constants, gpu->constants.size(), gpu->hostCopies));
}

Constant *describeVersion(TableBuilder &tables, const Program &program,
                          const cpu::Target &processor, size_t number) {
  Constant *entries =
      tables.list(seq(program.entries.size() + program.derived.size()), [&](size_t index) {
        auto function = [&](const std::string &name) {
          return tables.symbol(nameInVersion(name + std::to_string(index), number));
        };
        bool isDerivation = index >= program.entries.size();
        return tables.record<ingot_entry_code>(
            isDerivation ? tables.null() : function("ingot_plan_"), function("ingot_run_"));
      });
  std::vector<ingot_feature> required = requiredFeatures(processor);
  Constant *features = tables.list(required, [&](const ingot_feature &feature) {
    return tables.record<ingot_feature>(feature.name, feature.leaf, feature.subleaf, feature.word,
                                        feature.bit, feature.state);
  });
  return tables.record<ingot_version>(processor.cpu, required.size(), features, entries);
}

Constant *describeProgram(TableBuilder &tables, Module &module, const Program &program,
                          ArrayRef<cpu::Target> processors) {
  Constant *versions = tables.list(seq(processors.size()), [&](size_t number) {
    return describeVersion(tables, program, processors[number], number);
  });
  Constant *null = tables.null();
  Constant *setters = describeSetters(tables, program);
  Constant *state = describeState(tables, program);
  Constant *custom = describeCustom(tables, module, program);
  Constant *cuda = describeGpu(tables, program.gpu);
  auto part = [&](Constant *table, StringRef name) {
    return table == null ? null : tables.symbol("ingot_rt_" + name + "_part");
  };
  bool hasNames = !program.settables.empty() || !program.states.empty();
  const std::optional<ExternalWeights> &external = program.externalWeights;
  auto ifExternal = [&](StringRef name) { return external ? module.getFunction(name) : null; };
  return tables.record<ingot_program>(
      processors.size(), versions, external ? null : addWeightsPlaceholder(module),
      ifExternal("ingot_rt_map_weights"), ifExternal("ingot_rt_unmap_weights"),
      external ? external->fileName : "", storedBytes(program), program.growableBuffers,
      part(cuda, "cuda"), part(setters, "setters"), part(state, "state"), part(custom, "custom"),
      setters, state, custom, hasNames ? tables.symbol("ingot_rt_named_checks") : null,
      program.gpu ? tables.symbol("ingot_rt_cuda_device") : null, cuda);
}

} // namespace

std::string nameInVersion(StringRef function, size_t number) {
  return number == 0 ? function.str() : (function + ".version" + Twine(number)).str();
}

void defineDescriptor(Module &module, const Program &program, ArrayRef<cpu::Target> processors,
                      StringRef name) {
  TableBuilder tables(module);
  tables.define("ingot_rt_model", describeModel(tables, program, processors, name));
  tables.define("ingot_rt_program", describeProgram(tables, module, program, processors));
}

} // namespace ingot
