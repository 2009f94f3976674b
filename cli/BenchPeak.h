// How fast this machine multiplies and adds when nothing else holds it back.
#pragma once

#include "runtime/ingot.h"

#include "llvm/ADT/StringRef.h"

#include <optional>

namespace ingot::cli {

/// "int8" or "bf16" for a step on those dot instructions, and "f32" for any other.
llvm::StringRef arithmeticOf(const ingot_step_info &step);

/// In 10^9 operations a second over all threads, with the instructions that the library was built
/// for. A product and its sum are two operations. Absent if the library has no such instructions.
std::optional<double> measurePeak(const ingot_model &model, llvm::StringRef arithmetic,
                                  int64_t threads);

} // namespace ingot::cli
