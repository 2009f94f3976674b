// The private function that computes the derived parameters.
#pragma once

#include "dialects/Ops.h"

namespace ingot {

constexpr llvm::StringLiteral startupName = "startup";

/// Null if the module has none.
mlir::func::FuncOp findStartup(mlir::ModuleOp module);

/// `writes`, and the ops of the startup function that their values are computed by, in order.
llvm::SmallVector<mlir::Operation *> opsFeeding(llvm::ArrayRef<SetParameterOp> writes);

} // namespace ingot
