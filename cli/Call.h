// One entry of a loaded library, bound to its arguments.
#pragma once

#include "cli/Commands.h"
#include "cli/Library.h"
#include "cli/Npy.h"

namespace ingot::cli {

class Call {
public:
  enum class MissingInputs {
    Refuse,
    /// Seeded random floats, and ones for the other types, which are safe as indices and masks.
    /// A state that can grow is invented too.
    Invent
  };

  /// Each dimension's extent comes from `dimensions` (NAME=N), else from the inputs' shapes, else
  /// it is the one that the code was tuned for.
  static llvm::Expected<Call> prepare(const ingot_model &model, const CallArguments &arguments,
                                      llvm::ArrayRef<std::string> dimensions,
                                      MissingInputs missing);

  llvm::Error run();

  /// Puts back the states that were given or invented, so that a run after it has the same shapes.
  llvm::Error restoreStates();

  /// The entry's outputs, and then the library's states.
  [[nodiscard]] std::vector<llvm::StringRef> resultNames() const;
  /// Runs, and returns their values.
  llvm::Expected<std::vector<Array>> computeResults() &&;

  [[nodiscard]] ingot_instance *instance() const { return ownedInstance.get(); }
  [[nodiscard]] int64_t entryIndex() const { return index; }
  [[nodiscard]] const ingot_entry_info &entry() const { return *model.entries[index]; }
  [[nodiscard]] llvm::ArrayRef<int64_t> dims() const { return extents; }

private:
  explicit Call(const ingot_model &model) : model(model), ownedInstance(nullptr, model.destroy) {}

  llvm::Error chooseEntry(llvm::StringRef name);
  llvm::Error readInputs(llvm::ArrayRef<std::string> assignments, MissingInputs missing);
  llvm::Error settleDimensions(llvm::ArrayRef<std::string> assignments, MissingInputs missing);
  llvm::Error inventStates();
  llvm::Error allocateTensors();
  llvm::Error check(ingot_status status) const;

  const ingot_model &model;
  Instance ownedInstance;
  int64_t index = 0;
  std::vector<int64_t> extents;
  std::vector<int64_t> stateExtents;
  std::vector<Array> inputs;
  /// Without memory where a state is left as it starts.
  std::vector<Array> states;
  /// For each output, one of these two is in use.
  std::vector<Array> outputs;
  std::vector<ingot_tensor> instanceOutputs;
  std::vector<const void *> inputPointers;
  std::vector<void *> outputPointers;
};

} // namespace ingot::cli
