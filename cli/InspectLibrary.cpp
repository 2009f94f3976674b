#include "cli/InspectLibrary.h"

#include "cli/Library.h"
#include "cli/Text.h"
#include "compiler/import/Import.h"
#include "compiler/output/Elements.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace ingot::cli {
namespace {

json::Object libraryTensorJson(const ingot_tensor_info &tensor) {
  auto extent = [](const ingot_axis_info &axis) {
    return axis.extent >= 0 ? json::Value(axis.extent) : jsonText(axis.text);
  };
  return json::Object{{"name", jsonText(tensor.name)},
                      {"type", elementFacts[tensor.element].name},
                      {"shape", jsonArray(axesOf(tensor), extent)},
                      {"owned_by_instance", tensor.owned_by_instance != 0}};
}

std::optional<int64_t> maxArenaBytes(const ingot_entry_info &entry) {
  if (entry.max_arena_bytes < 0)
    return std::nullopt;
  return entry.max_arena_bytes;
}

std::optional<std::string> weightsFingerprint(const ingot_model &model) {
  if (!hasExternalWeights(model))
    return std::nullopt;
  return utohexstr(model.weights_fingerprint, /*LowerCase=*/true, 16);
}

json::Object dimensionJson(const ingot_dimension_info &item) {
  return json::Object{
      {"name", jsonText(item.name)}, {"min", item.min}, {"opt", item.opt}, {"max", item.max}};
}

json::Object entryJson(const ingot_entry_info &entry) {
  return json::Object{{"name", jsonText(entry.name)},
                      {"dimensions", jsonArray(dimensionsOf(entry), dimensionJson)},
                      {"inputs", jsonArray(inputsOf(entry), libraryTensorJson)},
                      {"outputs", jsonArray(outputsOf(entry), libraryTensorJson)},
                      {"arena_bytes", entry.arena_bytes},
                      {"max_arena_bytes", maxArenaBytes(entry)},
                      {"scratch_bytes", entry.scratch_bytes}};
}

json::Object hostStepJson(const ingot_step_info *step) {
  return json::Object{{"description", jsonText(step->description)},
                      {"nodes", jsonArray(nodesOf(*step), jsonText)},
                      {"copied_bytes", step->host_copy_bytes}};
}

json::Object libraryJson(StringRef path, const ingot_model &model) {
  return json::Object{{"kind", "library"},
                      {"file", jsonText(path)},
                      {"name", jsonText(model.name)},
                      {"compiler", jsonText(model.compiler)},
                      {"triple", jsonText(model.triple)},
                      {"cpu", jsonText(model.cpu)},
                      {"gpu", gpuOf(model)},
                      {"host_steps", jsonArray(hostStepsOf(model), hostStepJson)},
                      {"kernels", model.kernel_count},
                      {"weight_bytes", model.weight_bytes},
                      {"external_weights", hasExternalWeights(model)},
                      {"weights_fingerprint", weightsFingerprint(model)},
                      {"entries", jsonArray(entriesOf(model), entryJson)},
                      {"states", jsonArray(statesOf(model), libraryTensorJson)},
                      {"state_dimensions", jsonArray(stateDimensionsOf(model), dimensionJson)},
                      {"settable", jsonArray(settablesOf(model), libraryTensorJson)}};
}

void printLibrary(StringRef path, const ingot_model &model) {
  auto tensorRow = [](const ingot_tensor_info &tensor) {
    return std::vector<std::string>{tensor.name, formatType(tensor),
                                    tensor.owned_by_instance ? "shape depends on data" : ""};
  };
  auto dimensionRow = [](const ingot_dimension_info &item) {
    return std::vector<std::string>{
        item.name, formatv("{0} to {1}, tuned for {2}", item.min, item.max, item.opt)};
  };
  outs() << formatv("{0}: library '{1}' from {2}, for {3} on {4}\n{5}, {6} of weights\n",
                    printable(path), model.name, model.compiler, gpuOf(model).value_or(model.cpu),
                    model.triple, formatCount(model.kernel_count, "kernel"),
                    formatBytes(model.weight_bytes));
  if (std::optional<std::string> fingerprint = weightsFingerprint(model))
    outs() << "The weights are external, with the fingerprint " << *fingerprint << '\n';
  for (const ingot_entry_info &entry : entriesOf(model)) {
    outs() << formatv("\nEntry '{0}': {1} of arena, and {2} of scratch for each thread\n",
                      printable(entry.name), formatBytes(entry.arena_bytes),
                      formatBytes(entry.scratch_bytes));
    if (std::optional<int64_t> bytes = maxArenaBytes(entry); bytes && entry.dimension_count > 0)
      outs() << "No call needs more than " << formatBytes(*bytes) << " of arena\n";
    printSection("Dimensions", "ll", dimensionsOf(entry), dimensionRow);
    printSection("Inputs", "lll", inputsOf(entry), tensorRow);
    printSection("Outputs", "lll", outputsOf(entry), tensorRow);
  }
  printSection("On the host", "lll", hostStepsOf(model), [](const ingot_step_info *step) {
    return std::vector<std::string>{step->description,
                                    formatBytes(step->host_copy_bytes) + " copied",
                                    join(nodesOf(*step), ", ")};
  });
  printSection("States", "lll", statesOf(model), tensorRow);
  printSection("Dimensions of states", "ll", stateDimensionsOf(model), dimensionRow);
  printSection("Settable parameters", "lll", settablesOf(model), tensorRow);
}

} // namespace

Error inspectLibrary(const InspectArguments &arguments) {
  if (arguments.model.changesModel() || !arguments.model.dimensions.empty())
    return make_error<UsageError>(importFlags +
                                  " and --dim apply to a model, not to a compiled library");
  if (arguments.values || arguments.kernels)
    return make_error<UsageError>(
        "--values and --kernels apply to a model, not to a compiled library");
  if (!arguments.graph.empty())
    return make_error<UsageError>("--graph draws a model, not a compiled library; give it the "
                                  "model, and the library's times with --profile");
  if (arguments.code.isGiven())
    return make_error<UsageError>("--target, --gpu-arch, --cpu, --precision and --no-winograd "
                                  "apply to a model, not to a compiled library");
  Expected<const ingot_model &> model = loadLibrary(arguments.model.paths.front());
  if (!model)
    return model.takeError();
  if (arguments.weights.isGiven())
    if (Error error = createInstance(*model, 1, arguments.weights).takeError())
      return error;
  if (arguments.json) {
    printJson(libraryJson(arguments.model.paths.front(), *model));
    return Error::success();
  }
  printLibrary(arguments.model.paths.front(), *model);
  if (arguments.weights.verify)
    outs() << "\nThe weights file fits this library, and its checksum is right\n";
  return Error::success();
}

} // namespace ingot::cli
