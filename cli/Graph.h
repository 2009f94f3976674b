// `ingot inspect --graph`
#pragma once

#include "cli/Commands.h"
#include "compiler/Compiler.h"

namespace ingot::cli {

/// Draws the models into the file `arguments.graph`, in the format of its extension.
llvm::Error drawGraph(const Entries &models, const CompileOptions &options,
                      const InspectArguments &arguments);

} // namespace ingot::cli
