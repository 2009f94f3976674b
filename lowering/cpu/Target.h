// The facts about a CPU that schedules are built from.
#pragma once

#include <cstdint>
#include <string>

namespace ingot::cpu {

struct Target {
  std::string triple;
  /// LLVM's name for the processor.
  std::string cpu;
  /// Every enabled feature, implied ones too, as LLVM writes them: "+avx2,+fma".
  std::string features;

  int vectorBits = 128;
  int vectorRegisters = 16;
  bool hasFma = false;
  /// What is usual for these instructions, and not this machine's, so that equal options give equal
  /// code anywhere.
  int64_t l2Bytes = 512 << 10;

  static Target describe(std::string triple, std::string cpu, std::string features);

  /// This target with vectors and rounding that are the same on every machine, for evaluating
  /// constants.
  [[nodiscard]] Target reproducible() const;
};

} // namespace ingot::cpu
