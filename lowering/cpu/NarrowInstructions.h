// What a CPU offers for multiplying narrow elements.
#pragma once

#include "lowering/cpu/Target.h"

namespace ingot::cpu {

/// The widths are in bits: those of the widest vector that the instruction takes, or 0.
struct NarrowInstructions {
  /// Four products of unsigned and signed bytes, as VNNI's `vpdpbusd`.
  int mixedByteDot = 0;
  /// Four products of signed bytes, as Arm's `sdot`.
  int signedByteDot = 0;
  /// Two products of 16-bit integers, as `pmaddwd`.
  int wordDot = 0;
  /// Two products of bfloat16, as `vdpbf16ps` and `bfdot`.
  int bf16Dot = 0;
  bool widensF16 = false;
  bool isArm = false;

  static NarrowInstructions of(const Target &target);
};

} // namespace ingot::cpu
