#pragma once

#include "test/driver/machine/Program.h"

#include <string_view>

namespace standin {

/// The newest PTX that a driver and its device take.
struct Capability {
  /// 78 stands for PTX 7.8.
  int ptxVersion;
  /// 90 stands for sm_90.
  int architecture;
};

/// Fills `module` from `text`, or fails with the line of the first thing that it does not know.
void parseModule(std::string_view text, Capability capability, Module &module);

} // namespace standin
