// Builds a function from the steps of a plan.
#pragma once

#include "compiler/import/paddle/Pruning.h"

namespace ingot::paddle {

/// The variable that holds the argument for `--feed name`.
inline std::string fedVariable(const std::string &name) { return name + "@FED"; }

struct FunctionRequest {
  const Program &program;
  llvm::StringRef file;
  const Plan &plan;
  llvm::ArrayRef<TensorReport> inputs;
  llvm::ArrayRef<std::string> outputs;
  const ImportOptions &options;
};

/// Adds `main` to `module`. Throws `ModelError`.
void addMain(mlir::ModuleOp module, const FunctionRequest &request, SideFile &sideFile);

} // namespace ingot::paddle
