#include "lowering/cuda/Staging.h"

#include "lowering/ScalarOps.h"
#include "lowering/cuda/TensorCores.h"

using namespace mlir;

namespace ingot::cuda {

static Type storedType(Type element) {
  return element.isTF32() ? IntegerType::get(element.getContext(), 32) : element;
}

StagedOperand::StagedOperand(Kernel &k, Matrix operand, const Extent &origin, TileFormat format)
    : k(k), matrix(std::move(operand)), origin(origin), format(format) {
  sideAxis = matrix.batch.size() + (matrix.isDepthLast ? 0 : 1);
  depthAxis = matrix.batch.size() + (matrix.isDepthLast ? 1 : 0);
  int64_t alongDepth = k.distanceAlong(matrix.map, depthAxis);
  int64_t alongSide = k.distanceAlong(matrix.map, sideAxis);
  readsAlongDepth = alongDepth == alongSide ? matrix.isDepthLast : alongDepth < alongSide;

  Type stored = storedType(format.element);
  int64_t perAccess = widestAccess / bytesPerElement(stored);
  int64_t most = std::min({perAccess, int64_t{8}, format.side * format.depth / k.threads});
  if (LoadOp load = k.mainLoadOf(matrix.map))
    most = std::min(most, widestAccess / bytesPerElement(load.getType()));
  width = k.vectorWidth(matrix.map, readsAlongDepth ? depthAxis : sideAxis, most);

  // The padding spreads what a warp reads at once over all banks. Fragments of tf32 take 8
  // neighbours from each of 4 rows.
  isDepthMajor = format.needsDepthMajor || !readsAlongDepth;
  pitch = isDepthMajor ? format.side + (format.element.isTF32() ? 8 : perAccess)
                       : format.depth + perAccess;
  slots = k.allocateShared(2 * pitch * (isDepthMajor ? format.depth : format.side), stored);
}

Buffer StagedOperand::tile(const Extent &slot) {
  return k.advanced(slots, slot * pitch * (isDepthMajor ? format.depth : format.side));
}

std::pair<Extent, Extent> StagedOperand::placeOf(int64_t vector) const {
  int64_t inRun = (readsAlongDepth ? format.depth : format.side) / width;
  Extent number = k.thread + vector * k.threads;
  Extent run = floorDiv(number, inRun);
  Extent along = number - run * inRun;
  return readsAlongDepth ? std::pair(run, along) : std::pair(along, run);
}

SmallVector<Type> StagedOperand::shareTypes() const {
  return SmallVector<Type>(vectorCount(), Kernel::vectorOf(elementOf(matrix.map), width));
}

Emitter::Values StagedOperand::fetch(const Extent &step) {
  Shape shape = shapeOf(matrix.map);
  int64_t sideWidth = readsAlongDepth ? 1 : width;
  int64_t depthWidth = readsAlongDepth ? width : 1;
  Extent sideCount = floorDiv(shape[sideAxis], sideWidth);
  Extent depthCount = floorDiv(shape[depthAxis], depthWidth);
  bool isWhole = largestFactor(shape[depthAxis], format.depth) == format.depth;
  Emitter::Values share;
  for (int64_t vector : llvm::seq(vectorCount())) {
    auto [side, depth] = placeOf(vector);
    side += floorDiv(origin, sideWidth);
    depth += step * (format.depth / depthWidth);
    Lanes lanes = k.lanes(width);
    Shape indices = matrix.batch;
    indices.resize(shape.size());
    indices[sideAxis] = k.let(k.clamp(side, sideCount), sideCount) * sideWidth;
    indices[depthAxis] =
        k.let(isWhole ? depth : k.clamp(depth, depthCount), depthCount) * depthWidth;
    indices[readsAlongDepth ? depthAxis : sideAxis] += lanes.index;
    Value elements = k.evaluate(matrix.map, indices, lanes);
    TypedAttr zero = identityOf(BinaryKind::Add, elementOf(matrix.map));
    share.push_back(isWhole ? elements : k.fillUnlessLess(depth, depthCount, elements, zero));
  }
  return share;
}

void StagedOperand::store(ValueRange share, const Extent &slot) {
  Buffer to = tile(slot);
  for (auto [vector, fetched] : llvm::enumerate(share)) {
    auto [side, depth] = placeOf(static_cast<int64_t>(vector));
    (readsAlongDepth ? depth : side) *= width;
    Value elements = format.element == elementOf(matrix.map)
                         ? fetched
                         : roundForTensorCores(k, fetched, format.element);
    if (readsAlongDepth != isDepthMajor)
      k.write(to, offsetOf(side, depth), elements);
    else
      for (int64_t lane : llvm::seq(width))
        k.write(to, offsetOf(side, depth + lane), k.lane(elements, lane));
  }
}

Emitter::Values pipeline(Kernel &k, ArrayRef<StagedOperand *> operands, const Extent &first,
                         const Extent &count, ValueRange sums, MultiplyTiles multiply) {
  SmallVector<Type> types;
  for (StagedOperand *operand : operands)
    types.append(operand->shareTypes());
  auto fetch = [&](const Extent &step) {
    Emitter::Values shares;
    for (StagedOperand *operand : operands)
      shares.append(operand->fetch(first + step));
    return shares;
  };
  auto store = [&](ValueRange shares, const Extent &slot) {
    for (StagedOperand *operand : operands) {
      size_t own = operand->shareTypes().size();
      operand->store(shares.take_front(own), slot);
      shares = shares.drop_front(own);
    }
  };
  auto nothing = [&] {
    return llvm::map_to_vector<6>(types, [&](Type type) { return emitNumber(k, type, 0); });
  };

  k.whenLess(0, count, [&] { store(fetch(0), 0); });
  k.barrier();
  return k.loop(count, sums, [&](const Extent &step, ValueRange before) {
    Value hasNext = count == 1 ? Value() : k.isLess(step + 1, count);
    Emitter::Values next;
    if (hasNext)
      next = k.chooseAll(hasNext, types, [&] { return fetch(step + 1); }, nothing);
    Extent slot = k.let(floorMod(step, 2), 2);
    Emitter::Values after = multiply(slot, step, before);
    if (hasNext)
      k.when(hasNext, [&] { store(next, 1 - slot); });
    k.barrier();
    return after;
  });
}

} // namespace ingot::cuda
