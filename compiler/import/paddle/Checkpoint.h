// Reads the `.pdparams` file of `paddle.static.save`: a pickled dictionary of NumPy arrays.
#pragma once

#include "compiler/import/paddle/Program.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Allocator.h"

namespace ingot::paddle {

struct SavedArray {
  Variable type;
  /// Inside the file where that holds them as they are, and otherwise in the allocator.
  llvm::StringRef bytes;
};

/// Nothing that the pickle names is run. Throws `ModelError`.
llvm::StringMap<SavedArray> parseCheckpoint(llvm::StringRef content,
                                            llvm::BumpPtrAllocator &allocator);

} // namespace ingot::paddle
