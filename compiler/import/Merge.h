// Joins the modules of several entries into one, in which they share parameters.
#pragma once

#include "compiler/import/Import.h"

namespace ingot {

/// Which frozen parameters become one, besides those that are the same range of a file.
enum class Sharing : uint8_t {
  AllEqual,
  /// Leaves out those that may be equal by accident: within one model, or all zeros or ones. So the
  /// same models with other values have the same layout.
  EqualByDesign
};

struct EntryModule {
  std::string entry;
  std::string file;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

/// The name by which entries share a parameter that can change.
llvm::StringRef sharedNameOf(GlobalOp global);

/// Empties the modules. Each one's public function takes its entry's name, and its file becomes the
/// metadata of a fused location around each op's own. A parameter that is mutable in one entry is
/// so in all.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>> mergeEntries(llvm::ArrayRef<EntryModule> parts,
                                                               Sharing sharing);

} // namespace ingot
