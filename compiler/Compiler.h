// Takes a model through every phase, to files.
#pragma once

#include "compiler/import/Import.h"
#include "lowering/Lowering.h"

#include <functional>

namespace ingot {

/// The text forms are in the order of the phases that they follow.
enum class OutputKind {
  Imported,
  Optimized,
  Kernels,
  LLVM,
  Assembly,
  Object,
  StaticLibrary,
  SharedLibrary
};

enum class WeightsPlace { BySize, Embedded, External };

struct CompileOptions {
  std::string model;
  ImportOptions import;
  /// The files that `import` was read from.
  std::vector<std::string> otherSources;
  PreparationOptions preparation;
  cpu::Target target;

  /// The prefix of the C names.
  std::string name;
  OutputKind kind = OutputKind::SharedLibrary;
  std::string output;
  /// Neither is written if its path is empty.
  std::string header;
  std::string depfile;
  WeightsPlace weights = WeightsPlace::BySize;
  /// Where external weights go; see `defaultWeightsFile`.
  std::string weightsFile;

  /// Told what the compiler is about to do, as in "generating code".
  std::function<void(llvm::StringRef)> onPhase = [](llvm::StringRef) {};
};

/// Beside the file that `output` is or leads to, where a shared library looks unless it is told.
std::string defaultWeightsFile(llvm::StringRef output);

/// Writes all of the outputs, or on failure none. The program is empty if `kind` stops before
/// kernels are made.
llvm::Expected<Program> compile(const CompileOptions &options);

llvm::Expected<ModelReport> inspect(llvm::StringRef model, const ImportOptions &options);

/// The values that can be fetched, in the order in which they are computed.
llvm::Expected<std::vector<ValueReport>> listValues(llvm::StringRef model);

} // namespace ingot
