#include "lowering/cpu/NarrowInstructions.h"

#include "llvm/TargetParser/Triple.h"

namespace ingot::cpu {

NarrowInstructions NarrowInstructions::of(const Target &target) {
  if (llvm::Triple(target.triple).isAArch64())
    return {.signedByteDot = target.has("+dotprod") ? 128 : 0,
            .bf16Dot = target.has("+bf16") ? 128 : 0,
            .widensF16 = true,
            .isArm = true};

  NarrowInstructions x86{.wordDot = target.has("+avx2") ? 256 : 128,
                         .widensF16 = target.has("+f16c")};
  if (target.has("+avxvnni"))
    x86.mixedByteDot = 256;
  if (target.has("+avx512bw") && target.has("+avx512vl")) {
    x86.wordDot = 512;
    x86.mixedByteDot = target.has("+avx512vnni") ? 512 : x86.mixedByteDot;
    x86.bf16Dot = target.has("+avx512bf16") ? 512 : 0;
  }
  return x86;
}

} // namespace ingot::cpu
