#include "lowering/cpu/NarrowInstructions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Triple.h"

namespace ingot::cpu {

NarrowInstructions NarrowInstructions::of(const Target &target) {
  auto has = [&](llvm::StringRef feature) {
    return llvm::is_contained(llvm::split(target.features, ','), feature);
  };
  if (llvm::Triple(target.triple).isAArch64())
    return {.signedByteDot = has("+dotprod") ? 128 : 0,
            .bf16Dot = has("+bf16") ? 128 : 0,
            .widensF16 = true,
            .isArm = true};

  NarrowInstructions x86{.wordDot = has("+avx2") ? 256 : 128, .widensF16 = has("+f16c")};
  if (has("+avxvnni"))
    x86.mixedByteDot = 256;
  if (has("+avx512bw") && has("+avx512vl")) {
    x86.wordDot = 512;
    x86.mixedByteDot = has("+avx512vnni") ? 512 : x86.mixedByteDot;
    x86.bf16Dot = has("+avx512bf16") ? 512 : 0;
  }
  return x86;
}

} // namespace ingot::cpu
