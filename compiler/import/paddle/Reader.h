// Imports PaddlePaddle's saved programs.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot::paddle {

bool startsLikeModel(llvm::StringRef content);
/// The weights are looked for beside `file`. With `keepsWrites`, the program writes even the
/// parameters that it never reads, as a startup program always does.
std::unique_ptr<Reader> readModel(const llvm::MemoryBuffer &file, mlir::MLIRContext &context,
                                  bool keepsWrites);

} // namespace ingot::paddle
