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

struct CompileOptions {
  std::string model;
  ImportOptions import;
  PreparationOptions preparation;
  cpu::Target target;

  /// The prefix of the C names.
  std::string name;
  OutputKind kind = OutputKind::SharedLibrary;
  std::string output;
  /// Neither is written if its path is empty.
  std::string header;
  std::string depfile;

  /// Told what the compiler is about to do, as in "generating code".
  std::function<void(llvm::StringRef)> onPhase = [](llvm::StringRef) {};
};

/// Writes all of the outputs, or on failure none. The program is empty if `kind` stops before
/// kernels are made.
llvm::Expected<Program> compile(const CompileOptions &options);

llvm::Expected<ModelReport> inspect(llvm::StringRef model, const ImportOptions &options);

} // namespace ingot
