#include "compiler/output/Glibc.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/VersionTuple.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>
#include <link.h>

using namespace llvm;

namespace ingot {
namespace {

constexpr StringLiteral cFunctions =
    "__errno_location __sched_cpucount aligned_alloc bcmp clock_gettime close fclose fgets fopen "
    "free getauxval getpid lseek madvise memcmp memcpy memmove memset mmap munmap open pread "
    "pthread_self read sched_getaffinity sched_getcpu sched_setaffinity sigfillset snprintf strchr "
    "strcmp strlen strrchr strsep strtoul syscall vsnprintf";

constexpr StringLiteral threadFunctions =
    "pthread_create pthread_getcpuclockid pthread_join pthread_once pthread_sigmask";

constexpr StringLiteral loaderFunctions = "dlerror dlopen dlsym";
/// Each also exists with the suffix `f`.
constexpr StringLiteral mathFunctions =
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 "
    "expm1 fabs floor fma fmax fmin fmod frexp hypot ldexp llrint llround log log10 log1p log2 "
    "lrint lround modf nearbyint pow remainder rint round roundeven sin sincos sinh sqrt tan tanh "
    "trunc";

std::string versionOf(StringRef function, const Triple &triple) {
  VersionTuple lastChange =
      StringSwitch<VersionTuple>(function)
          .Cases({"sched_getaffinity", "sched_setaffinity"}, VersionTuple(2, 3, 4))
          .Cases({"__sched_cpucount", "sched_getcpu"}, VersionTuple(2, 6))
          .Case("memcpy", VersionTuple(2, 14))
          .Cases({"aligned_alloc", "getauxval"}, VersionTuple(2, 16))
          .Case("clock_gettime", VersionTuple(2, 17))
          .Cases({"roundeven", "roundevenf"}, VersionTuple(2, 25))
          .Cases({"expf", "exp2f", "logf", "log2f", "powf"}, VersionTuple(2, 27))
          .Default(VersionTuple());
  VersionTuple firstRelease = triple.isAArch64() ? VersionTuple(2, 17) : VersionTuple(2, 2, 5);
  return "GLIBC_" + std::max(lastChange, firstRelease).getAsString();
}

struct HostSymbol {
  StringRef soname;
  std::string version;
};

void addSymbolsOf(const char *soname, StringMap<HostSymbol> &symbols) {
  link_map *loaded = nullptr;
  void *handle = dlopen(soname, RTLD_LAZY);
  if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&loaded)) != 0)
    return;
  auto file = expectedToOptional(object::ObjectFile::createObjectFile(loaded->l_name));
  if (!file)
    return;
  const auto &elf = cast<object::ELFObjectFileBase>(*file->getBinary());
  auto versions = expectedToOptional(elf.readDynsymVersions());
  if (!versions)
    return;
  for (auto [symbol, version] : zip(elf.getDynamicSymbolIterators(), *versions))
    if (version.IsVerDef)
      symbols.try_emplace(cantFail(symbol.getName()), soname, version.Name);
}

const StringMap<HostSymbol> &hostSymbols() {
  static const StringMap<HostSymbol> symbols = [] {
    // The dynamic loader, which libc brings along, has these two.
    StringMap<HostSymbol> all{{"__tls_get_addr", {"libc.so.6"}},
                              {"__stack_chk_guard", {"libc.so.6"}}};
    for (const char *soname : {"libc.so.6", "libm.so.6", "libpthread.so.0"})
      addSymbolsOf(soname, all);
    return all;
  }();
  return symbols;
}

void addFromHost(std::vector<SystemLibrary> &libraries, const std::string &name,
                 const Triple &triple) {
  auto lists = [&](const SystemLibrary &library) {
    return any_of(library.functionsByVersion,
                  [&](auto &x) { return is_contained(x.second, name); });
  };
  if (any_of(libraries, lists) || !isInGlibc(name))
    return;
  const HostSymbol &symbol = hostSymbols().at(name);
  bool isHost = triple.getArch() == Triple(sys::getProcessTriple()).getArch();
  for (SystemLibrary &library : libraries)
    if (library.soname == symbol.soname)
      library.functionsByVersion[isHost ? symbol.version : ""].push_back(name);
}

} // namespace

bool isInGlibc(StringRef symbol) { return hostSymbols().contains(symbol); }

std::vector<SystemLibrary> glibcLibraries(const Triple &triple, ArrayRef<std::string> others) {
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
  std::vector<SystemLibrary> libraries{describe("libm.so.6", mathFunctions, {"", "f"}),
                                       describe("libpthread.so.0", threadFunctions, {""}),
                                       describe("libdl.so.2", loaderFunctions, {""}),
                                       describe("libc.so.6", cFunctions, {""})};
  for (const std::string &name : others)
    addFromHost(libraries, name, triple);
  return libraries;
}

} // namespace ingot
