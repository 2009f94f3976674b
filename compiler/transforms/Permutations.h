// What transposes do to memory, where axes of extent 1 do not count.
#pragma once

#include "dialects/Ops.h"

namespace ingot {

using Permutation = llvm::SmallVector<int64_t>;

/// Whether transposing a tensor of this shape changes the order of its elements.
bool movesElements(llvm::ArrayRef<Extent> shape, llvm::ArrayRef<int64_t> perm);

bool onlyChangesUnitAxes(ReshapeOp reshape);

/// For a reshape that only adds or drops unit axes, the q for which
/// `reshape(transpose(x, perm))` is `transpose(y, q)`, with y a reshape of x.
Permutation permutationAfter(ReshapeOp reshape, llvm::ArrayRef<int64_t> perm);

} // namespace ingot
