// What `ingot inspect` tells of the models, without compiling them.
#pragma once

#include "compiler/Savings.h"
#include "compiler/import/Entries.h"

namespace ingot {

struct ModelFacts {
  /// Empty for a lone model.
  std::string entry;
  ModelReport report;
  /// Absent if the model does not get through the passes.
  std::optional<Savings> savings;
};

struct LibraryFacts {
  std::vector<ModelFacts> models;
  std::vector<TensorReport> states;
  std::vector<TensorReport> settables;
  /// Why the models cannot be put together, if each alone can be imported.
  std::string problem;
};

llvm::Expected<LibraryFacts> inspect(const Entries &entries, const ImportOptions &options,
                                     const PreparationOptions &preparation);

} // namespace ingot
