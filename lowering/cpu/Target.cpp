#include "lowering/cpu/Target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Triple.h"

#include <cstdlib>

namespace ingot::cpu {
namespace {

/// `INGOT_VECTOR_SHAPE=512x32` schedules for other vector registers than the CPU's, so that any
/// machine can test any tile. LLVM splits vectors that are too wide.
void applyVectorShapeOverride(Target &target) {
  const char *setting = std::getenv("INGOT_VECTOR_SHAPE");
  auto [bitsText, registersText] = llvm::StringRef(setting ? setting : "").split('x');
  int bits = 0;
  int registers = 0;
  if (llvm::to_integer(bitsText, bits) && llvm::to_integer(registersText, registers) &&
      llvm::is_contained({128, 256, 512}, bits) && llvm::is_contained({16, 32}, registers)) {
    target.vectorBits = bits;
    target.vectorRegisters = registers;
    target.addsBesideFma = bits == 512 && registers == 32;
  }
}

} // namespace

Target Target::describe(std::string triple, std::string cpu, std::string features) {
  Target target{std::move(triple), std::move(cpu), std::move(features)};
  if (llvm::Triple(target.triple).isAArch64()) {
    target.vectorRegisters = 32;
    target.hasFma = true;
  } else if (target.has("+avx512f")) {
    target.vectorBits = 512;
    target.vectorRegisters = 32;
    target.hasFma = true;
    target.l2Bytes = 1 << 20;
    target.addsBesideFma = target.cpu == "znver5";
  } else {
    target.vectorBits = target.has("+avx") ? 256 : 128;
    target.hasFma = target.has("+fma");
  }
  applyVectorShapeOverride(target);
  return target;
}

bool Target::has(llvm::StringRef feature) const {
  return llvm::is_contained(llvm::split(features, ','), feature);
}

Target Target::reproducible() const {
  // The order of a sum follows the vector width. Where the CPU has no FMA, libm's rounds alike.
  return {.triple = triple, .cpu = cpu, .features = features, .vectorBits = 256, .hasFma = true};
}

} // namespace ingot::cpu
