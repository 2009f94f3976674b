// Turns lowered kernels into the LLVM module of a whole library.
#pragma once

#include "lowering/Program.h"
#include "lowering/cpu/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace ingot {

enum class RuntimeForm : uint8_t {
  /// The module holds the functions that it uses.
  Bitcode,
  /// It only declares them, and `generateObject` adds the whole of the runtime's object file. That
  /// saves most of a small model's compile time, and suits an output whose link drops dead code.
  Precompiled,
};

/// To code that has been dedicated to `processors`, adds the runtime, the descriptor and the
/// exported functions. Nothing is inlined afterwards, so all but the kernels stays baseline code
/// that can refuse an older processor.
llvm::Error completeLibraryModule(llvm::Module &module, const Program &program,
                                  llvm::ArrayRef<cpu::Target> processors, llvm::StringRef name,
                                  RuntimeForm form);

} // namespace ingot
