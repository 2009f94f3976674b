// The runtime as the compiler carries it. The build generates the definitions.
#pragma once

#include <string_view>

namespace ingot {

/// The text of runtime/ingot.h.
std::string_view publicHeaderText();
/// The text of runtime/ingot_op.h.
std::string_view operatorHeaderText();

/// The functions of libclc that GPU kernels call, as bitcode.
std::string_view gpuMathBitcode();

struct Runtime {
  std::string_view bitcode;
  /// The same as an object file, with a section for each function.
  std::string_view object;
};

/// For `x86_64` or `aarch64`. Empty if the build found no C headers for that architecture.
Runtime runtimeFor(std::string_view architecture);

} // namespace ingot
