#pragma once

#include "test/driver/machine/Program.h"

namespace standin {

constexpr uint32_t maximumThreadsPerBlock = 1024;
constexpr Extent maximumBlock{1024, 1024, 64};
constexpr Extent maximumGrid{0x7fffffff, 65535, 65535};
constexpr uint32_t maximumSharedBytes = 48 << 10;
constexpr uint32_t maximumParameterBytes = 4096;
constexpr uint32_t maximumConstantBytes = 64 << 10;
constexpr uint32_t maximumLocalBytes = 512 << 10;

struct Launch {
  const Kernel *kernel;
  Extent grid;
  Extent block;
  uint32_t dynamicSharedBytes;
  std::vector<uint8_t> parameters;

  /// Fails unless the device and the kernel both allow these sizes.
  void checkLimits() const;
  /// Runs the blocks one after another, or fails at the first fault.
  void run(const DeviceMemory &memory, int device) const;
};

} // namespace standin
