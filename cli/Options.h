// Turns the arguments that describe a model and its code into the compiler's options.
#pragma once

#include "cli/Commands.h"
#include "compiler/Compiler.h"
#include "compiler/CustomFiles.h"

namespace ingot::cli {

/// The same message as a `UsageError`.
llvm::Error blameCommandLine(llvm::Error error);

/// All but the outputs and the name. It reads the files of `--const`, and loads those of
/// `--custom-op` into `custom`, which the result points to.
llvm::Expected<CompileOptions> readOptions(const ModelArguments &model, const CodeArguments &code,
                                           CustomOperators &custom);

} // namespace ingot::cli
