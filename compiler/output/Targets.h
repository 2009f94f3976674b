// Which machines Ingot compiles for.
#pragma once

#include "lowering/cpu/Target.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// Describes the processor that `--triple` and `--cpu` name. An empty triple is this machine's.
/// An empty `cpu` is `native` on this machine's architecture, and the baseline on the other.
llvm::Expected<cpu::Target> resolveTarget(llvm::StringRef triple = "", llvm::StringRef cpu = "");

/// The same for `portable` or a list with commas too. The most capable comes first.
llvm::Expected<std::vector<cpu::Target>> resolveTargets(llvm::StringRef triple,
                                                        llvm::StringRef cpus);
/// As `--cpu` takes them.
std::string namesOf(llvm::ArrayRef<cpu::Target> processors);

} // namespace ingot
