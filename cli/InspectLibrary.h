// `ingot inspect` for a compiled library
#pragma once

#include "cli/Commands.h"

namespace ingot::cli {

llvm::Error inspectLibrary(const InspectArguments &arguments);

} // namespace ingot::cli
