// Reads MXNet's `PREFIX-symbol.json` with `PREFIX-EPOCH.params`.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot::mxnet {

constexpr llvm::StringLiteral symbolSuffix = "-symbol.json";

bool startsLikeSymbol(llvm::StringRef content);
bool startsLikeParameters(llvm::StringRef content);

/// `file` is either of the two, and the other is looked for beside it.
std::unique_ptr<Reader> readModel(std::unique_ptr<llvm::MemoryBuffer> file,
                                  mlir::MLIRContext &context);

} // namespace ingot::mxnet
