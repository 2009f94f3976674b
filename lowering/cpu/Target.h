// The facts about a CPU that schedules are built from.
#pragma once

#include "llvm/ADT/StringRef.h"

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
  /// Whether full vectors are added in pipes of their own, as fast as they are multiplied.
  bool addsBesideFma = false;
  /// What is usual for these instructions, and not this machine's, so that equal options give equal
  /// code anywhere.
  int64_t l2Bytes = 512 << 10;

  static Target describe(std::string triple, std::string cpu, std::string features);

  /// Takes a feature as LLVM writes it: "+avx2".
  [[nodiscard]] bool has(llvm::StringRef feature) const;

  /// This target with vectors and rounding that are the same on every machine, for evaluating
  /// constants.
  [[nodiscard]] Target reproducible() const;
};

} // namespace ingot::cpu
