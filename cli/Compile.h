// Compiling for the commands that run a model.
#pragma once

#include "cli/Call.h"
#include "compiler/Compiler.h"
#include "compiler/output/StagedFile.h"

namespace ingot::cli {

/// A model that is compiled and loaded for one command.
struct TemporaryLibrary {
  static llvm::Expected<TemporaryLibrary>
  compile(const Entries &source, const ModelArguments &model, const CodeArguments &code);

  /// Every input must be given.
  [[nodiscard]] llvm::Expected<Call> prepare(CallArguments call) const;

  const ingot_model &model;
  /// In use if they were too large to embed.
  StagedFile weights;
};

} // namespace ingot::cli
