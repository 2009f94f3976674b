// The parts of `ingot compile` that other commands share.
#pragma once

#include "cli/Commands.h"
#include "compiler/Compiler.h"
#include "compiler/CustomFiles.h"
#include "compiler/output/StagedFile.h"
#include "runtime/ingot.h"

namespace ingot::cli {

/// Also reads the files of `--const`, and loads those of `--custom-op` into `custom`, which the
/// result points to.
llvm::Expected<ImportOptions> readImportOptions(const ModelArguments &model, llvm::StringRef triple,
                                                CustomOperators &custom);

/// All but the outputs and the name.
llvm::Expected<CompileOptions> readOptions(const ModelArguments &model, const CodeArguments &code,
                                           CustomOperators &custom);

/// A model that is compiled and loaded for one command.
struct TemporaryLibrary {
  static llvm::Expected<TemporaryLibrary>
  compile(const Entries &source, const ModelArguments &model, const CodeArguments &code);

  /// Adds where the weights are, if they were too large to embed.
  [[nodiscard]] CallArguments withWeights(CallArguments call) const;

  const ingot_model &model;
  StagedFile weights;
};

} // namespace ingot::cli
