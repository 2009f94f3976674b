#include "lowering/cpu/AttentionHead.h"

#include "lowering/IndexMaps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

void prefetchRow(Kernel &k, const Buffer &start, const Extent &length) {
  constexpr int64_t mostLines = 16;
  int64_t bytes = k.typical(length) * bytesPerElement(start.element);
  for (int64_t offset = 0; offset < std::min(bytes, mostLines * cacheLine); offset += cacheLine)
    k.prefetch(k.advance(start.base, offset), Cache::Second);
}

} // namespace

int64_t widthAlong(const Kernel &k, Type element, const Extent &length) {
  return k.lanesOf(element) * (length.isConstant() ? 4 : 1);
}

AttentionHead::AttentionHead(Kernel &k, AttentionOp op)
    : k(k), op(op), element(elementOf(op)), lanes(k.lanesOf(element)),
      batchShape(ArrayRef(shapeOf(op.getType())).drop_back(2)),
      queries(shapeOf(op.getQuery())[batchShape.size()]), depth(shapeOf(op.getQuery()).back()),
      keys(shapeOf(op.getKey()).back()), outputs(shapeOf(op.getType()).back()) {}

Value AttentionHead::matrixAt(Value operand, const Extent &rows, const Extent &columns,
                              const Extent &row, const Extent &column, const Lanes &group) const {
  Shape indices = batch;
  indices.append({row, column});
  Shape shape = batchShape;
  shape.append({rows, columns});
  return k.evaluate(operand, broadcastIndices(indices, shapeOf(operand), shape), group);
}

void AttentionHead::prefetch(Value operand, Shape indices, size_t axis,
                             const Extent &length) const {
  for (auto [index, extent] : llvm::zip(indices, shapeOf(operand)))
    if (extent == 1)
      index = 0;
  for (LoadOp load : operand.getDefiningOp<MapOp>().getBody()->getOps<LoadOp>())
    if (!load.getShift() && load.getOffset().strideOf(Extent::index(axis)) == Extent(1))
      prefetchRow(k, k.advanced(k.input(load.getTensor()), load.getOffset().at(indices)), length);
}

void AttentionHead::prefetchResult(const Extent &query) const {
  Shape indices = batch;
  indices.append({query, 0});
  prefetchRow(k, k.advanced(k.result(), k.group.getStore().at(indices)), outputs);
}

bool AttentionHead::keysAreContiguous() const {
  Extent along = Extent::index(batchShape.size());
  return llvm::any_of(op.getKey().getDefiningOp<MapOp>().getBody()->getOps<LoadOp>(),
                      [&](LoadOp load) { return load.getOffset().strideOf(along) == Extent(1); });
}

void AttentionHead::finishRow(const Extent &query, const Buffer &sums, Value scale) const {
  k.forLanes(outputs, widthAlong(k, element, outputs),
             [&](const Extent &column, const Lanes &group) {
               Shape indices = batch;
               indices.append({query, column + group.index});
               k.finish(indices, group,
                        arith::MulFOp::create(k, k.read(sums, column, group.count),
                                              k.broadcast(scale, group.count)));
             });
}

} // namespace ingot::cpu
