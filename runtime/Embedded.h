// The runtime as the compiler carries it. The build generates the definitions.
#pragma once

#include <string_view>

namespace ingot {

/// The text of runtime/ingot.h.
std::string_view publicHeaderText();
/// The text of runtime/ingot_op.h.
std::string_view operatorHeaderText();

/// For `x86_64` or `aarch64`. Empty if the build found no C headers for that architecture.
std::string_view runtimeBitcode(std::string_view architecture);

} // namespace ingot
