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
    Invent
  };

  /// Each dimension's extent comes from `dimensions` (NAME=N), else from the inputs' shapes, else
  /// it is the one that the code was tuned for.
  static llvm::Expected<Call> prepare(const ingot_model &model, const CallArguments &arguments,
                                      llvm::ArrayRef<std::string> dimensions,
                                      MissingInputs missing);

  llvm::Error run();

  /// The results of the last run, in the entry's order.
  llvm::Expected<std::vector<Array>> takeOutputs() &&;

  [[nodiscard]] ingot_instance *instance() const { return ownedInstance.get(); }
  [[nodiscard]] int64_t entryIndex() const { return index; }
  [[nodiscard]] const ingot_entry_info &entry() const { return *model.entries[index]; }
  [[nodiscard]] llvm::ArrayRef<int64_t> dims() const { return extents; }

private:
  explicit Call(const ingot_model &model) : model(model), ownedInstance(nullptr, model.destroy) {}

  llvm::Error chooseEntry(llvm::StringRef name);
  llvm::Error readInputs(llvm::ArrayRef<std::string> assignments, MissingInputs missing);
  llvm::Error settleDimensions(llvm::ArrayRef<std::string> assignments);
  llvm::Error allocateTensors();
  llvm::Error check(ingot_status status) const;

  const ingot_model &model;
  Instance ownedInstance;
  int64_t index = 0;
  std::vector<int64_t> extents;
  std::vector<Array> inputs;
  /// For each output, one of these two is in use.
  std::vector<Array> outputs;
  std::vector<ingot_tensor> instanceOutputs;
  std::vector<const void *> inputPointers;
  std::vector<void *> outputPointers;
};

} // namespace ingot::cli
