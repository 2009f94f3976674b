#include "compiler/transforms/Permutations.h"

using namespace mlir;

namespace ingot {
namespace {

SmallVector<int64_t> longAxesOf(ArrayRef<Extent> shape) {
  return llvm::filter_to_vector(llvm::seq<int64_t>(shape.size()),
                                [&](int64_t axis) { return shape[axis] != 1; });
}

} // namespace

bool movesElements(ArrayRef<Extent> shape, ArrayRef<int64_t> perm) {
  return !llvm::is_sorted(
      llvm::filter_to_vector(perm, [&](int64_t axis) { return shape[axis] != 1; }));
}

bool onlyChangesUnitAxes(ReshapeOp reshape) {
  auto longExtentsOf = [](Value tensor) {
    Shape shape = shapeOf(tensor);
    llvm::erase(shape, Extent(1));
    return shape;
  };
  return longExtentsOf(reshape.getInput()) == longExtentsOf(reshape);
}

Permutation permutationAfter(ReshapeOp reshape, ArrayRef<int64_t> perm) {
  SmallVector<int64_t> before = longAxesOf(shapeOf(reshape.getInput()));
  SmallVector<int64_t> after = longAxesOf(shapeOf(reshape));
  // The unit axes stay where they are, and the others take their places in x's order.
  Permutation result = llvm::to_vector(llvm::seq(rankOf(reshape)));
  for (auto [from, to] : llvm::zip(before, after)) {
    int64_t source = perm[from];
    result[to] = after[llvm::count_if(before, [&](int64_t other) { return perm[other] < source; })];
  }
  return result;
}

} // namespace ingot
