// Applies `--settable` to a model of any format.
//
// A reader declares every stored tensor that matches a pattern as a settable parameter. Whoever
// then needs such a value at compile time freezes it, through `knownValue`.
#pragma once

#include "compiler/import/Import.h"

#include "llvm/ADT/StringSet.h"

namespace ingot {

/// In `pattern`, `*` stands for any text and `?` for any one byte.
bool matchesPattern(llvm::StringRef pattern, llvm::StringRef name);

/// A second import names every settable parameter, so plain names are looked up and not matched.
class PatternSet {
public:
  explicit PatternSet(llvm::ArrayRef<std::string> patterns);

  [[nodiscard]] bool matches(llvm::StringRef name) const;

private:
  llvm::StringSet<> names;
  std::vector<std::string> wildcards;
};

/// `reason` completes "cannot be settable, since".
void freeze(GlobalOp settable, const llvm::Twine &reason);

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
