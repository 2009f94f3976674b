// Checks on the numbers that a node's attributes hold. All of these throw `ModelError`.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot {

void requireLength(llvm::StringRef name, size_t found, size_t needed);
/// Returns `value`, the attribute `name`, if it lies from `least` to the largest dimension.
int64_t atLeast(int64_t least, llvm::StringRef name, int64_t value);
/// The same for a list, which must have `count` values.
llvm::SmallVector<int64_t> eachAtLeast(int64_t least, llvm::StringRef name,
                                       llvm::ArrayRef<int64_t> values, size_t count);

} // namespace ingot
