// Applies `--settable` to a model of any format.
//
// A reader declares every stored tensor that matches a pattern as a settable parameter. Whoever
// then needs such a value at compile time freezes it, through `knownValue`.
#pragma once

#include "compiler/import/Import.h"
#include "dialects/GraphBuilder.h"

namespace ingot {

/// In `pattern`, `*` stands for any text and `?` for any one byte.
bool matchesPattern(llvm::StringRef pattern, llvm::StringRef name);

/// Whether a pattern of `--settable` matches `name`.
bool isAskedSettable(const ImportOptions &options, llvm::StringRef name);

/// `reason` completes "cannot be settable, since".
void freeze(GlobalOp settable, const llvm::Twine &reason);

/// `knownNumber` for a caller that has a way without the number. It freezes nothing, and so gives
/// nothing for what depends on a settable parameter.
std::optional<double> frozenNumber(GraphBuilder &builder, mlir::Value value);

/// For a module that was written as text. What its startup function derives from a settable
/// parameter becomes settable too, but has no public name.
void makeGlobalsSettable(const ImportOptions &options, mlir::ModuleOp module);

using ImportFunction =
    llvm::function_ref<llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>(const ImportOptions &)>;

/// Imports so that wildcards pass over the tensors that have to be frozen. Fails with a
/// `UsageError` if a pattern is the very name of one.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>> importWithSettables(const ImportOptions &options,
                                                                      ImportFunction import);

} // namespace ingot
