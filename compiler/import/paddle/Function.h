// Builds a function from the steps of a plan.
#pragma once

#include "compiler/import/paddle/Pruning.h"
#include "dialects/GraphBuilder.h"

namespace ingot::paddle {

/// The variable that holds the argument for `--feed name`.
inline std::string fedVariable(const std::string &name) { return name + "@FED"; }

/// Whether `value` is unwritten, or the number that Paddle 2 gives to a Python variable that is.
bool isUnassigned(GraphBuilder &builder, mlir::Value value);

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
