// Finds a model's file and tells its format. Both throw `ModelError`.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot {

/// `model` is a file, a path prefix or a folder that holds one model.
std::string findModel(llvm::StringRef model);
/// `hasCompany` is as for `Model::open`.
std::unique_ptr<Reader> readerFor(llvm::StringRef file, mlir::MLIRContext &context,
                                  bool hasCompany);

} // namespace ingot
