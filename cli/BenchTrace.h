// `ingot bench --trace`
#pragma once

#include "cli/Call.h"

namespace ingot::cli {

/// Runs `call` once, and writes its launches to `path` in the Trace Event format.
llvm::Error traceCall(const ingot_model &model, Call &call, llvm::StringRef path);

} // namespace ingot::cli
