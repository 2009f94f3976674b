// Takes a model through every phase, to files.
#pragma once

#include "compiler/import/Entries.h"
#include "lowering/Lowering.h"

#include <functional>

namespace ingot {

/// The text forms are in the order of the phases that they follow.
enum class OutputKind {
  Imported,
  Optimized,
  Kernels,
  Ptx,
  LLVM,
  Assembly,
  Object,
  StaticLibrary,
  SharedLibrary
};

enum class WeightsPlace { BySize, Embedded, External };

struct CompileOptions {
  ImportOptions import;
  /// The files that `import` was read from.
  std::vector<std::string> otherSources;
  PreparationOptions preparation;
  /// The library holds a version of its code for each, the most capable first.
  std::vector<cpu::Target> processors;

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
  /// How many threads work, or 0 for every core. The output does not depend on it.
  unsigned jobs = 0;

  /// Told what the compiler is about to do, as in "generating code".
  std::function<void(llvm::StringRef)> onPhase = [](llvm::StringRef) {};
};

/// Beside the file that `output` is or leads to, where a shared library looks unless it is told.
std::string defaultWeightsFile(llvm::StringRef output);

/// See `Entries::open`.
llvm::Expected<Entries> openModels(llvm::ArrayRef<std::string> arguments);

/// Writes all of the outputs, or on failure none. The program is empty if `kind` stops before
/// kernels are made.
llvm::Expected<Program> compile(const Entries &entries, const CompileOptions &options);

} // namespace ingot
