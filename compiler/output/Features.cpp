#include "compiler/output/Features.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot {
namespace {

enum Word { Eax, Ebx, Ecx, Edx };
enum State { None = 0, Ymm = 0x6, Zmm = 0xe6, Apx = 1 << 19 };
constexpr int64_t extendedLeaf = 0x80000001;

constexpr ingot_feature x86Features[] = {
    {"sse3", 1, 0, Ecx, 0, None},
    {"ssse3", 1, 0, Ecx, 9, None},
    {"sse4.1", 1, 0, Ecx, 19, None},
    {"sse4.2", 1, 0, Ecx, 20, None},
    {"movbe", 1, 0, Ecx, 22, None},
    {"popcnt", 1, 0, Ecx, 23, None},
    {"avx", 1, 0, Ecx, 28, Ymm},
    {"f16c", 1, 0, Ecx, 29, Ymm},
    {"fma", 1, 0, Ecx, 12, Ymm},
    {"avx2", 7, 0, Ebx, 5, Ymm},
    {"bmi", 7, 0, Ebx, 3, None},
    {"bmi2", 7, 0, Ebx, 8, None},
    {"gfni", 7, 0, Ecx, 8, None},
    {"avx512f", 7, 0, Ebx, 16, Zmm},
    {"avx512dq", 7, 0, Ebx, 17, Zmm},
    {"avx512ifma", 7, 0, Ebx, 21, Zmm},
    {"avx512cd", 7, 0, Ebx, 28, Zmm},
    {"avx512bw", 7, 0, Ebx, 30, Zmm},
    {"avx512vl", 7, 0, Ebx, 31, Zmm},
    {"avx512vbmi", 7, 0, Ecx, 1, Zmm},
    {"avx512vbmi2", 7, 0, Ecx, 6, Zmm},
    {"avx512vnni", 7, 0, Ecx, 11, Zmm},
    {"avx512bitalg", 7, 0, Ecx, 12, Zmm},
    {"avx512vpopcntdq", 7, 0, Ecx, 14, Zmm},
    {"avx512fp16", 7, 0, Edx, 23, Zmm},
    {"avx512bf16", 7, 1, Eax, 5, Zmm},
    {"avxvnni", 7, 1, Eax, 4, Ymm},
    {"avxifma", 7, 1, Eax, 23, Ymm},
    {"avxvnniint8", 7, 1, Edx, 4, Ymm},
    {"avxneconvert", 7, 1, Edx, 5, Ymm},
    {"avxvnniint16", 7, 1, Edx, 10, Ymm},
    {"avx10.2", 0x24, 0, Ebx, 1, Zmm},
    {"egpr", 7, 1, Edx, 21, Apx},
    {"lzcnt", extendedLeaf, 0, Ecx, 5, None},
    {"sse4a", extendedLeaf, 0, Ecx, 6, None},
    {"xop", extendedLeaf, 0, Ecx, 11, Ymm},
    {"fma4", extendedLeaf, 0, Ecx, 16, Ymm},
    {"tbm", extendedLeaf, 0, Ecx, 21, None},
};

constexpr ingot_feature hwcap(const char *name, int bit) { return {name, 16, 0, 0, bit, 0}; }
constexpr ingot_feature hwcap2(const char *name, int bit) { return {name, 26, 0, 0, bit, 0}; }

constexpr ingot_feature armFeatures[] = {
    hwcap("fullfp16", 10), hwcap("rdm", 12),     hwcap("complxnum", 14), hwcap("sha3", 17),
    hwcap("dotprod", 20),  hwcap("sve", 22),     hwcap("fp16fml", 23),   hwcap2("sve2", 1),
    hwcap2("fptoint", 8),  hwcap2("i8mm", 13),   hwcap2("bf16", 14),     hwcap2("sme", 23),
    hwcap2("cssc", 34),    hwcap2("sve2p1", 36), hwcap2("mops", 43),
};

} // namespace

llvm::ArrayRef<ingot_feature> checkableFeatures(const llvm::Triple &triple) {
  if (triple.isAArch64())
    return armFeatures;
  return x86Features;
}

std::vector<ingot_feature> requiredFeatures(const cpu::Target &target) {
  std::vector<ingot_feature> required;
  for (const ingot_feature &feature : checkableFeatures(llvm::Triple(target.triple)))
    if (llvm::is_contained(llvm::split(target.features, ','), std::string("+") + feature.name))
      required.push_back(feature);
  return required;
}

} // namespace ingot
