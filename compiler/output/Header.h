// The C header of a compiled model.
#pragma once

#include "lowering/Program.h"

#include "llvm/ADT/StringRef.h"

namespace ingot {

/// Stands alone in C99 and C++, beside the headers of any other models.
std::string generateHeader(const Program &program, llvm::StringRef name);

} // namespace ingot
