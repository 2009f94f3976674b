// Reductions, softmax and layer norm, by a team of threads for each result or row.
#include "lowering/IndexMaps.h"
#include "lowering/ScalarOps.h"
#include "lowering/cuda/Schedules.h"
#include "lowering/cuda/Team.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

/// One row of the last axis. Each pass reads it again, from the cache.
class Row {
public:
  Row(Kernel &k, Operation *op, StringRef name, int64_t cost)
      : k(k), input(op->getOperand(0)), element(elementOf(input)), shape(shapeOf(input)),
        width(k.vectorWidth(input, shape.size() - 1, 4)), vectors(floorDiv(shape.back(), width)),
        team(k, ArrayRef(shape).drop_back(), vectors, Team::Neighbours::Members) {
    k.launch.flops = product(shape) * cost;
    k.launch.description = (name + " " + sizeText(shape)).str();
  }

  /// The result is repeated in every lane.
  Value reduce(BinaryKind kind, function_ref<Value(Value)> term) {
    Value total = team.reduceWithLanes(vectors, kind, element, width, [&](const Extent &position) {
      Lanes lanes = k.lanes(width);
      return term(k.evaluate(input, indicesAt(position, lanes), lanes));
    });
    return k.broadcast(total, width);
  }

  Value mean(function_ref<Value(Value)> term) {
    return k.dividedByCount(reduce(BinaryKind::Add, term), element, shape.back());
  }

  void finish(function_ref<Value(Value)> result) {
    team.unlessSpare([&] {
      team.forEach(vectors, [&](const Extent &position) {
        Lanes lanes = k.lanes(width);
        Shape indices = indicesAt(position, lanes);
        k.finish(indices, lanes, result(k.evaluate(input, indices, lanes)));
      });
    });
  }

private:
  [[nodiscard]] Shape indicesAt(const Extent &position, const Lanes &lanes) const {
    Shape indices = team.point;
    indices.push_back(position * width + lanes.index);
    return indices;
  }

  Kernel &k;
  Value input;
  Type element;
  Shape shape;
  int64_t width;
  Extent vectors;
  Team team;
};

Value itself(Value x) { return x; }

} // namespace

void scheduleReduce(Kernel &k, ReduceOp op) {
  Type element = elementOf(op);
  BinaryKind kind = combinerOf(op.getKind());
  Shape input = shapeOf(op.getInput());
  Shape results = shapeOf(op.getType());
  k.launch.flops = product(input);
  k.launch.description = llvm::formatv("reduce {0} {1} to {2}", stringifyEnum(op.getKind()),
                                       sizeText(input), sizeText(results));
  Shape terms(input.size(), 1);
  for (int64_t axis : op.getAxes())
    terms[axis] = input[axis];
  Extent count = product(terms);

  std::optional<size_t> inner = vectorAxis(input);
  bool reducesLanes = inner && llvm::is_contained(op.getAxes(), static_cast<int64_t>(*inner));
  int64_t width = inner ? k.vectorWidth(op.getInput(), *inner, 4) : 1;
  if (inner)
    (reducesLanes ? terms : results)[*inner] = floorDiv(input[*inner], width);
  Team team(k, results, product(terms),
            reducesLanes ? Team::Neighbours::Members : Team::Neighbours::Teams);
  Lanes lanes = k.lanes(width);
  auto inLanes = [&](Shape indices) {
    if (inner)
      indices[*inner] = indices[*inner] * width + lanes.index;
    return indices;
  };
  auto term = [&](const Extent &position) {
    Shape indices = k.pointAt(position, terms);
    for (auto [index, kept] : llvm::zip(indices, team.point))
      index += kept;
    return k.evaluate(op.getInput(), inLanes(indices), lanes);
  };
  Value total = reducesLanes ? team.reduceWithLanes(product(terms), kind, element, width, term)
                             : team.reduce(product(terms), kind, element, width, term);
  team.once([&] {
    if (op.getKind() == ReduceKind::Mean)
      total = k.dividedByCount(total, element, count);
    if (reducesLanes)
      k.finish(team.point, k.lanes(1), total);
    else
      k.finish(inLanes(team.point), lanes, total);
  });
}

void scheduleSoftmax(Kernel &k, SoftmaxOp op) {
  Row row(k, op, "softmax", 20);
  Value max = row.reduce(BinaryKind::Max, itself);
  auto lowered = [&](Value x) -> Value { return arith::SubFOp::create(k, x, max); };
  auto weight = [&](Value x) -> Value { return math::ExpOp::create(k, lowered(x)); };
  Value total = row.reduce(BinaryKind::Add, weight);
  Value adjustment = op.getLog() ? math::LogOp::create(k, total) : k.reciprocal(total);
  row.finish([&](Value x) -> Value {
    if (op.getLog())
      return arith::SubFOp::create(k, lowered(x), adjustment);
    return arith::MulFOp::create(k, weight(x), adjustment);
  });
}

void scheduleLayerNorm(Kernel &k, LayerNormOp op) {
  Row row(k, op, "layer norm", 6);
  Value mean = row.mean(itself);
  Value variance = row.mean([&](Value x) -> Value {
    Value centred = arith::SubFOp::create(k, x, mean);
    return arith::MulFOp::create(k, centred, centred);
  });
  Value epsilon = emitNumber(k, variance.getType(), op.getEpsilon().convertToDouble());
  Value scale = k.reciprocal(math::SqrtOp::create(k, arith::AddFOp::create(k, variance, epsilon)));
  row.finish([&](Value x) -> Value {
    return arith::MulFOp::create(k, arith::SubFOp::create(k, x, mean), scale);
  });
}

} // namespace ingot::cuda
