// Loads a compiled library, knowing only its descriptor.
#pragma once

#include "cli/Commands.h"
#include "runtime/ingot.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace ingot::cli {

/// Whether there is one file, which holds machine code and so is no model.
bool isCompiled(const ModelArguments &arguments);

/// The options that only an import can follow, for a message.
constexpr llvm::StringLiteral importFlags =
    "--shape, --const, --fetch, --feed, --state, --settable, --custom-op";

constexpr llvm::StringLiteral weightsNeedLibrary =
    "--weights-file and --verify-weights apply to a compiled library, not to a model";

/// The library stays loaded until the process ends.
llvm::Expected<const ingot_model &> loadLibrary(llvm::StringRef path);

using Instance = std::unique_ptr<ingot_instance, void (*)(ingot_instance *)>;

llvm::Expected<Instance> createInstance(const ingot_model &model, int64_t threads,
                                        const WeightsArguments &weights);

inline bool hasExternalWeights(const ingot_model &model) { return model.external_weights != 0; }

/// One of the descriptor's lists, as a range of references.
template <typename Item>
auto items(const Item *const *list, int64_t count) {
  return llvm::make_pointee_range(llvm::ArrayRef(list, count));
}

inline auto entriesOf(const ingot_model &model) { return items(model.entries, model.entry_count); }
inline auto dimensionsOf(const ingot_entry_info &entry) {
  return items(entry.dimensions, entry.dimension_count);
}
inline auto inputsOf(const ingot_entry_info &entry) {
  return items(entry.inputs, entry.input_count);
}
inline auto outputsOf(const ingot_entry_info &entry) {
  return items(entry.outputs, entry.output_count);
}
inline auto statesOf(const ingot_model &model) { return items(model.states, model.state_count); }
inline auto stateDimensionsOf(const ingot_model &model) {
  return items(model.state_dimensions, model.state_dimension_count);
}
inline auto settablesOf(const ingot_model &model) {
  return items(model.parameters, model.parameter_count);
}
inline auto axesOf(const ingot_tensor_info &tensor) { return items(tensor.axes, tensor.rank); }
inline std::vector<llvm::StringRef> nodesOf(const ingot_step_info &step) {
  return {step.nodes, step.nodes + step.node_count};
}

/// As `float32[batch, 3]`.
std::string formatType(const ingot_tensor_info &tensor);

/// The processor whose version of the code this machine runs; empty if it can run none.
llvm::StringRef chosenCpuOf(const ingot_model &model);
/// As "sm_80", unless the library runs on the CPU.
std::optional<llvm::StringRef> gpuOf(const ingot_model &model);
/// The steps that a library for a GPU runs on the host.
std::vector<const ingot_step_info *> hostStepsOf(const ingot_model &model);

} // namespace ingot::cli
