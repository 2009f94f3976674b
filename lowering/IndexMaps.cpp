#include "lowering/IndexMaps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace ingot {

bool isView(Operation *op) {
  return isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp, BroadcastOp, WindowsOp>(op);
}

Shape broadcastIndices(ArrayRef<Extent> indices, ArrayRef<Extent> from, ArrayRef<Extent> to) {
  Shape result;
  for (auto [index, source, target] : llvm::zip_equal(indices, from, to)) {
    bool follows = source == target || provablyDifferent(source, 1);
    // Where only run time knows, the step is 0 for an extent of 1, and 1 for any other.
    result.push_back(follows ? index : index * minOf(source - 1, 1));
  }
  return result;
}

Shape reshapeIndices(ArrayRef<Extent> indices, ArrayRef<Extent> from, ArrayRef<Extent> to) {
  // Axes are regrouped in the shortest runs that hold equally many elements, so that a division
  // appears only where an axis is really split.
  Shape result;
  while (!to.empty()) {
    size_t taken = from.size();
    size_t given = to.size();
    for (size_t i = 1; i < from.size() && taken == from.size(); ++i)
      for (size_t j = 1; j < to.size() && taken == from.size(); ++j)
        if (product(from.take_front(i)) == product(to.take_front(j)))
          std::tie(taken, given) = std::pair(i, j);
    Extent offset = linearize(indices.take_front(taken), from.take_front(taken));
    result.append(delinearize(offset, to.take_front(given)));
    indices = indices.drop_front(taken);
    from = from.drop_front(taken);
    to = to.drop_front(given);
  }
  return result;
}

Shape sourceIndices(Operation *view, ArrayRef<Extent> indices) {
  Shape input = shapeOf(view->getOperand(0));
  Shape result = shapeOf(view->getResult(0));
  if (isa<ReshapeOp>(view))
    return reshapeIndices(indices, result, input);
  if (isa<BroadcastOp>(view))
    return broadcastIndices(indices, input, result);
  if (auto transpose = dyn_cast<TransposeOp>(view))
    return applyPermutation(indices, invertPermutationVector(transpose.getPerm()));

  Shape source;
  if (auto slice = dyn_cast<SliceOp>(view)) {
    for (auto [index, start, step] : llvm::zip(indices, slice.getStarts(), slice.getSteps()))
      source.push_back(start + index * step);
    return source;
  }
  auto windows = cast<WindowsOp>(view);
  size_t rank = windows.getWindow().size();
  source.push_back(indices.front());
  for (auto [axis, stride, dilation] :
       llvm::enumerate(windows.getStrides(), windows.getDilations()))
    source.push_back(indices[1 + axis] * stride + indices[1 + rank + axis] * dilation);
  source.push_back(indices.back());
  return source;
}

std::optional<size_t> vectorAxis(ArrayRef<Extent> shape) {
  for (size_t axis = shape.size(); axis-- > 0;)
    if (shape[axis] != 1)
      return axis;
  return std::nullopt;
}

} // namespace ingot
