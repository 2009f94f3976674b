// Imports ONNX models.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot::onnx {

/// The buffer's identifier is the file's path.
std::unique_ptr<Reader> readModel(std::unique_ptr<llvm::MemoryBuffer> file,
                                  mlir::MLIRContext &context);

} // namespace ingot::onnx
