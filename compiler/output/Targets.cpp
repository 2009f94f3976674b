#include "compiler/output/Targets.h"

#include "compiler/output/Codegen.h"
#include "compiler/output/Features.h"
#include "runtime/Embedded.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/TargetParser/Host.h"

#include <sys/auxv.h>

using namespace llvm;

namespace ingot {
namespace {

Expected<Triple> resolveTriple(StringRef text) {
  Triple given(text.empty() ? sys::getProcessTriple() : Triple::normalize(text));
  bool knownArchitecture = given.getArch() == Triple::x86_64 || given.getArch() == Triple::aarch64;
  bool usesGlibc = given.getEnvironment() == Triple::GNU || given.getEnvironmentName().empty();
  if (!knownArchitecture || !given.isOSLinux() || !usesGlibc)
    return createStringError("cannot compile for '" + text +
                             "': the targets are x86_64-linux-gnu and aarch64-linux-gnu");
  StringRef architecture = Triple::getArchTypeName(given.getArch());
  if (runtimeFor(architecture).bitcode.empty())
    return createStringError("cannot compile for '" + text +
                             "': Ingot was built without the C headers for " + architecture);
  return Triple(architecture + "-unknown-linux-gnu");
}

/// What this machine has beyond its processor's name, then what it lacks, which takes precedence.
std::string hostFeatures(const Triple &triple) {
  std::vector<std::string> changes;
  for (const auto &feature : sys::getHostCPUFeatures())
    changes.push_back((feature.second ? "+" : "-") + feature.first().str());
  // LLVM asks about few Arm features, and a virtual machine may hide any.
  if (triple.isAArch64())
    for (const ingot_feature &feature : checkableFeatures(triple))
      if (!(getauxval(feature.leaf) >> feature.bit & 1))
        changes.push_back(std::string("-") + feature.name);
  llvm::sort(changes);
  return join(changes, ",");
}

/// Every feature of `actual`, and the removal of those that the processor's name would imply.
std::string listFeatures(const MCSubtargetInfo &actual, const MCSubtargetInfo &named) {
  std::vector<std::string> features;
  for (const SubtargetFeatureKV &feature : actual.getAllProcessorFeatures()) {
    if (actual.hasFeature(feature.Value))
      features.push_back(std::string("+") + feature.Key);
    else if (named.hasFeature(feature.Value))
      features.push_back(std::string("-") + feature.Key);
  }
  llvm::sort(features);
  return join(features, ",");
}

} // namespace

Expected<cpu::Target> resolveTarget(StringRef tripleText, StringRef cpu) {
  Expected<Triple> triple = resolveTriple(tripleText);
  if (!triple)
    return triple.takeError();
  bool isHost = triple->getArch() == Triple(sys::getProcessTriple()).getArch();
  if (cpu == "native" && !isHost)
    return createStringError("--cpu native means this machine, which is not " +
                             triple->getArchName() + "; name a processor");
  bool isNative = cpu == "native" || (cpu.empty() && isHost);
  if (isNative)
    cpu = sys::getHostCPUName();
  if (cpu.empty() || cpu == "generic")
    cpu = baselineCpu(*triple);

  const Target &backend = findBackend(*triple);
  auto subtarget = [&](StringRef name, StringRef changes) {
    return std::unique_ptr<MCSubtargetInfo>(backend.createMCSubtargetInfo(*triple, name, changes));
  };
  if (!subtarget("", "")->isCPUStringValid(cpu) ||
      !subtarget(cpu, "")->checkFeatures(triple->isAArch64() ? "+neon" : "+64bit"))
    return createStringError(
        "'" + cpu + "' is not a known " + triple->getArchName() +
        " processor; --cpu takes native, portable or one of LLVM's names, such as " +
        (triple->isAArch64() ? "generic, cortex-a76 or neoverse-v1"
                             : "x86-64-v3, skylake-avx512 or znver3"));
  std::string changes = isNative ? hostFeatures(*triple) : "";
  return cpu::Target::describe(triple->str(), cpu.str(),
                               listFeatures(*subtarget(cpu, changes), *subtarget(cpu, "")));
}

Expected<std::vector<cpu::Target>> resolveTargets(StringRef tripleText, StringRef cpus) {
  Expected<Triple> triple = resolveTriple(tripleText);
  if (!triple)
    return triple.takeError();
  // NEON is in every Arm processor, and float32 kernels use nothing later.
  if (cpus == "portable")
    cpus = triple->isAArch64() ? "generic" : "x86-64,x86-64-v3,x86-64-v4";
  std::vector<cpu::Target> processors;
  for (StringRef name : split(cpus, ',')) {
    if (cpus.contains(',') && (name.empty() || name == "portable"))
      return createStringError(
          "--cpu takes portable alone, or names with commas between them, not '" + cpus + "'");
    Expected<cpu::Target> processor = resolveTarget(tripleText, name);
    if (!processor)
      return processor.takeError();
    if (none_of(processors, [&](const cpu::Target &x) { return x.cpu == processor->cpu; }))
      processors.push_back(*processor);
  }
  llvm::sort(processors, [](const cpu::Target &a, const cpu::Target &b) {
    return std::pair(requiredFeatures(a).size(), a.cpu) >
           std::pair(requiredFeatures(b).size(), b.cpu);
  });
  return processors;
}

std::string namesOf(ArrayRef<cpu::Target> processors) {
  return join(map_range(processors, [](const cpu::Target &x) { return x.cpu; }), ",");
}

} // namespace ingot
