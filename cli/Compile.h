// The parts of `ingot compile` that `ingot run` shares.
#pragma once

#include "cli/Commands.h"
#include "compiler/Compiler.h"

namespace ingot::cli {

/// All but the outputs and the name.
llvm::Expected<CompileOptions> readOptions(const ModelArguments &model, const CodeArguments &code);

/// Shows each phase if standard error is a terminal.
llvm::Expected<Program> compileWithProgress(CompileOptions options);

} // namespace ingot::cli
