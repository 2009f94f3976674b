// Imports PaddlePaddle's saved programs.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot::paddle {

bool startsLikeModel(llvm::StringRef content);
/// The weights are looked for beside `file`.
std::unique_ptr<Reader> readModel(const llvm::MemoryBuffer &file, mlir::MLIRContext &context);

} // namespace ingot::paddle
