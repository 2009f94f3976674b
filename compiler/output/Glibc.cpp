#include "compiler/output/Glibc.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/VersionTuple.h"

using namespace llvm;

namespace ingot {
namespace {

constexpr StringLiteral cFunctions =
    "__sched_cpucount aligned_alloc bcmp clock_gettime close fclose fgets fopen free getauxval "
    "getpid lseek madvise memcmp memcpy memmove memset mmap munmap open pread read "
    "sched_getaffinity sigfillset snprintf strchr strcmp strlen strrchr strsep strtoul syscall "
    "vsnprintf";

constexpr StringLiteral threadFunctions = "pthread_create pthread_join pthread_mutex_lock "
                                          "pthread_mutex_unlock pthread_once pthread_sigmask";

/// Each also exists with the suffix `f`.
constexpr StringLiteral mathFunctions =
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 "
    "expm1 fabs floor fma fmax fmin fmod frexp hypot ldexp llrint llround log log10 log1p log2 "
    "lrint lround modf nearbyint pow remainder rint round roundeven sin sincos sinh sqrt tan tanh "
    "trunc";

std::string versionOf(StringRef function, const Triple &triple) {
  VersionTuple lastChange =
      StringSwitch<VersionTuple>(function)
          .Case("sched_getaffinity", VersionTuple(2, 3, 4))
          .Case("__sched_cpucount", VersionTuple(2, 6))
          .Case("memcpy", VersionTuple(2, 14))
          .Cases({"aligned_alloc", "getauxval"}, VersionTuple(2, 16))
          .Case("clock_gettime", VersionTuple(2, 17))
          .Cases({"roundeven", "roundevenf"}, VersionTuple(2, 25))
          .Cases({"expf", "exp2f", "logf", "log2f", "powf"}, VersionTuple(2, 27))
          .Default(VersionTuple());
  VersionTuple firstRelease = triple.isAArch64() ? VersionTuple(2, 17) : VersionTuple(2, 2, 5);
  return "GLIBC_" + std::max(lastChange, firstRelease).getAsString();
}

} // namespace

std::vector<SystemLibrary> glibcLibraries(const Triple &triple) {
  auto describe = [&](StringRef soname, StringRef names, ArrayRef<StringRef> suffixes) {
    SystemLibrary library{soname.str(), {}};
    for (StringRef name : split(names, ' ')) {
      for (StringRef suffix : suffixes) {
        std::string function = (name + suffix).str();
        library.functionsByVersion[versionOf(function, triple)].push_back(function);
      }
    }
    return library;
  };
  return {describe("libm.so.6", mathFunctions, {"", "f"}),
          describe("libpthread.so.0", threadFunctions, {""}),
          describe("libc.so.6", cFunctions, {""})};
}

} // namespace ingot
